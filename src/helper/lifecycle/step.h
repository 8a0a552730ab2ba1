#pragma once

#include <ffdl/helper/lifecycle.h>

struct step_context {
    struct helper_state *state;
    const struct helper_inputs *inputs;
    struct helper_actions actions;
};

// Whether the time has come. If not, the helper will wake then.
static inline bool is_due(struct step_context *step, int64_t time) {
    if (step->inputs->now >= time)
        return true;
    step->actions.wake_time = LESSER(step->actions.wake_time, time);
    return false;
}

// ---- attempt.c: what becomes of the command

void command_advance(struct step_context *step);
enum agent_action command_action(const struct step_context *step);
bool is_spare(const struct helper_state *state); // by its furthest order
bool command_is_running(const struct helper_progress *progress);
bool command_has_finished(const struct helper_progress *progress); // it has succeeded, and is stored
bool command_is_broken(const struct step_context *step);           // it has failed, or is being stopped
// As is_stopping in the report.
bool command_is_interrupted(const struct helper_state *state, const struct agent_status *status);
bool workdir_is_owed(const struct step_context *step); // there will be no restart in place after all
bool container_is_stuck(const struct helper_progress *progress);

// ---- defects.c

void defects_note(struct step_context *step);

// ---- pace.c: how the command's steps follow each other

void pace_note(struct step_context *step);

// ---- deferral.c

bool lacks_store(const struct helper_state *state);
void deferral_take_order(struct helper_state *state, const struct claim_order *order);
void deferral_advance(struct step_context *step);
void deferral_forgo_upload(struct helper_state *state); // one that is refused, and has no results
int64_t next_sync_time(const struct step_context *step);
bool stays_for_store(struct step_context *step); // though the pod is being deleted

// ---- schedule.c: which work runs

void schedule_take_outcome(struct step_context *step);
void schedule_work(struct step_context *step);
int64_t share_deadline(const struct helper_state *state, const struct observed_agent *agent); // or INT64_MAX
