// Follows the running command's metrics, on a thread of its own so that no upload holds them up.
#pragma once

#include <ffdl/checkpoint/generations.h>
#include <ffdl/helper/pod.h>
#include <ffdl/metrics/follow.h>

#include <uv.h>

struct metrics_follower;

// ---- On the loop

// Wakes `news` when it has read something.
struct metrics_follower *metrics_follower_start(const struct own_pod *pod, uv_async_t *news,
                                                struct error *error);
int64_t metrics_follower_step(struct metrics_follower *self, int64_t attempt); // as `pulse` in the summary
void metrics_follower_follow(struct metrics_follower *self, int64_t attempt, int64_t learner, bool is_running,
                             int64_t start_time);
// Adds what is known of the report's attempt, and shortens quiet_for to the time since the last metric.
void metrics_follower_describe(struct metrics_follower *self, struct report *report);

// ---- On any other thread

struct training_state {
    int64_t step;
    int64_t total_steps;
    int64_t start_time; // of the command
    struct soundness soundness;
};

// With `at_once`, first reads what the command has written, if that is little.
struct training_state metrics_follower_training(struct metrics_follower *self, int64_t attempt, bool at_once);

// ---- On the worker's thread. Both block.

void metrics_follower_begin(struct metrics_follower *self, int64_t attempt,
                            int64_t learner); // before the command starts
// Reads what the command has left, within a time limit. The series does not change afterwards.
void metrics_follower_finish(struct metrics_follower *self, int64_t attempt, const struct ending *ending);
void metrics_follower_thin(struct metrics_follower *self, int64_t attempt); // after that, for the reports
