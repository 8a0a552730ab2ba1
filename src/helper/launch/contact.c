// The pod's containers share a table of sockets. A connection stays there for a minute after it is closed, at
// the end that closed first. So however short it was, one of its two helpers sees it, and tells the operator.
#include "connections.h"

#include "launchers.h"

#include <ffdl/helper/launch.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAST_INTERVAL 250
#define GREATEST_INTERVAL SECONDS(10)
// Learners may well prepare their data before they meet, and its progress bars count as steps.
#define PATIENCE_WITH_STEPS SECONDS(5 * 60)
#define PATIENCE SECONDS(30 * 60)

// Helpers call each other too, on their sync ports.
static bool is_with_partner(const struct own_pod *pod, const struct order *order, const struct peer *own,
                            const struct connection *connection) {
    if (!text_equal(connection->local, own->address) || connection->local_port == pod_sync_port_of(pod, own))
        return false;
    return LIST_ANY(peer, order->peers,
                    peer != own && launch_includes(pod, peer->role) &&
                        text_equal(connection->remote, peer->address) &&
                        connection->remote_port != pod_sync_port_of(pod, peer));
}

static enum contact look(const struct own_pod *pod, const struct order *order, const struct peer *own) {
    static const char *const paths[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    enum contact found = CONTACT_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(paths) && found != CONTACT_MADE; i++) {
        FILE *table = fopen(paths[i], "re");
        if (!table)
            continue;
        found = CONTACT_NONE;
        struct connection connection;
        for (char line[256]; found == CONTACT_NONE && fgets(line, sizeof line, table);)
            if (connection_parse(&connection, line) && is_with_partner(pod, order, own, &connection))
                found = CONTACT_MADE;
        fclose(table);
    }
    return found;
}

// The pod's ActiveOpens and PassiveOpens, or 0. It costs far less than a look, for which the kernel walks the
// sockets of the whole node.
static int64_t count_opens(void) {
    autobuffer text = {0};
    const char *at = file_read(&text, "/proc/net/snmp", 64 * KIB, &(struct error){0})
                         ? strstr(buffer_text(&text), "\nTcp: ")
                         : NULL;
    char *rest = at ? strstr(at + 1, "\nTcp: ") : NULL; // the values come after their names
    if (!rest)
        return 0;
    rest += strlen("\nTcp: ");
    int64_t values[6];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = strtoll(rest, &rest, 10);
    return values[4] + values[5];
}

// After any other ending a restart may be waiting, and nobody asks.
static bool is_judged_at_end(const struct own_pod *pod, const struct helper_progress *progress) {
    const struct ending *ending = &progress->ending;
    bool decides = !pod->setup.leader_completes || pod_is_leader(pod, progress->membership.learner);
    return ending->time && (!decides || (ending->exit_code == 0 && !ending->after_stop));
}

int64_t contact_follow(const struct own_pod *pod, struct helper_state *state, struct contact_watch *watch) {
    struct helper_progress *progress = &state->progress;
    const struct peer *own = pod_own_peer(pod, &state->order);
    int64_t now = time_monotonic();
    if (progress->membership.learners < 2 || !own || !launch_includes(pod, own->role) ||
        progress->contact == CONTACT_MADE || !progress->started || progress->stored) {
        *watch = (struct contact_watch){0};
        return INT64_MAX;
    }
    if (progress->ending.time) {
        if (watch->due_time != INT64_MAX && is_judged_at_end(pod, progress))
            progress->contact = look(pod, &state->order, own);
        return watch->due_time = INT64_MAX;
    }
    if (state->order.step == STEP_STOP)
        return INT64_MAX;
    if (now < watch->due_time)
        return watch->due_time;
    // None at the very start. A connection that was counted may have been only on its way at the last look.
    int64_t opens = watch->due_time ? count_opens() : 0;
    if (watch->due_time && (!opens || opens != watch->opens || now >= watch->look_time + GREATEST_INTERVAL)) {
        progress->contact = look(pod, &state->order, own);
        watch->opens = opens;
        watch->look_time = now;
    }
    // Often at first, since a connection that is reset leaves no trace.
    int64_t interval = (now - state->start_time) / 50;
    return watch->due_time = time_monotonic() + GREATER(LEAST_INTERVAL, LESSER(interval, GREATEST_INTERVAL));
}

// Learners of a job with no framework may be meant to work apart.
static bool was_expected(const struct own_pod *pod) {
    autofree char *path = text_format("%s/" LAUNCHER_USED_NAME, pod->run_dir);
    return !pod->setup.has_no_framework || access(path, F_OK) == 0;
}

static bool is_overdue(const struct own_pod *pod, const struct helper_state *state, int64_t step) {
    if (state->progress.started && !state->progress.ending.time)
        return state->start_time &&
               time_monotonic() - state->start_time >= (step ? PATIENCE_WITH_STEPS : PATIENCE);
    return is_judged_at_end(pod, &state->progress);
}

enum contact contact_describe(const struct own_pod *pod, const struct helper_state *state, int64_t step) {
    enum contact contact = (enum contact)state->progress.contact;
    bool is_too_early = contact == CONTACT_NONE && !(is_overdue(pod, state, step) && was_expected(pod));
    return is_too_early ? CONTACT_UNKNOWN : contact;
}
