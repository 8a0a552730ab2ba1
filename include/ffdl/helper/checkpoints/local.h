// What a pod has and knows of its checkpoints, whichever backend keeps them.
#pragma once

#include <ffdl/helper/checkpoints/local/folders.h>
#include <ffdl/helper/checkpoints/local/host.h>

#define SYNCS_TO_WAIT 3 // before saves are called behind

// A cut's bytes, kept from whatever the command does next.
struct hold {
    int32_t cut; // 0: none
    int64_t epoch;
    uint64_t digest;
    struct part part;
    struct listing changes;
    LIST_OF(int) descriptors; // one for each of the changes; -1: by its path
    bool is_busy;             // being stored
};

// What the latest look saw.
struct scan_summary {
    uint64_t digest; // of all but logs and live files
    int64_t newest;  // the latest change of any file, in nanoseconds by the disk's clock
    int64_t changed_bytes;
    struct save_size written; // after the cut
    int64_t written_since;
    bool has_changes;  // since the restore
    bool has_new_logs; // since the last commit
};

// The last cut that the pod took part in to confirm a save.
struct acceptance {
    int64_t cut;
    uint64_t digest;
    char *confirmed_by;
    bool is_agreed; // all pods did
};

struct checkpoints {
    struct checkpoints_options options;
    const struct helper_setup *setup;
    const struct backend *backend;
    const struct checkpoints_host *host;
    struct folders folders;
    struct history history;
    struct checkpoints_news news;

    // Of the attempt.
    char *roster;
    bool is_primary;  // of the pods that share these folders, this one scans and stores them
    int64_t sharers;  // how many those are,
    int64_t deciders; // and how many of them must succeed
    int64_t share;    // this pod's number among them
    struct tracker tracker;
    struct live_files live;
    struct scan_summary summary;
    struct directive directive;
    struct cut_status status;
    struct acceptance acceptance;
    struct hold hold;
    int64_t stored_epoch;
    int64_t committed_epoch;
    int64_t followed_cut; // the last commit that this pod has acted on
    int64_t pruned_cut;
    struct generation snapshot; // on a volume: what is held
    int64_t start_time;         // of the command
    int64_t vouch_time;         // before which the commit is not told of soundness again
    bool owes_start;            // it began without the bucket, which may still lack the record of that
    bool is_leaving;
    bool was_only_stopped; // as only_by_stop in its ending
    bool has_saved;        // this rank has ever written a checkpoint file
    bool has_stepped;      // past the restored step
    bool has_writers;      // as the agent last said
    bool lacks_room;       // on a volume, for a copy of the last save
    int64_t write_bursts;  // of changes, each well after the one before
    int64_t burst_time;
    struct texts logs; // pairs of a log's path and its last key

    // Of rank 0.
    struct coordinator coordinator;
    bool may_commit;
    bool is_untidy;
};

// Where generations are kept. All but `prepare` and `finish` are called on primaries alone.
struct backend {
    bool (*prepare)(struct checkpoints *self, const struct order *order, struct error *error);
    bool (*scan)(struct checkpoints *self, folders_visit *visit, void *context, struct error *error);
    bool (*hold)(struct checkpoints *self, struct error *error);  // quickly; STORE_CHANGED if it is too late
    bool (*store)(struct checkpoints *self, struct error *error); // what is held
    bool (*commit)(struct checkpoints *self, int32_t cut, struct error *error); // rank 0, once all have
    bool (*follow)(struct checkpoints *self, struct error *error);              // every primary, after that
    bool (*vouch)(struct checkpoints *self, struct error *error);               // whoever writes commits
    bool (*finish)(struct checkpoints *self, const struct part *ending, struct error *error);
    // Optional, and before the first commit. Makes what the folders hold the next generation.
    struct generation *(*keep_seed)(struct checkpoints *self, int64_t attempt, struct error *error);
};

bool is_in_bucket(const struct checkpoints *self);
bool is_shared(const struct checkpoints *self); // the folders outlive the pod, and others may see them
bool goes_on(const struct checkpoints *self, struct error *error);
bool pause_for(const struct checkpoints *self, int64_t duration, struct error *error);
PRINTF_LIKE(3)
void checkpoints_warn(const struct checkpoints *self, const char *reason, const char *format, ...);
// error->code is errno, as from agent_files_call.
bool ask_agent(const struct checkpoints *self, enum file_operation operation, int64_t number, int64_t earlier,
               bool (*on_entry)(void *, const struct file_entry *, const char *), void *context,
               struct error *error);
void note_head(struct checkpoints *self);                       // for the report
int64_t elapsed_at_last_change(const struct checkpoints *self); // as in a generation
// Whether the volume keeps its snapshot in case the job diverges.
bool is_spared(const struct checkpoints *self, const struct generation *generation);
void warn_of_fresh_start(const struct checkpoints *self);
// A pod that saves nothing tears no save by dying of a stop. Of sharers, only the primary is known to save.
struct part excuse_stop(const struct checkpoints *self, struct part ending);
