// Which pods of a job that has_ranks are to be its learners, and when it changes its size. As all diagnosis,
// it changes nothing.
#pragma once

#include <ffdl/job/diagnosis.h>

bool pod_can_take_rank(const struct view *view, const struct member *member);
bool pod_is_coming(const struct view *view, const struct member *member); // nothing known keeps it from that
bool pod_is_broken(const struct member *member);                          // it never will
bool is_learner_by_default(const struct view *view, const struct member *member); // it was no spare
int64_t count_ready_spares(const struct view *view);
int64_t gathering_patience(const struct view *view); // for pods that are coming, while others are ready

struct rank_choice {
    struct ordinals learners;
    enum choice_state {
        RANKS_SETTLED,   // the next attempt is to have these
        RANKS_GATHERING, // these would do, but more will be ready soon
        RANKS_LACKING,   // too few are, and these are the least that it needs and the nearest to it
    } state;
};

struct rank_choice choose_ranks(const struct view *view); // whose members are those of the latest attempt

// ---- While commands run

struct finding diagnose_resize(const struct view *view); // why the attempt must end for other ranks
// Why it has fewer learners or spares than it asks for, unless that is an obstacle of a pod.
struct finding diagnose_shortfall(const struct view *view);
