// The rules by which a job's pods make generations, and restore them. They know no disk, clock or network: a
// pod gives them listings, and a store. docs/architecture.md says how the steps fit together.
#pragma once

#include <ffdl/checkpoint.h>

// ---- Listings

#define LISTING_LIMIT 1000000 // entries
#define FINAL_CUT 999999999   // of what an attempt's commands left
#define COMPLETE_MARKER ".complete"

// One version of a file, folder or link, or its deletion.
struct entry {
    char *path; // below the results
    char *link;
    int64_t size;     // of a deletion: the last cut at which the path was there
    int64_t modified; // nanoseconds
    // The three name the object with its bytes, which is never overwritten with others.
    uint64_t version; // changes when the file does, on the disk where it was written
    int32_t attempt;
    int32_t cut; // the first that had it
    int32_t rank;
    uint16_t mode;     // with the kind; 0 for a deletion
    bool is_fresh;     // in a merge: it comes from a part
    bool is_rewritten; // on a disk: the command has written over this path while it was held
    char checksum[OBJECT_CHECKSUM_SIZE]; // of a file, once it is in the store
};

// In the order of path_order, and then of ranks. Where pods wrote to one path, each has its entry.
struct listing {
    struct entry *items;
    size_t count;
};

int path_order(const char *a, const char *b); // what a folder holds comes straight after it
struct entry *listing_add(struct listing *listing, const struct entry *entry); // a copy
void listing_sort(struct listing *listing);
size_t listing_seek(const struct listing *listing, const char *path); // the first entry that is not before it
struct entry *listing_find(const struct listing *listing, const char *path);
void entry_drop(struct entry *entry); // listing_compact closes the gaps
void listing_compact(struct listing *listing);
void listing_free(struct listing *listing);
#define autolist CLEANUP(listing_free) struct listing

RETURNS_MEMORY char *entry_key(const struct entry *entry); // of a file's bytes
bool entry_is_log(const struct entry *entry);              // which holds up no cut, and is no save by itself
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length);

// Its text is a line of JSON, and then a line for each entry. Both read what nobody vouches for.
bool listing_write(int descriptor, json_object *header, const struct listing *const *listings, uint64_t *hash,
                   struct error *error); // the listings end with NULL
bool listing_read(int descriptor, json_object **header, struct listing *listing, struct error *error);

// ---- One pod's changes

struct tracker {
    int32_t attempt;
    int32_t rank;
    int32_t cut;           // the last that the pod took part in
    int32_t confirmed_cut; // the last of those that was to confirm a save
    struct listing files;  // as of `cut`. What was restored has the cut 0
    struct listing deletions;
};

// Takes over `found`, which is what the folders hold at that cut.
void tracker_cut(struct tracker *tracker, struct listing *found, int32_t cut);
// The changes and deletions after that cut; and forgets the deletions up to it, which are committed.
void tracker_changes(struct tracker *tracker, int32_t committed_cut, struct listing *empty_changes);
// Not 0 if COMPLETE_MARKER vouches for all changes since confirmed_cut; the same for the same folders.
int64_t tracker_marker(const struct tracker *tracker);
void tracker_free(struct tracker *tracker);

// Finds the files that keep changing across saves, which no cut can wait for.
#define RESTLESS_LIMIT 16

struct restless {
    struct suspect {
        char *path;
        int64_t moved_time;
        int64_t size;
        int saves; // that have begun while it never came to rest
        int saves_before_opening;
        int64_t opened_time; // 0 once it has been seen closed
        int64_t seen_open_time;
    } suspects[RESTLESS_LIMIT];
    int64_t others_time; // when a file that is no suspect last moved
};

// `quiet` is as in a directive.
void restless_note_change(struct restless *restless, const struct entry *file, int64_t now, int64_t quiet);
// True for a file that is kept open to record in, and so cannot be waited for even at a cut.
bool restless_note_open(struct restless *restless, const char *path, int64_t now, int64_t quiet);
bool restless_close_the_rest(struct restless *restless,
                             int64_t now); // after all that are open; true if any is
void restless_expire(struct restless *restless, int64_t now, int64_t quiet); // after each look
bool restless_is_exempt(const struct restless *restless, const char *path);
void restless_free(struct restless *restless);

// ---- Cutting and confirming. Rank 0 tells every pod a directive again and again, and each answers with its
// standing. Both say what is true, so none has to arrive.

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
};

struct standing {
    int64_t serial; // of the directive that the pod had before it looked; 0 until it has
    int64_t epoch;  // grows with each change that it sees
    char *blocker;  // what keeps it from a cut
    bool is_broken; // its command has failed or is being stopped, so quiet proves nothing
    bool has_progressed;
    bool has_new_logs;
    int64_t step;
    int64_t total_steps;

    int64_t asked;    // the last cut that it has answered
    int64_t accepted; // and the last that it took part in
    int64_t marker;   // at that one
    int64_t stored;   // the last whose part is in the store
    int64_t dropped;  // the last that it could not store,
    char *failure;    // and why, unless the command was merely quicker
};

extern const struct record_type directive_type, standing_type;

// The longest of recent durations. It halves when it is not seen again.
struct recent_peak {
    int64_t value;
    int64_t until;
};

