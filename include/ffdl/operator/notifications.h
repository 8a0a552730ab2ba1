// Posts the ends and warnings of jobs and sweeps to the chart's webhooks. Nothing waits for a receiver.
// A notice is made once, as the status that tells of it is written, so a new operator repeats none.
#pragma once

#include <ffdl/job/spec.h>
#include <ffdl/net.h>
#include <ffdl/operator/prometheus/exposition.h>

struct notice {
    enum notice_kind kind;
    const char *noun; // "Job" or "Sweep"
    const struct object_meta *about;
    const char *reason;
    const char *message;
};

// In milliseconds.
struct notifier_pace {
    int64_t gathering; // before a post, for notices that come together
    struct rate posts; // of each webhook, without the retries
    int64_t first_retry;
    int64_t timeout;
    int64_t closing; // for all that is unsent when the operator stops
};

#define NOTIFIER_PACE \
    ((struct notifier_pace){SECONDS(1), {SECONDS(60), 5}, SECONDS(2), SECONDS(10), SECONDS(3)})

// `posts` has the labels `webhook` and `result`.
struct notifier *notifier_create(uv_loop_t *loop, const struct config *config, struct notifier_pace pace,
                                 struct family *posts);
// What is unsent gets one more try, for which the loop runs on. `config` and `posts` must last until it ends.
void notifier_close(struct notifier *notifier);
void notify(struct notifier *notifier, const struct notice *notice);
// A sweep speaks for the ends of its trials.
void notify_of_job(struct notifier *notifier, const struct job *job, enum notice_kind kind,
                   const char *reason, const char *message);
