#pragma once

#include <ffdl/job/bookkeeping.h>
#include <ffdl/job/claim.h>
#include <ffdl/job/lifecycle.h>
#include <ffdl/job/pins.h>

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

// ---- Spares, which are all of the learners' pods that have no rank

void keep_spares(struct planner *planner);    // after the stages; it also sets the number of pods
bool show_shortfall(struct planner *planner); // of a job that runs; false if it has all of its learners

// ---- Bad nodes

bool choose_barred_nodes(struct planner *planner, const struct members *members); // true if they have changed
void steer_new_pods(struct planner *planner, const struct members *members);
struct finding move_misplaced_pods(struct planner *planner, const struct members *members); // steers too
void move_misplaced_spares(struct planner *planner);
bool is_misplaced(const struct planner *planner, const struct member *member);
void limit_wait_on_guesses(struct planner *planner, bool may_get_node);
bool kueue_places_pods(const struct planner *planner);
void queue_again(struct planner *planner, const struct finding *why); // gives its pods back, with no delay
