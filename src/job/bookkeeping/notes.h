#pragma once

#include <ffdl/job/bookkeeping.h>

void note_nodes(struct planner *planner);                                   // as an attempt begins
void note_restoration(struct planner *planner);                             // the same
void note_checkpoint(struct planner *planner, const struct report *report); // one on the attempt
void note_divergence(struct planner *planner);
bool defer_failure(struct planner *planner); // true if the generation may be to blame
void note_blamed_node(struct planner *planner, const struct finding *cause); // as an attempt ends
void remember_hang(struct planner *planner, const struct finding *cause);    // the same
void remember_pace(struct planner *planner);                                 // the same
void note_metrics_source(struct planner *planner);

// Once the attempt's pods have settled.
void note_log_tails(struct planner *planner);
void note_series(struct planner *planner);
const struct report *last_report(const struct planner *planner, size_t position); // of a bound pod, or NULL
void forget_stacks(struct planner *planner);
void note_kills(struct planner *planner);
void note_reinstatement(struct planner *planner);
bool reject_generation(struct planner *planner);     // true if it is to blame
void note_final_checkpoint(struct planner *planner); // when no attempt follows
void note_repetition(struct planner *planner);
