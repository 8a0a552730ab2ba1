// The long-poll to each helper. Users control what answers it, so its size, time and rate are bounded.
#pragma once

#include <ffdl/net.h>
#include <ffdl/operator/reconcile/calls.h>
#include <ffdl/protocol/signature.h>

// What the long-polls of all jobs share.
struct sync_client {
    uv_loop_t *loop;
    const struct signer *signer;
    const struct timeouts *timeouts;
    int port;
    bool (*may_call)(void *job); // asked just before each call
    void (*on_news)(void *job);
    int64_t job_count;
    int64_t pod_count;
};

struct long_polls; // of one job; NULL while it has none

void long_polls_follow(struct long_polls **polls, const struct call_changes *changes,
                       struct sync_client *client, void *job);
int64_t sync_progress_delay(const struct sync_client *client); // as in `observed`
