// The pod's containers share a table of sockets. A connection stays there for a minute after it is closed, at
// the end that closed first. So however short it was, one of its two helpers sees it, and tells the operator.
#include "connections.h"

#include "launchers.h"

#include <ffdl/helper/launch.h>

#include <stdio.h>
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

int64_t contact_follow(const struct own_pod *pod, struct helper_state *state, int64_t *look_time) {
    struct helper_progress *progress = &state->progress;
    const struct peer *own = pod_own_peer(pod, &state->order);
    if (progress->membership.learners < 2 || !own || !launch_includes(pod, own->role) ||
        progress->contact == CONTACT_MADE || !progress->started || progress->stored)
        return INT64_MAX;
    if (!progress->ending.time && time_monotonic() < *look_time)
        return *look_time;
    progress->contact = look(pod, &state->order, own);
    // Often at first, since a connection that is reset leaves no trace.
    int64_t now = time_monotonic(), interval = (now - state->start_time) / 50;
    *look_time = now + GREATER(LEAST_INTERVAL, LESSER(interval, GREATEST_INTERVAL));
    return *look_time;
}

// Learners of a job with no framework may be meant to work apart.
static bool was_expected(const struct own_pod *pod) {
    autofree char *path = text_format("%s/" LAUNCHER_USED_NAME, pod->run_dir);
    return !pod->setup.has_no_framework || access(path, F_OK) == 0;
}

static bool is_overdue(const struct own_pod *pod, const struct helper_state *state, int64_t step) {
    const struct ending *ending = &state->progress.ending;
    if (state->progress.started && !ending->time)
        return state->start_time &&
               time_monotonic() - state->start_time >= (step ? PATIENCE_WITH_STEPS : PATIENCE);
    bool decides = !pod->setup.leader_completes || pod_is_leader(pod, state->progress.membership.learner);
    return ending->time && (!decides || (ending->exit_code == 0 && !ending->after_stop));
}

enum contact contact_describe(const struct own_pod *pod, const struct helper_state *state, int64_t step) {
    enum contact contact = (enum contact)state->progress.contact;
    bool is_too_early = contact == CONTACT_NONE && !(is_overdue(pod, state, step) && was_expected(pod));
    return is_too_early ? CONTACT_UNKNOWN : contact;
}
