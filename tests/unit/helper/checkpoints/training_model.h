// A model of a training script on real folders: it makes steps, and saves in many small moves.
#pragma once

#include <ffdl/base.h>

#define MODEL_PODS 4

enum layout {
    LAYOUT_FOLDERS,  // step-N/shard-R from each rank; then step-N/meta from rank 0, which also rotates
    LAYOUT_IN_PLACE, // shard-R and meta, written over
};

struct training {
    enum layout layout;
    int pods;
    char *folders[MODEL_PODS]; // $CHECKPOINT_DIR
    int64_t attempt;
    int64_t step;
    int64_t saved_step;     // of the last whole save
    int moves[MODEL_PODS];  // that each rank has made in the save under way; all 0 between saves
    char *open[MODEL_PODS]; // the file that it has open for writing
    bool is_saving;
};

// One move of one rank that has any left, or nothing. `now` becomes the time of what it writes.
void training_move(struct training *training, int rank, int64_t now);
// The step that a script would resume from in that folder. -1 if it finds half of a save, or a mixture of
// two.
int64_t training_read(const struct training *training, const char *folder, int64_t *attempt);
void training_clear(struct training *training);
