// How a job's pods agree on a moment at which all their saves are whole: a consistent cut. It does no I/O.
#pragma once

#include <ffdl/checkpoint/generations/listing.h>

// ---- One pod's changes

struct tracker {
    int32_t attempt;
    int32_t rank;
    int32_t cut;           // the last that the pod took part in
    int32_t confirmed_cut; // the last of those that was to confirm a save
    struct listing files;  // as of `cut`. What was restored has the cut 0
    struct listing deletions;
    bool owes_base; // the store lacks the files of cut 0, so they go with the first commit
};

// Takes over `found`, which is what the folders hold at that cut.
void tracker_cut(struct tracker *tracker, struct listing *found, int32_t cut);
// The changes and deletions after that cut; and forgets the deletions up to it, which are committed.
void tracker_changes(struct tracker *tracker, int32_t committed_cut, struct listing *empty_changes);
// Not 0 if COMPLETE_MARKER vouches for all changes since confirmed_cut; the same for the same folders.
int64_t tracker_marker(const struct tracker *tracker);
void tracker_free(struct tracker *tracker);

void save_size_add(struct save_size *size, const char *path, int64_t bytes);

// Finds the live files: those that keep changing across saves, which no cut can wait for.
#define LIVE_FILES_LIMIT 16

struct live_files {
    struct candidate {
        char *path;
        int64_t moved_time;
        int64_t size;
        int saves; // that have begun while it never came to rest
        int saves_before_opening;
        int64_t opened_time; // 0 once it has been seen closed
        int64_t seen_open_time;
    } candidates[LIVE_FILES_LIMIT];
    int64_t others_time; // when a file that is no candidate last moved
};

// `quiet` is as in a directive.
void live_files_note_change(struct live_files *live, const struct entry *file, int64_t now, int64_t quiet);
// True for a file that is kept open to record in, and so cannot be waited for even at a cut.
bool live_files_note_open(struct live_files *live, const char *path, int64_t now, int64_t quiet);
bool live_files_close_the_rest(struct live_files *live,
                               int64_t now); // after all that are open; true if any is
void live_files_expire(struct live_files *live, int64_t now, int64_t quiet); // after each look
bool live_files_is_exempt(const struct live_files *live, const char *path);
void live_files_free(struct live_files *live);

// ---- Cutting and confirming. Rank 0 tells every pod a directive again and again, and each answers with its
// status. Both say what is true, so none has to arrive.

struct directive {
    int64_t serial; // grows with each round
    int64_t quiet;  // milliseconds that a save must be left alone
    bool is_urgent; // a save awaits confirmation, so steps are to be read at once

    // Take part in this cut, if nothing has changed since `epoch`. Then all pods' listings coexisted.
    int64_t cut;
    int64_t epoch;
    char *confirmed_by; // if all do; NULL for a cut that only orders changes and deletions
    int64_t step;
    int64_t total_steps;

    int64_t confirmed; // the last such cut that all took part in
    int64_t storing;   // the cut to hold and store, or 0
    int64_t committed; // the last that is in a generation
    char *pruned;      // the key of the latest listing that lost entries, which leave every pod's disk
    int64_t pruned_size;
    int64_t pruned_cut;
    struct soundness soundness; // of all pods
};

struct cut_status {
    int64_t serial; // of the directive that the pod had before it looked; 0 until it has
    int64_t epoch;  // grows with each change that it sees
    char *blocker;  // what keeps it from a cut
    bool is_broken; // its command has failed or is being stopped, so quiet proves nothing
    bool has_progressed;
    bool has_new_logs;
    int64_t step;
    int64_t total_steps;
    struct soundness soundness;
    struct save_size written; // after the cut
    int64_t written_since;

    int64_t asked;    // the last cut that it has answered
    int64_t accepted; // and the last that it took part in
    int64_t marker;   // at that one
    int64_t stored;   // the last whose part is in the store
    int64_t dropped;  // the last that it could not store,
    char *failure;    // and why, unless the command was merely quicker
};

extern const struct record_type directive_type, cut_status_type;

// The longest of recent durations. It halves when it is not seen again.
struct recent_peak {
    int64_t value;
    int64_t until;
};

// Zero but for the first seven to begin with. Times are by rank 0's monotonic clock alone.
struct coordinator {
    size_t pods;
    bool is_on_trial;
    int64_t patience;               // for a save to be committed, before it is called behind
    int64_t changed_time;           // at first, the attempt's start
    int64_t save_gap;               // as in a commit. Without it, the time until the first change stands in
    int64_t log_interval;           // between cuts that are for the sake of logs alone
    struct save_pattern usual_save; // as in a commit
    struct directive directive;
    // Each becomes the next: as a cut is asked for, as it is confirmed, and as more is written.
    struct save_pattern current_save, asked_save, confirmed_save, earlier_save;
    int64_t asked_time, confirmed_time; // of those two's last changes
    int64_t commits;
    int64_t finished_time; // of the last cut that was to be stored
    int64_t *epochs;       // by rank, as of the cut that is asked for

    // Sums of the pods' epochs, each of which stands for one state of all folders.
    int64_t state, asked_state, ordered_state, confirmed_state, storing_state, committed_state;
    bool is_asking;
    bool is_marked; // ordered_state is
    int64_t retry_time;
    int64_t behind_time;
    int64_t next_behind_time; // of the first change after `storing`
    char *failure;

    struct recent_peak gap; // between changes: about the time between saves
    struct recent_peak
        pause; // between changes with no step, or in a job without steps far shorter than the gap
    int64_t changed_serial;
    int64_t step;
    bool has_base_step;           // one that was read after the last change
    int64_t steps;                // since then
    int64_t stepped_gap;          // the last gap that had steps; 0 if the job shows none
    int64_t bare_gaps, bare_time; // since then
    int64_t steps_in_save;        // between the changes of the latest
    int tentative_saves;          // that are left, since one was seen to go on in the background
};

// Works out the next directive. True once every pod has stored its part of directive.storing.
bool coordinator_step(struct coordinator *self, const struct cut_status *statuses, int64_t now);
// What became of that cut. `failure` is NULL if it is committed.
void coordinator_finish(struct coordinator *self, const char *failure, int64_t now);
char *coordinator_explain_delay(const struct coordinator *self, const struct cut_status *statuses,
                                int64_t now); // NULL unless saves are not reaching the store
void coordinator_free(struct coordinator *self);
