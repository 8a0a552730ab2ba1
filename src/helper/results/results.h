// Stores what the command leaves, other than checkpoints: $RESULT_DIR, what its links lead to in the job's
// scratch, and what it made in its working folder. Each call does what suits the job's kind of store.
#pragma once

#include "../storage.h"

enum upload_occasion {
    UPLOAD_PERIODIC,
    UPLOAD_BEFORE_RESTART, // the command has failed or was stopped; the pod keeps the working folder
    UPLOAD_WORKDIR,        // that alone, since there is no restart in place after all
    UPLOAD_STOPPED,        // both at once
    UPLOAD_SUCCEEDED,
};

// Notes which files are the loaded code, and gives a new pod or workspace what the one before it stored.
bool results_prepare(struct storage *storage, int64_t attempt, struct error *error);
bool results_upload(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                    struct error *error);
// Once for an attempt, and before the working folder, which may fill the store.
bool results_leave_receipt(struct storage *storage, int64_t attempt, struct error *error);
bool workspace_store(struct storage *storage, struct error *error);

// If a source lies in a job's results, gives its copy their links, empty folders, execute bits and times.
struct placing;
bool results_dress_source(struct storage *storage, const struct placing *placing, struct error *error);
