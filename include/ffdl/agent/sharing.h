// Makes the results' folders, and opens them to the helper. Each request has a thread, which counts up
// `wake`.
#pragma once

#include <ffdl/protocol/agent.h>

#include <pthread.h>
#include <stdatomic.h>

struct share {
    struct share_request request;
    int wake;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_done;
    struct error fault;
};

struct share *share_start(const struct share_request *request, int wake);
void share_free(struct share *share); // once it is done
