// Whether a job's steps have stopped, and whether that is a hang.
#pragma once

#include <ffdl/job/findings.h>

// Of the attempt that runs.
struct progress_check {
    bool is_known;          // the pods that could tell of a step have been heard
    bool are_steps_overdue; // so stacks are wanted
    struct finding stall;   // NoProgress, if that is so
    int64_t last_step_time; // then
    struct finding hang;    // Hung, if the attempt must end
};

struct progress_check diagnose_progress(const struct view *view);
// The hang for which the framework has ended a command.
struct finding diagnose_collective_timeout(const struct view *view, const struct finding *failure);
int64_t stack_interval(const struct view *view); // for the order, while steps have stopped
// The longest that the job has taken, in this attempt or an earlier one.
struct step_timing slowest_pace(const struct view *view);
