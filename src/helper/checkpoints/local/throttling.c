// Tells the user when the helper's CPU limit, and not the store or the network, is what holds a save back.
#include <ffdl/helper/checkpoints/local/files.h>

#define NOTABLE_WAIT SECONDS(10)
#define NOTABLE_WAIT_IF_DROPPED SECONDS(1)

struct throttling throttling_now(void) {
    return (struct throttling){
        time_monotonic(), cgroup_count("cpu", (struct cgroup_counter){"cpu.stat", "throttled_time", 1000000},
                                       (struct cgroup_counter){"cpu.stat", "throttled_usec", 1000})};
}

char *throttling_explain(struct throttling before, struct throttling after, bool was_dropped) {
    int64_t elapsed = after.time - before.time;
    int64_t waited = LESSER(after.throttled - before.throttled, elapsed); // each processor's wait is counted
    if (waited < (was_dropped ? NOTABLE_WAIT_IF_DROPPED : NOTABLE_WAIT) || 2 * waited < elapsed)
        return NULL;
    return text_format(
        "The helper's CPU limit holds saves back: it was throttled for %.0f of the %.0f s of an "
        "upload%s. Raise spec.helper.resources.cpu, or the chart's helper.resources.cpu.",
        (double)waited / 1000, (double)elapsed / 1000, was_dropped ? " that the next save overtook" : "");
}
