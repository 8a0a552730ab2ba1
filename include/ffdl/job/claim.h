// The claim that keeps the files of a namespace's jobs that name no store: when a job is given it, and when
// it goes on without.
//
//   no files ──► wanted ── the server is ready ──► granted, for good
//                  └── the commands have ended, and it is not ──► forgone, for this attempt
#pragma once

#include <ffdl/job/actions.h>

void provide_claim(struct planner *planner);        // before the stages
void order_claim(struct planner *planner);          // after them
bool awaits_claim_for_log(struct planner *planner); // of a job that fails, once its pods have stopped
// With a workspace, which holds the files meanwhile, and no learners. False once the wait is over.
bool awaits_claim(struct planner *planner);
void judge_unkept_files(struct planner *planner); // before the verdict, which it may turn
