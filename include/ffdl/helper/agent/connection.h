// The helper's end of the link to the agent. Training code can write all that arrives here.
#pragma once

#include <ffdl/net.h>
#include <ffdl/protocol/agent.h>

struct connection_to_agent;

struct agent_link {
    struct agent_status status; // the latest; its texts are ended, but not yet printable
    int64_t status_time;        // by the monotonic clock, as are the next three
    int64_t asked_time;         // 0 once the agent has answered
    int64_t absent_since;       // 0 while an agent lives
    int64_t return_time;        // when its last absence ended

    const char *run_dir;
    void (*on_news)(void *context);
    void *context;
    int listener;
    uv_poll_t listener_poll;
    struct connection_to_agent *connection;
    struct wakeup *look_again;
    struct agent_order order;
};

// The caller sets run_dir, on_news and context. Call it before any thread starts: it changes the umask.
bool agent_link_open(struct agent_link *link, uv_loop_t *loop, struct error *error);
// Sends it if it differs from the last, and again to every agent that connects.
void agent_link_order(struct agent_link *link, const struct agent_order *order);
void agent_link_ask(struct agent_link *link); // for its status, by sending the order again

// Replaces the status if the record holds one. Returns whether an agent lives.
bool agent_record_read(const char *run_dir, struct agent_status *status);
