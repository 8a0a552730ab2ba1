// What a queue has left, once every job that fits has its minimum, is lent to elastic jobs and spares.
#include "budgets.h"

// Raises it as far towards `pods` as there is room.
static void lend(struct queue *queue, struct share *share, int64_t pods) {
    const struct job *job = share->job;
    if (job->status.controller.admission.usable_pods > 0)
        pods = LESSER(pods, job->status.controller.admission.usable_pods);
    FOR_EACH (budget, queue->budgets) {
        int64_t owed = demand(job, share->owed, budget), limit = budget->limit->amount;
        int64_t each = demand(job, share->owed + 1, budget) - owed;
        int64_t by_others = budget->taken - taken_by(share, share->has, budget);
        int64_t in_reach = GREATER(demand(job, share->has, budget), limit - by_others) - owed;
        if (each > 0)
            pods = LESSER(pods, share->owed + LESSER(limit - budget->owed, in_reach) / each);
    }
    pods = job_pods_for(job, pods);
    if (pods <= share->owed)
        return;
    set_owed(queue, share, pods);
    set_taken(queue, share, GREATER(share->has, pods));
}

static bool borrows(const struct share *share) {
    return share->job && share->job->has_ranks && (share->answer.is_granted || job_follows_queue(share->job));
}

// A job keeps what it has before another grows, since each resize is a restart. Learners come before spares.
void lend_free_room(struct queue *queue, struct shares shares) {
    enum { KEEP_LEARNERS, KEEP_SPARES, ADD_LEARNERS, ADD_SPARES };
    for (int round = KEEP_LEARNERS; round <= ADD_SPARES; round++) {
        FOR_EACH (share, shares) {
            if (!borrows(share))
                continue;
            bool is_for_spares = round == KEEP_SPARES || round == ADD_SPARES;
            int64_t wanted = is_for_spares ? job_most_pods(share->job) : share->job->groups.items->replicas;
            lend(queue, share, round >= ADD_LEARNERS ? wanted : LESSER(wanted, share->has));
        }
    }
    // An offer is not taken back before the status has it, since that write may be under way.
    FOR_EACH (share, shares) {
        int64_t offered = share->applicant->answer->pods;
        if (borrows(share))
            share->answer.pods = offered > share->job->status.controller.admission.pods
                                     ? GREATER(offered, share->owed)
                                     : share->owed;
    }
}
