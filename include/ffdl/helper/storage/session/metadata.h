// Small JSON objects with a version. One that is missing is read as NULL.
#pragma once

#include <ffdl/helper/storage/session.h>

enum metadata_area {
    METADATA_IN_POD,    // the helper's state folder
    METADATA_ON_VOLUME, // $RESULT_DIR/.ffdl
    METADATA_IN_BUCKET, // <results>/.ffdl
};

bool metadata_read(struct storage *storage, enum metadata_area area, const char *name, json_object **metadata,
                   struct error *error);
// Takes over the JSON.
bool metadata_remove_in_pod(struct storage *storage, const char *name, struct error *error);
bool metadata_write(struct storage *storage, enum metadata_area area, const char *name, json_object *metadata,
                    struct error *error);

// The latest attempt that has begun. It never goes back.
bool mark_read(struct storage *storage, enum metadata_area area, int64_t *attempt, struct error *error);
bool mark_raise(struct storage *storage, enum metadata_area area, int64_t attempt, struct error *error);
bool mark_is_latest(struct storage *storage, enum metadata_area area, int64_t attempt, struct error *error);
bool mark_remove(int results, struct error *error);
// The same, in the area that the job's pods share.
bool attempt_is_latest(struct storage *storage, int64_t attempt, struct error *error); // fails if it is not
bool attempt_mark(struct storage *storage, int64_t attempt, struct error *error);
bool receipt_read(struct storage *storage, int64_t *attempt, struct error *error);
bool receipt_write(struct storage *storage, int64_t attempt, struct error *error);
bool results_check(struct storage *storage, struct error *error);
bool bucket_check(struct storage *storage, struct error *error); // the part of that for a bucket

#define SEEDED_FILE "seeded" // beside checkpoints that were loaded in place from checkpoint.from
