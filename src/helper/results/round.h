// One round of storing results, and its steps.
#pragma once

#include "../path_table.h"
#include "../storage_private.h"
#include "ledger.h"
#include "results.h"

#include <ffdl/base/core/ignore.h>
#include <ffdl/protocol/sharing.h>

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
    struct ledger *ledger;
    struct object_store *store; // NULL on a volume

    bool is_at_workdir; // it has been scanned, which comes after the results are stored
    int64_t workdir_entries, workdir_bytes;
    bool has_pending;    // files
    struct texts hidden; // folders that could not be read, whose files therefore do not count as deleted
    // The first that is not stored, though the rest is: of the results, and of the working folder.
    struct error left_out, workdir_left_out;
};

// ---- round.c

bool round_open(struct round *round, struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                struct error *error);
bool round_open_ledger(struct round *round, struct error *error);
void round_close(struct round *round);
#define autoround CLEANUP(round_close) struct round
bool is_in_turn(const struct round *round, const struct result_entry *entry); // by is_at_workdir
bool patterns_record(const struct round *round, struct error *error);         // for the agent
bool view_record(const struct round *round, struct error *error);             // for the store pod
PRINTF_LIKE(5)
void leave_out(struct round *round, enum result_origin origin, enum store_failure failure, const char *path,
               const char *format, ...);
void leave_out_unreadable(struct round *round, enum result_origin origin, const char *path);
bool is_appended_to(const char *path);            // by its name
uint64_t file_version(const struct stat *status); // changes with every write, whatever time is then set
int entry_open(const struct round *round, const struct result_entry *entry, struct stat *status,
               struct error *error);
// Gives a file or folder that the helper made in the results the entry's mode and time.
void entry_apply(const struct round *round, const struct result_entry *entry);
void entry_apply_in_scratch(const struct round *round, const struct result_entry *entry);

// ---- scratch.c: the job's scratch, and the working folder in it

enum link_end { LINK_ELSEWHERE, LINK_IN_RESULTS, LINK_IN_SCRATCH };

// Where the link at `path`, as the command sees it, leads in the end. `end` is below that folder.
enum link_end link_resolve(const struct round *round, const char *path, const char *target,
                           char end[PATH_MAX], bool *crosses_scratch);
bool is_private_scratch(const struct round *round, const char *path); // it holds no data and no keys
bool is_excluded(const struct round *round, enum result_origin origin, const char *path,
                 const struct tree_entry *entry);
bool code_record(struct round *round, struct error *error); // once for each copy of the code
void code_load(struct round *round);
bool is_loaded_code(const struct round *round, const char *path, const struct stat *status);
void warn_of_stray_checkpoints(struct round *round);

// ---- scan.c: enters what is there in the ledger, and marks it

bool scan_results(struct round *round, struct error *error);
bool scan_workdir(struct round *round, struct error *error);
// What the link at `path` leads to in the scratch.
bool scan_linked(struct round *round, const char *path, const char *source, struct error *error);
bool is_deleted(struct round *round, const struct result_entry *entry);
bool is_in_the_way(struct round *round, const struct result_entry *entry); // of what is there now

// ---- names.c: how a staged object gets its name

struct holder {
    bool exists;
    int64_t attempt; // 0 if we did not write it
    char member[NAME_MAX + 1];
    char etag[256];
    char checksum[OBJECT_CHECKSUM_SIZE];
};

// A file that is staged, and to be copied to its name.
struct staged {
    char *path;
    char *key;     // the name
    char *if_etag; // what that holds
    bool is_done;
    // Of the staged object, if this round made it.
    char *etag, *checksum;
    int64_t size;
};

RETURNS_MEMORY char *staging_key(const char *member, int64_t attempt, const char *path);
RETURNS_MEMORY char *conflict_key(const char *member, const char *path);
RETURNS_MEMORY char *round_label(const struct round *round);
bool find_holder(struct round *round, const char *key, struct holder *holder, struct error *error);
bool have_same_bytes(const struct holder *first, const struct holder *second);
// Fails with STORE_CONDITION_FAILED unless `from` still holds that.
bool copy_fenced(struct round *round, const char *from, const struct holder *held, const char *to,
                 const char *if_etag, struct error *error);
bool publish_staged(struct round *round, struct staged *files, size_t count, struct error *error);

// ---- fence.c

bool fence_begin(struct round *round, struct error *error); // once for an attempt
bool fence_holds(struct round *round, struct error *error);
bool remove_fenced(struct round *round, const struct texts *keys, struct error *error);
bool remove_own(struct round *round, const struct texts *keys, struct error *error); // no later attempt's
bool purge_staging(struct round *round, const char *member, int64_t up_to_attempt, struct error *error);
bool list_publish(struct round *round, struct error *error); // if it has changed

// ---- restore.c and logs.c, and earlier.c for what they do not bring back

bool restore_results(struct round *round, struct error *error);
bool inherit_logs_on_volume(struct round *round, struct error *error);
bool restore_logs(struct round *round, struct error *error);            // of the working folder
bool inherit_unless_restored(struct round *round, struct error *error); // for the store pod
bool is_inherited(const struct result_entry *entry); // so that its absence from the disk says nothing
bool has_inherited_files(struct round *round, const char *path); // there, or beneath it
// Copies the object aside, before a file of `size` bytes that began without its content takes the name.
bool keep_earlier_version(struct round *round, const struct result_entry *entry, int64_t size,
                          struct error *error);

// ---- The other files, with one step each

bool put_receipt_first(struct round *round, struct error *error); // if the working folder has files to store
bool bear_with_workdir(struct round *round, const struct error *error); // makes it a warning, if it may
bool send_files(struct round *round, struct error *error);
bool pass_on_deletions(struct round *round, bool only_in_the_way, struct error *error);
bool find_overwritten(struct round *round, struct error *error); // and makes them pending
bool settle_with_peers(struct round *round, struct error *error);
bool volume_prepare(struct round *round, struct error *error);
bool volume_store(struct round *round, struct error *error);
bool volume_drop_duplicates(struct round *round, struct error *error);
