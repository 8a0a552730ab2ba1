// The pod's containers share a table of sockets. A connection stays there for a minute after it is closed, at
// the end that closed first. So however short it was, one of its two helpers sees it, and tells the operator.
#include "contact.h"

#include "helper.h"

#include <ffdl/helper/launch/launchers.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAST_INTERVAL 250
#define GREATEST_INTERVAL SECONDS(10)
// Learners may well prepare their data before they meet, and its progress bars count as steps.
#define PATIENCE_WITH_STEPS SECONDS(5 * 60)
#define PATIENCE SECONDS(30 * 60)

static const struct peer *own_peer(const struct helper *helper) {
    int64_t ordinal = 0;
    FOR_EACH (peer, helper->state.order.peers)
        if (text_equal(peer->role, helper->pod->setup.role) && ordinal++ == helper->pod->ordinal)
            return peer;
    return NULL;
}

static bool is_partner(const struct helper *helper, const struct peer *peer, const struct peer *own) {
    return peer != own && launch_includes(helper->pod, peer->role);
}

// Helpers call each other too.
static int helper_port(const struct helper *helper, const struct peer *peer) {
    const char *colon = strrchr(helper->pod->listen, ':');
    return peer_port(peer, PORT_OF_SYNC, colon ? (int)strtol(colon + 1, NULL, 10) : SYNC_PORT);
}

static bool is_with_partner(const struct helper *helper, const struct peer *own,
                            const struct connection *connection) {
    if (!text_equal(connection->local, own->address) || connection->local_port == helper_port(helper, own))
        return false;
    FOR_EACH (peer, helper->state.order.peers)
        if (is_partner(helper, peer, own) && text_equal(connection->remote, peer->address) &&
            connection->remote_port != helper_port(helper, peer))
            return true;
    return false;
}

static bool table_has_contact(const struct helper *helper, const struct peer *own, FILE *table) {
    struct connection connection;
    for (char line[256]; fgets(line, sizeof line, table);)
        if (connection_parse(&connection, line) && is_with_partner(helper, own, &connection))
            return true;
    return false;
}

static enum contact look(const struct helper *helper, const struct peer *own) {
    static const char *const paths[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    enum contact found = CONTACT_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(paths) && found != CONTACT_MADE; i++) {
        FILE *table = fopen(paths[i], "re");
        if (!table)
            continue;
        found = table_has_contact(helper, own, table) ? CONTACT_MADE : CONTACT_NONE;
        fclose(table);
    }
    return found;
}

void contact_follow(struct helper *helper) {
    struct progress *progress = &helper->state.progress;
    const struct peer *own = own_peer(helper);
    if (helper->pod->setup.learners < 2 || !own || !launch_includes(helper->pod, own->role) ||
        progress->contact == CONTACT_MADE || !progress->started || progress->stored)
        return;
    if (!progress->ending.time && !helper_is_due(helper, helper->contact_time))
        return;
    progress->contact = look(helper, own);
    // Often at first, since a connection that is reset leaves no trace.
    int64_t now = time_monotonic(), interval = (now - helper->start_time) / 50;
    helper->contact_time = now + GREATER(LEAST_INTERVAL, LESSER(interval, GREATEST_INTERVAL));
    helper_is_due(helper, helper->contact_time);
}

// Learners of a job with no framework may be meant to work apart.
static bool was_expected(const struct own_pod *pod) {
    autofree char *path = text_format("%s/" LAUNCHER_USED_NAME, pod->run_dir);
    return !pod->setup.has_no_framework || access(path, F_OK) == 0;
}

static bool is_overdue(const struct helper *helper, int64_t step) {
    const struct progress *progress = &helper->state.progress;
    const struct ending *ending = &progress->ending;
    if (attempt_is_running(progress))
        return helper->start_time &&
               time_monotonic() - helper->start_time >= (step ? PATIENCE_WITH_STEPS : PATIENCE);
    bool decides = !helper->pod->setup.leader_completes || pod_is_leader(helper->pod);
    return ending->time && (!decides || (ending->exit_code == 0 && !ending->after_stop));
}

enum contact contact_describe(const struct helper *helper, int64_t step) {
    enum contact contact = (enum contact)helper->state.progress.contact;
    bool is_too_early = contact == CONTACT_NONE && !(is_overdue(helper, step) && was_expected(helper->pod));
    return is_too_early ? CONTACT_UNKNOWN : contact;
}
