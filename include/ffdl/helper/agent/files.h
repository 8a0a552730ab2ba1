// The helper's side of protocol/files.h. A call blocks, so it belongs on a worker thread.
#pragma once

#include <ffdl/files/failure.h>
#include <ffdl/protocol/files.h>

// Each member may be NULL. A function cancels the call by returning false.
struct agent_files_listener {
    // The path is beneath one of the request's roots, and has no empty, "." or ".." component below it.
    bool (*on_entry)(void *context, const struct file_entry *entry, const char *path);
    void *context;
    const struct store_observer *observer;
};

// error->code is ECONNREFUSED if no agent answers or it dies meanwhile, ECANCELED, EPROTO for a reply that
// breaks the rules, or the agent's own failure. The request's version is filled in here.
bool agent_files_call(const char *run_dir, const struct file_request *request,
                      const struct agent_files_listener *listener, struct error *error);

struct agent_files_reader {
    const struct file_request *request;
    const struct agent_files_listener *listener;
    size_t entry_count;
    bool is_done;
};

// One reply of a call.
bool agent_files_read(struct agent_files_reader *reader, const char *reply, size_t length,
                      struct error *error);
