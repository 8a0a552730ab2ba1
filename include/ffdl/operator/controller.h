// Joins the watches to each job's reconciliation, and carries out its effects. It exists only while this
// process leads, and is built afresh after each election, so its caches start from lists that hold every
// write of the leader before.
#pragma once

#include <ffdl/operator/notifications.h>
#include <ffdl/operator/prometheus/scrape.h>

// What outlives a term as leader.
struct services {
    uv_loop_t *loop;
    const struct config *config;
    struct kube_client *kube;
    struct elector *elector;
    struct signer *signer;
    struct totals *totals;
    struct notifier *notifier;
};

struct controller *controller_start(struct services *services, bool key_is_new);
void controller_stop(struct controller *controller);                 // cancels all that is in flight
const char *controller_trouble(const struct controller *controller); // why it is not ready; or NULL
void controller_describe(const struct controller *controller, struct process_state *state); // free its `jobs`
