// What the status keeps of steps that have stopped. None of it changes while a job makes progress.
#include "notes.h"

#include <ffdl/job/diagnosis/hangs.h>

#include <string.h>

#define STACKS_LIMIT 800

static void end_stall(struct planner *planner) {
    planner->controller->stalled_since = 0;
    withdraw_warning(planner->status, REASON_NO_PROGRESS);
}

// A rank that a collective's timeout has ended no longer shows where it was.
static void remember_stacks(struct planner *planner) {
    const struct member *odd;
    autofree char *whole = describe_stacks(planner->view, &odd);
    autofree char *stacks = text_printable(whole, strlen(whole), STACKS_LIMIT);
    text_replace(&planner->controller->stall_stacks, *stacks ? stacks : NULL);
    text_replace(&planner->controller->stall_pod, odd ? odd->name : NULL);
}

void forget_stacks(struct planner *planner) {
    text_replace(&planner->controller->stall_stacks, NULL);
    text_replace(&planner->controller->stall_pod, NULL);
}

void order_stacks(struct planner *planner) {
    planner->plan->order.stack_interval =
        planner->controller->stalled_since ? stack_interval(planner->view) : 0;
}

void note_stall(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    struct progress_check check = diagnose_progress(planner->view);
    if (check.stall.kind) {
        remember_stacks(planner);
        check.stall.stacks = controller->stall_stacks;
        note_finding(planner, &check.stall);
        warn(planner, reason_of(&check.stall), "%s", describe(planner->view, &check.stall).text);
        if (!controller->stalled_since)
            controller->stalled_since = check.last_step_time;
    } else if (check.is_known) {
        end_stall(planner);
        forget_stacks(planner);
    }
    if (controller->stalled_since)
        planner->status->estimated_completion_time = 0;
    bool wants_stacks = controller->stalled_since || check.are_steps_overdue;
    planner->plan->order.stack_interval = wants_stacks ? stack_interval(planner->view) : 0;
}

void remember_pace(struct planner *planner) {
    planner->controller->pace = slowest_pace(planner->view);
    end_stall(planner);
}

void remember_hang(struct planner *planner, const struct finding *cause) {
    if (!text_equal(reason_of(cause), REASON_HUNG))
        return;
    planner->controller->has_hung = true;
    planner->controller->hung_step = cause->limit;
}
