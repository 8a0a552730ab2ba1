// What a pod's checkpoints are given, and what they tell.
#pragma once

#include <ffdl/checkpoint.h>
#include <ffdl/checkpoint/cuts.h>
#include <ffdl/helper/agent/files.h>
#include <ffdl/helper/checkpoints/peers.h>
#include <ffdl/protocol/setup.h>

struct checkpoints;

// What the calling thread lends. Each call keeps it until it returns.
struct checkpoints_host {
    void *context;
    const struct store_observer *observer; // its `progress` also paces and cancels work on the disk
    struct object_store *(*open_bucket)(void *context, struct error *error);
    bool (*ask_agent)(const char *run_dir, const struct file_request *request,
                      const struct agent_files_listener *listener, struct error *error);
    void (*warn)(void *context, const char *reason, const char *message);
    void (*announce)(void *context, bool is_upload, int64_t bytes); // a transfer that is awaited
    // Fills the folders with what the job starts from, if they do not hold it yet. `left_out` gets those of
    // the paths that are not to be restored.
    bool (*seed)(void *context, struct checkpoints *self, int64_t attempt, struct texts *left_out,
                 struct error *error);
    bool lacks_store; // the bucket is deferred. Cuts are taken and held, but nothing is stored
};

struct checkpoints_options {
    const struct helper_setup *setup; // outlives them, as do the paths
    int64_t ordinal;
    const char *run_dir;
    const char *state_dir;
    const char *job_dir;
    struct offers *offers; // these two are needed only with a bucket
    struct peer_link link;
};

struct checkpoints_news {
    int64_t attempt; // that is prepared, or 0
    int64_t rank;
    int64_t pods; // that take part in cuts; 0 if checkpoints are kept nowhere
    bool is_over; // every pod's command has ended
    struct checkpoint_report report;
    int64_t changed_time; // as checkpoint_time in a report
    char *delay;          // why saves are not reaching the store
};
