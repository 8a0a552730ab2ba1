// Stores what the command leaves, other than checkpoints: $RESULT_DIR, what its links lead to in the job's
// scratch, and what it made in its working folder. Each call does what suits the job's kind of store.
#pragma once

#include <ffdl/helper/results/round.h>

bool results_change_rank(struct storage *storage, int64_t attempt, bool was_in_last, struct error *error);
// Notes which files are the loaded code, and gives a new pod or workspace what the one before it stored.
bool results_prepare(struct storage *storage, int64_t attempt, struct error *error);
bool results_upload(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                    struct error *error);
bool workspace_store(struct storage *storage, struct error *error);
enum files_held results_find_files(struct storage *storage, int64_t attempt); // that a store would get
