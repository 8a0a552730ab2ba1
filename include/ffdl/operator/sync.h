// The long-poll to one pod's helper. Users control what answers it, so its size, time and rate are bounded.
#pragma once

#include <ffdl/job/lifecycle.h>
#include <ffdl/net.h>

#include <uthash.h>

// What the links of one job share.
struct link_owner {
    uv_loop_t *loop;
    const struct signer *signer;
    int port;
    bool (*may_call)(void *context); // asked just before each call
    void (*on_news)(void *context);
    void *context;
    const struct timeouts *timeouts;
    struct order order;
    int64_t ask_after;
    int64_t progress_delay;
    int64_t roster_bucket;
};

struct pod_link {
    UT_hash_handle hh;
    struct link_owner *owner;
    char *pod_uid;
    struct sync_state sync;
    bool is_marked; // for the owner's sweeps

    char *address;       // NULL while it is not to be called
    int first_block;     // as in its pod
    int choice;          // the block that is called, counted from that
    char *first_failure; // at the first block, while the others are tried
    struct http_channel *channel;
    struct wakeup *next_call;
    int64_t sent_time;
    bool is_held;  // the call in flight lets the helper wait
    bool has_turn; // under the owner's roster_bucket, once next_call is due
    int64_t sequence;
    int64_t bucket;
    int failures;
};

struct pod_link *link_create(struct link_owner *owner, const char *pod_uid, int first_block);
// Keeps a call with the owner's order going to that address; with NULL, stops calling.
void link_direct(struct pod_link *link, const char *address, bool order_is_new);
void link_free(struct pod_link *link);