// Zero but for the first six to begin with. Times are by rank 0's monotonic clock alone.
struct coordinator {
    size_t pods;
    bool is_on_trial;
    int64_t patience;     // for a save to be committed, before it is called behind
    int64_t changed_time; // at first, the attempt's start
    int64_t save_gap;     // as in a commit. Without it, the time until the first change stands in
    int64_t log_interval; // between cuts that are for the sake of logs alone
    struct directive directive;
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
};

// Works out the next directive. True once every pod has stored its part of directive.storing.
bool coordinator_step(struct coordinator *self, const struct standing *standings, int64_t now);
// What became of that cut. `failure` is NULL if it is committed.
void coordinator_finish(struct coordinator *self, const char *failure, int64_t now);
char *coordinator_explain_delay(const struct coordinator *self, const struct standing *standings,
                                int64_t now); // NULL unless saves are not reaching the store
void coordinator_free(struct coordinator *self);

// ---- Merging

struct merge_outcome {
    int64_t changes; // but to logs
    int64_t saved_bytes;
    bool has_removed;
    char *conflict; // a path to which pods wrote different bytes
};

// Applies all pods' changes after the commit's cut to a generation's files, and empties `changes`.
void listing_merge(struct listing *files, struct listing *changes, const struct commit *commit,
                   struct merge_outcome *outcome);
// Leaves one entry a path: what that rank gets. With `own`, only what it and rank 0 wrote.
void listing_select(struct listing *files, int32_t rank, bool own);

// ---- Choosing and keeping

// Numbers it, and makes it the head unless it is cut short. It takes over the texts.
struct generation *commit_add(struct commit *commit, struct generation generation);
struct generation *commit_head(const struct commit *commit);
// Sets the head and `restored`, by the operator's hints.
void commit_choose(struct commit *commit, int64_t rejected, int64_t reinstated);
void commit_doubt_quiet(struct commit *commit); // once a process of its attempt has been killed
// The confirmed one before that number.
const struct generation *commit_fallback(const struct commit *commit, int64_t number);
const struct generation *
commit_reserve(const struct commit *commit);          // the head, or its fallback if it may fail
bool commit_is_on_trial(const struct commit *commit); // what the attempt began from
// In bytes. Less is what a program writes as it starts.
int64_t commit_least_save(const struct commit *commit);
void commit_keep(struct commit *commit); // drops the generations that are no longer needed

// ---- The store

// What a pod says of its changes up to a cut.
struct part {
    char *roster;
    int64_t rank;
    int64_t step;
    int64_t total_steps;
    char *confirmed_by; // of the cut; in a final part, of `accepted`

    // Of FINAL_CUT.
    bool has_succeeded;
    bool was_killed;
    bool was_evicted; // it has never saved, and died of a stop that came before the others'
    bool has_handled; // a stop, so that what it left is what it meant to
    int64_t accepted; // the confirming cut since which nothing has changed, or 0
    int64_t stored;   // the last earlier cut whose part it stored
    int64_t marker;
};

extern const struct record_type part_type;

void part_join_ending(struct part *joined, const struct part *part); // as if the pods had been one
bool part_is_cut_short(const struct part *joined);

// Zero but for the first three to begin with.
struct history {
    struct object_store *store;
    int scratch;               // a private folder
    const struct texts *paths; // the plain names of checkpoint.paths
    struct commit commit;
    struct etag_facts {
        uint64_t *items; // in order, each of an ETag and the checksum that it is known to stand for
        size_t count;
    } published;

    // News for the caller, who clears it.
    bool has_removed;
    char *conflict;
    char *unpublished; // why a file has no plain name
};

void history_clear(struct history *history);
bool history_load(struct history *history, const struct generation *generation, struct listing *files,
                  struct error *error);
bool history_put_part(struct history *history, int32_t cut, const struct part *part,
                      const struct listing *changes, struct error *error);

// Rank 0, before an attempt. Fences earlier ones, and reads the commit, which may be of this roster already.
bool history_fence(struct history *history, int64_t attempt, struct error *error);
bool history_settle(struct history *history, int64_t now, struct error *error); // what the last attempt left
// Makes these files generation 0, in a history that has no commit.
bool history_found(struct history *history, int64_t attempt, struct listing *files, int64_t now,
                   struct error *error);
// Commits the head as the start of that attempt.
bool history_begin(struct history *history, int64_t attempt, const char *roster, int64_t pods,
                   int64_t deciders, struct error *error);
bool history_join(struct history *history, const char *roster, struct error *error); // no version: not yet

bool history_commit(struct history *history, int32_t cut, int64_t save_gap, int64_t now, struct error *error);
// Any pod, after its final part. The last one to come commits what the attempt left.
bool history_seal(struct history *history, int64_t now, struct error *error);
// After a commit, unless a later one is there: renews the plain names, and deletes what nothing refers to.
bool history_tidy(struct history *history, struct error *error);

// For volumes, whose generations are folders.
bool commit_write(struct object_store *results, struct commit *commit, const char *if_etag,
                  struct error *error);
// Removes the records before it, if it is the last.
bool commit_supersede(struct object_store *results, const struct commit *commit, bool *is_last,
                      struct error *error);
