// The job that `rerun` makes of another. Pure.
#pragma once

#include <ffdl/job/spec.h>

#define ANNOTATION_RERUN_OF "ffdl.dev/rerun-of"       // the old job's name
#define ANNOTATION_RERUN_OF_ID "ffdl.dev/rerun-of-id" // and its training ID
// JSON: checkpoint.from of the first job in a line of reruns, which --fresh goes back to.
#define ANNOTATION_FIRST_SEED "ffdl.dev/first-checkpoint-from"

struct succession {
    bool is_fresh;
    int64_t generation; // 0: the one that the old job would resume from
    bool has_checkpoint;
};

// `object` is the old job as the server has it. The new one has no name yet.
json_object *successor_of(json_object *object, const struct job *old, struct succession how);
// "mnist" gives "mnist-2" for the first try, and its rerun "mnist-2" gives "mnist-3".
char *successor_name(json_object *object, int64_t tries_before);
