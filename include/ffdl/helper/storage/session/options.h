// What the storage of a helper is given.
#pragma once

#include <ffdl/protocol/setup.h>

// How a call keeps in touch. Each member may be NULL, and is called only during a call, on its thread.
// What they are given lasts until they return.
struct storage_observer {
    void *context;
    // A load, restore or last upload has moved on. `what` is NULL once nothing is awaited.
    void (*on_transfer)(void *context, const struct transfer *transfer);
    // A store is down and is being retried. `reason` is NULL once it answers again.
    void (*on_trouble)(void *context, const struct trouble *trouble);
    void (*on_warning)(void *context, const char *reason, const char *message);
    // Asked several times a second. True ends the call soon.
    bool (*is_cancelled)(void *context);
    // The commit to which the operator has pinned an input, or "". False until the operator has
    // called. Without this member, the commit that is resolved here is loaded.
    bool (*find_pin)(void *context, const char *input, char commit[COMMIT_SIZE]);
    // An input with no pin has been resolved. The call waits for a pin, which may be another pod's commit.
    void (*on_resolved)(void *context, const char *input, const char *commit);
    bool (*pins_content)(void *context); // as the operator's latest order says
};

struct storage_options {
    const struct helper_setup *setup; // outlives the storage
    int64_t ordinal;                  // of the pod within its role, from 0
    const char *state_dir;            // HELPER_STATE_DIR; files whose names start with "storage" are ours
    const char *job_dir;              // JOB_DIR
    struct storage_observer observer;
    const char *run_dir; // RUN_DIR; NULL where there is no agent
};
