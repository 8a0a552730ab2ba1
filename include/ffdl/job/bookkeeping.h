// Keeps the status: what pods report, what each attempt cost, and what users are shown.
#pragma once

#include <ffdl/job/actions.h>

// To show is to set status.phase, reason and message.
void show(struct planner *planner, const char *phase, const char *reason, const char *message);
void show_finding(struct planner *planner, const char *phase, const struct finding *finding);
bool show_transfers(struct planner *planner, const struct members *members, const char *phase);
PRINTF_LIKE(3) void warn(struct planner *planner, const char *reason, const char *format, ...);
void withdraw_warning(struct job_status *status, const char *reason);
void note_helper_image(struct planner *planner); // on admission, so that results can be read after the pods
// Comes last: sets the conditions, and whether the status is worth a write or an Event.
void present_status(struct planner *planner);

// ---- From the reports

void note_warnings(struct planner *planner);
void note_finished(struct planner *planner);
void note_progress(struct planner *planner);
void note_stall(struct planner *planner);   // after the progress
void order_stacks(struct planner *planner); // before any report: if the status has a stall
void note_departures(struct planner *planner);
void reopen_endings(struct planner *planner); // the job has been given a store, which no pod has stored in
void warn_of_replacement(struct planner *planner, const struct member *member); // between attempts
void warn_of_unstored_results(struct planner *planner);

// ---- Attempts

struct attempt_record *current_attempt(const struct planner *planner);
void begin_attempt(struct planner *planner);
void end_attempt(struct planner *planner, const struct finding *cause); // nothing found: it succeeded
void settle_attempt(struct planner *planner);     // once its pods have stopped and stored
void withdraw_rejection(struct planner *planner); // of a generation, by an attempt that succeeded after all
void record_cause(struct planner *planner, const struct finding *cause);
void revise_cause(struct planner *planner, const struct finding *cause); // after the attempt has ended
// Fixes the outcome, which is Completed if nothing was found.
void conclude(struct planner *planner, const struct finding *cause);

// ---- Bad nodes

void avoid_node(struct planner *planner, const struct finding *cause); // that of its member
void note_proof(struct planner *planner, bool has_succeeded);          // that leaving them has helped
void note_repaired_nodes(struct planner *planner);
void give_up_guesses(struct planner *planner);
