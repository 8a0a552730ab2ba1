// Tells the user when the helper's CPU limit, and not the store or the network, is what holds checkpoints
// back.
#include <ffdl/helper/checkpoints/local/files.h>

#define NOTABLE_WAIT SECONDS(10)
#define NOTABLE_WAIT_IF_DROPPED SECONDS(1)

static struct throttling throttling_now(void) {
    return (struct throttling){
        time_monotonic(), cgroup_count("cpu", (struct cgroup_counter){"cpu.stat", "throttled_time", 1000000},
                                       (struct cgroup_counter){"cpu.stat", "throttled_usec", 1000})};
}

char *throttling_explain(struct throttling before, struct throttling after, enum throttled_work work) {
    static const char *const words[] = {[THROTTLED_UPLOAD] = "an upload",
                                        [THROTTLED_DROPPED_UPLOAD] = "an upload that the next save overtook",
                                        [THROTTLED_RESTORE] = "a restore"};
    int64_t elapsed = after.time - before.time;
    int64_t waited = LESSER(after.throttled - before.throttled, elapsed); // each processor's wait is counted
    if (waited < (work == THROTTLED_DROPPED_UPLOAD ? NOTABLE_WAIT_IF_DROPPED : NOTABLE_WAIT) ||
        2 * waited < elapsed)
        return NULL;
    return text_format(
        "The helper's CPU limit holds checkpoints back: it was throttled for %.0f of the %.0f s of "
        "%s. Raise spec.helper.resources.cpu, or the chart's helper.resources.cpu.",
        (double)waited / 1000, (double)elapsed / 1000, words[work]);
}

struct throttling throttling_before(int64_t bytes) {
    return bytes >= (int64_t)MIB ? throttling_now() : (struct throttling){0};
}

void warn_if_throttled(struct checkpoints *self, struct throttling before, enum throttled_work work) {
    autofree char *message = before.time ? throttling_explain(before, throttling_now(), work) : NULL;
    if (message)
        checkpoints_warn(self, REASON_HELPER_THROTTLED, "%s", message);
}
