// Records in the status what must stay the same for all pods and attempts.
#pragma once

#include <ffdl/job/actions.h>

void pin_sources(struct planner *planner);                // the results of the jobs that it depends on
void pin_past_jobs(struct planner *planner);              // at once, while they can say where they stored
bool pin_claims(struct planner *planner, bool are_known); // their count; true once the stored status has it
void pin_commits(struct planner *planner);                // the first that any pod has resolved
void order_commits(struct planner *planner); // after the stages: no helper loads before it has the pin
void note_framework_images(struct planner *planner); // on admission
void note_workspace(struct planner *planner);        // once it holds files
