// One round of storing results: its folders, what it leaves out, and what has been stored before.
#pragma once

#include <ffdl/base/core/ignore.h>
#include <ffdl/helper/results/round/upload_index.h>
#include <ffdl/helper/storage/session/metadata.h>
#include <ffdl/helper/storage/session/path_table.h>
#include <ffdl/protocol/sharing.h>

#include <stdio.h>

enum upload_occasion {
    UPLOAD_PERIODIC,
    UPLOAD_BEFORE_RESTART, // the command has failed or was stopped; the pod keeps the working folder
    UPLOAD_WORKDIR,        // that alone, since there is no restart in place after all
    UPLOAD_STOPPED,        // both at once
    UPLOAD_SUCCEEDED,
};

// The folders as the command sees them. A store pod has them under other paths.
struct view {
    char *result_dir;
    char *job_dir;
    char *work_dir; // below job_dir; NULL if there is none
};

struct round {
    struct storage *storage;
    int64_t attempt;
    bool is_last; // the command has ended
    enum upload_occasion occasion;
    const char *owner; // this pod, or the first learner for all who share a workspace
    char *workdir;     // "<owner>/workdir"

    struct view view;
    int results;
    int scratch; // -1 if it cannot be opened
    struct ignore_rules excluded;
    struct path_table code; // the loaded files, by path and version
    struct upload_index *uploads;
    struct object_store *store; // NULL on a volume

    bool is_at_workdir; // it has been scanned, which comes after the results are stored
    bool is_at_weights; // only those of the working folder are stored, and as results
    int64_t workdir_entries, workdir_bytes;
    int64_t top_folder_entries; // of the folder in the working folder that is being scanned
    bool has_changes;           // the scan has changed an entry
    bool has_pending;           // files
    bool has_pending_weights;   // in the working folder
    struct texts hidden; // folders that could not be read, whose files therefore do not count as deleted
    // The first that is not stored, though the rest is: of the results, and of the working folder.
    struct error left_out, workdir_left_out;
};

bool round_open(struct round *round, struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                struct error *error);
bool round_open_index(struct round *round, struct error *error);
bool round_drop_index(struct round *round, struct error *error); // not a workspace's
void round_close(struct round *round);
#define autoround CLEANUP(round_close) struct round
bool is_in_turn(const struct round *round, const struct result_entry *entry); // by the two is_at_
bool patterns_record(const struct round *round, struct error *error);         // for the agent
bool view_record(const struct round *round, struct error *error);             // for the store pod
PRINTF_LIKE(5)
void leave_out(struct round *round, enum result_origin origin, enum store_failure failure, const char *path,
               const char *format, ...);
void leave_out_unreadable(struct round *round, enum result_origin origin, const char *path);
bool is_appended_to(const char *path);            // by its name
bool holds_weights(const char *path);             // by its name
uint64_t file_version(const struct stat *status); // changes with every write, whatever time is then set
// Gives a file or folder that the helper made in the results the entry's mode and time.
void entry_apply(const struct round *round, const struct result_entry *entry);
void entry_apply_in_scratch(const struct round *round, const struct result_entry *entry);
bool is_inherited(const struct result_entry *entry); // so that its absence from the disk says nothing
bool is_deleted(struct round *round, const struct result_entry *entry);
bool is_in_the_way(struct round *round, const struct result_entry *entry); // of what is there now

// ---- receipt.c

#define STORED_FILE "stored" // the store pod's

// Once for an attempt.
bool results_leave_receipt(struct storage *storage, int64_t attempt, struct error *error);
// Of a working folder that has been scanned: its weights, and then the receipt if other files are to follow.
bool put_receipt_first(struct round *round, bool (*store_changes)(struct round *, struct error *),
                       struct error *error);
bool tolerate_workdir_failure(struct round *round,
                              const struct error *error); // makes it a warning, if it may
