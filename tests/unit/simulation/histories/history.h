// The parts of test_histories.c.
#pragma once

#include "model.h"

#define MOST_JOBS 4
#define STEPS 400          // of each job
#define STEPS_AFTER_END 60 // its verdict or its deletion
#define OLD_CALLS 16

// In the network, or with a deposed leader. Its reply goes nowhere.
struct old_call {
    struct model *model;
    size_t slot;
    char pod_uid[16];
    struct order order;
};

// One job's part in a history.
struct job_history {
    struct model *model; // NULL until it is applied
    int steps_left;
    int deletion_step; // counted down to, or -1
    int own_failures;
    int lost_helpers;
    bool lags;         // its watch is slow, and its requests get lost
    int stalled_steps; // for which that watch brings nothing
};

// Over all histories.
struct totals {
    int jobs;
    int attempts;
    int restarts;
    int disruptions;
    int conflicts;
    int stale_actions;
    int deletions;
    int orphan_actions;
    int rejections;
    int reinstatements;
    int incomplete_results;
    int lost_helpers;
    int pod_patches;
    int grants;  // of the results claim
    int crashes; // with requests in flight
    int waits_in_queue;
    int waits_for_nodes;
    int shared_node_deaths;
    int avoided_nodes;
    int shrinks, growths, takeovers;
};

struct history {
    uint64_t seed;
    bool is_of_ranks;
    struct cluster *cluster;
    const char *labels;
    struct job_history jobs[MOST_JOBS];
    size_t job_count;
    struct old_call old_calls[OLD_CALLS];
    size_t old_call_count;
    struct model_node *faulty_node; // whose GPUs fail now and then
    unsigned signalled_nodes;       // a bit for each that has ever had a signal
    struct totals *totals;
};

static inline size_t pick(struct history *history, size_t bound) {
    return random_below(&history->seed, bound);
}

// ---- setup.c

void create_cluster(struct history *history);
void apply_job(struct history *history, struct job_history *job);

// ---- requests.c

void advance_calls(struct history *history, struct model *model);
void crash_operator(struct history *history);
const char *reconcile_with_faults(struct history *history, struct job_history *job);

// ---- faults.c

void set_suspend(struct model *model, bool suspend);
size_t pick_trainer(struct history *history, const struct model *model);
const char *inject_fault(struct history *history, struct job_history *job);
const char *delete_job(struct history *history, struct model *model);

// ---- promises.c

bool has_ended(const struct model *model);
void check_blame(struct model *model);
void check_avoided_nodes(const struct history *history, struct model *model);
void check_protection(struct model *model);
void check_verdict(const struct job_history *job);
void check_leftovers(struct model *model);
