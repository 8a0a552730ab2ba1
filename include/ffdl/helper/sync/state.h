// What the helper has been told and has done. All of it outlasts a restart of the helper's container.
#pragma once

#include <ffdl/protocol.h>

struct progress {
    bool has_loaded;
    char *defect; // as in the report
    int64_t receipt;
    int64_t prepared_attempt; // 0 unless the preparation for the current order is complete
    struct trouble failure;   // a final one
    struct job_warnings warnings;
    int64_t contact;    // as last seen
    bool keeps_workdir; // the last flush left the working folder for a restart in place

    // As in the report.
    int64_t attempt;
    bool is_released; // the agent may have been told to run it
    bool started;
    struct ending ending;
    bool stored;
    int64_t checkpoint_time;
    struct checkpoint_report checkpoint;
};

struct state {
    const char *folder;
    int64_t sequence;
    struct order order;
    struct progress progress;
    struct progress saved; // what the file holds
    int sequence_file;
};

bool state_open(struct state *state, const char *folder, struct error *error);
bool state_set_sequence(struct state *state, int64_t sequence, struct error *error);
void state_take_order(struct state *state, const struct order *order); // unless it is behind
void state_save_progress(struct state *state);                         // if it has changed
