#pragma once

#include <ffdl/job/bookkeeping.h>
#include <ffdl/job/lifecycle.h>

void plan_starting(struct planner *planner);
void plan_running(struct planner *planner);
void plan_stopping(struct planner *planner);
void plan_storing(struct planner *planner);
void plan_finished(struct planner *planner);

// Each may give the job's pods and its admission back.
void limit_wait_of_learners(struct planner *planner, const struct finding *obstacle);
void limit_wait_of_helper_pod(struct planner *planner, const struct member *member,
                              const struct finding *obstacle);

struct finding replace_defective_pods(struct planner *planner, const struct members *members);
bool give_up_deleted_workspace(struct planner *planner, const char *phase); // true while there is one
