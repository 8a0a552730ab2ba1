// The helper's end of the sync call: who may call, in what sequence, and when a report is news.
#pragma once

#include <ffdl/helper/pod.h>
#include <ffdl/net.h>

struct sync_server {
    // The caller sets these.
    const struct own_pod *pod;
    void (*on_order)(void *context, const struct order *order); // of each call that is accepted
    void (*on_call)(void *context); // after the order is taken; it must end with sync_server_publish
    void (*on_peer)(void *context, struct http_exchange *exchange); // a POST of CUT_PATH or FILES_PATH
    void *context;

    struct http_server *http;
    int64_t sequence; // of the last call that was accepted
    int sequence_file;
    struct http_exchange *held;
    struct wakeup *hold_over;
    struct wakeup *progress_due;
    struct report report; // the latest
    char run_id[17];      // so that revisions do not repeat after a restart
    int64_t revision_count;
    int64_t revision_time;
    int64_t progress_delay; // of the latest call
    bool is_delivered;      // the latest revision has been sent
    int64_t last_call_time;
};

bool sync_server_start(struct sync_server *server, uv_loop_t *loop, struct error *error);
// Copies the report, gives it a revision, and answers the held call if that is a new one.
void sync_server_publish(struct sync_server *server, const struct report *report);
void sync_server_answer(struct sync_server *server); // the held call, if there is one
