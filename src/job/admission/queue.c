// Orders a queue by priority and then age, and grants what fits.
//
// A job may pass one that waits only if that one could still start with all who have passed it running.
// So it waits for no job that came after it, and cannot be starved.
//
// Only a job's minimum counts for that. Its turn may come while the room is still lent to others, or held by
// pods that are going away; the room is then kept for it, and granted once those pods are gone.
#include "budgets.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Positions further back are rounded, or each admission would rewrite every job in the queue.
#define EXACT_POSITIONS 20

const char *job_queue(const struct job *job) {
    return text_or(job->status.controller.admission.queue, job->queue);
}

bool job_awaits_admission(const struct job *job) {
    const struct controller_state *controller = &job->status.controller;
    return admission_state(&controller->admission) == ADMISSION_WAITING && !controller->outcome &&
           !job->suspend && !job_is_finished(job) && !job->invalid && !job_is_refused(job) &&
           !job->meta.deletion_time && !job->awaits_code &&
           controller->sources.count >= job->source_jobs.count && job_knows_its_gpus(job);
}

bool job_follows_queue(const struct job *job) {
    const struct controller_state *controller = &job->status.controller;
    return job->has_ranks && controller->admission.is_granted && !controller->outcome &&
           !job_is_finished(job) && !job->meta.deletion_time;
}

static int compare_applicants(const void *first, const void *second) {
    const struct applicant *a = first;
    const struct applicant *b = second;
    if (!a->job || !b->job)
        return !a->job - !b->job;
    if (a->priority.value != b->priority.value)
        return a->priority.value > b->priority.value ? -1 : 1;
    if (a->job->meta.created != b->job->meta.created)
        return a->job->meta.created < b->job->meta.created ? -1 : 1;
    int by_name = strverscmp(a->job->meta.name, b->job->meta.name);
    return by_name ? by_name : strcmp(a->job->meta.uid, b->job->meta.uid);
}

static char *describe_limit(const struct budget *budget) {
    return text_format("%" PRId64 " %s%s", budget->limit->amount,
                       budget->limit->kind == LIMIT_JOBS   ? "running jobs"
                       : budget->limit->kind == LIMIT_GPUS ? "GPUs"
                                                           : "GPUs of type ",
                       text_or(budget->limit->gpu_type, ""));
}

static int64_t least_demand(const struct job *job, const struct budget *budget) {
    return demand(job, job->min_learners, budget);
}

static bool limits(const struct queue *queue, unsigned kind) {
    return LIST_ANY(budget, queue->budgets, budget->limit->kind == kind);
}

// Where only types are limited, a GPU of another type, or of none, has no budget to come from.
static char *describe_unlisted_type(const struct queue *queue, const struct job *job) {
    if (limits(queue, LIMIT_GPUS) || !limits(queue, LIMIT_GPUS_OF_TYPE))
        return NULL;
    FOR_EACH (group, job->groups) {
        autobuffer types = {0};
        bool is_listed = group_gpus(job, group, 1) == 0;
        FOR_EACH (budget, queue->budgets) {
            if (!is_listed && budget->limit->kind == LIMIT_GPUS_OF_TYPE) {
                is_listed = text_equal(budget->limit->gpu_type, group->gpu_type);
                buffer_printf(&types, "%s%s", types.length ? ", " : "", budget->limit->gpu_type);
            }
        }
        if (!is_listed)
            return text_format("The job can never start in queue %s, which has only GPUs of type %s. Suspend "
                               "it, set resources.gpuType, and resume it.",
                               queue->config->name, buffer_text(&types));
    }
    return NULL;
}

static char *describe_misfit(const struct queue *queue, const struct job *job) {
    if (job_uses_dra(job) && job->status.controller.devices.is_unbounded &&
        (limits(queue, LIMIT_GPUS) || limits(queue, LIMIT_GPUS_OF_TYPE)))
        return text_format("The job can never start in queue %s, which cannot count the GPUs of a claim with "
                           "allocationMode All. Give that claim a count.",
                           queue->config->name);
    FOR_EACH (budget, queue->budgets) {
        if (least_demand(job, budget) > budget->limit->amount) {
            autofree char *limit = describe_limit(budget);
            return text_format("The job can never start: it needs %" PRId64 ", and queue %s allows %s. %s",
                               least_demand(job, budget), queue->config->name, limit,
                               reason_named(REASON_EXCEEDS_QUEUE)->remedy);
        }
    }
    return describe_unlisted_type(queue, job);
}

// Such a job holds up no other. No reason: it has a place in the queue.
static struct queue_answer refuse(const struct queue *queue, const struct applicant *applicant) {
    const struct job *job = applicant->job;
    const struct queue_config *config = queue->config;
    if (!queue_is_open_to(config, job->meta.namespace))
        return (struct queue_answer){.reason = REASON_QUEUE_FORBIDDEN,
                                     .message = text_format("Queue %s is not for the namespace %s. %s",
                                                            config->name, job->meta.namespace,
                                                            reason_named(REASON_QUEUE_FORBIDDEN)->remedy)};
    if (applicant->priority.is_missing)
        return (struct queue_answer){
            .reason = REASON_PRIORITY_CLASS_MISSING,
            .message = text_format(
                "PriorityClass %s does not exist, so the job has no place in queue %s. Create it.",
                job->priority_class, config->name)};
    char *misfit = describe_misfit(queue, job);
    return (struct queue_answer){.reason = misfit ? REASON_EXCEEDS_QUEUE : NULL, .message = misfit};
}

static const struct budget *find_obstacle(const struct queue *queue, const struct job *job) {
    FOR_EACH (budget, queue->budgets) {
        int64_t asked = least_demand(job, budget);
        int64_t owed = GREATER(budget->owed, budget->owed_to_passers + budget->largest_waiting);
        if (asked > 0 && owed + asked > budget->limit->amount)
            return budget;
    }
    return NULL;
}

static char *describe_position(const struct queue *queue, const struct job *job,
                               const struct budget *obstacle) {
    size_t unit = queue->waiting <= EXACT_POSITIONS ? 1 : 10;
    while (unit > 1 && queue->waiting > unit * 10)
        unit *= 10;
    size_t last = (queue->waiting + unit - 1) / unit * unit;
    autofree char *position =
        unit == 1 ? text_format("%zu", last) : text_format("%zu to %zu", last - unit + 1, last);
    autofree char *limit = describe_limit(obstacle);
    return text_format("Place %s in queue %s, waiting for %" PRId64 " of its %s.", position,
                       queue->config->name, least_demand(job, obstacle), limit);
}

// Those from `rest` on that are admitted have passed the first job that waits.
static void start_waiting(struct queue *queue, const struct share *rest, const struct share *end) {
    FOR_EACH (budget, queue->budgets) {
        budget->largest_waiting = GREATER(budget->largest_waiting, least_demand(rest->job, budget));
        for (const struct share *other = rest; queue->waiting == 0 && other < end; other++)
            budget->owed_to_passers += demand(other->job, other->owed, budget);
    }
    queue->waiting++;
}

static struct queue_answer take_turn(struct queue *queue, struct share *share) {
    const struct job *job = share->job;
    set_owed(queue, share, job->min_learners);
    set_taken(queue, share, job->min_learners);
    bool is_free = !share->applicant->footprint;
    FOR_EACH (budget, queue->budgets) {
        budget->owed_to_passers += queue->waiting > 0 ? least_demand(job, budget) : 0;
        is_free &= least_demand(job, budget) == 0 || budget->taken <= budget->limit->amount;
    }
    if (is_free)
        return (struct queue_answer){.is_granted = true};
    return (struct queue_answer){
        .reason = REASON_WAITING_IN_QUEUE,
        .message =
            text_format("Next in queue %s, waiting for the pods that are making way.", queue->config->name)};
}

static struct queue_answer answer(struct queue *queue, struct share *share, const struct share *end) {
    const struct job *job = share->job;
    bool waits = job && job_awaits_admission(job);
    if (!waits || share->has > 0)
        return (struct queue_answer){.is_granted = waits};
    struct queue_answer refusal = refuse(queue, share->applicant);
    if (refusal.reason)
        return refusal;
    const struct budget *obstacle = find_obstacle(queue, job);
    if (!obstacle)
        return take_turn(queue, share);
    start_waiting(queue, share, end);
    return (struct queue_answer){.reason = REASON_WAITING_IN_QUEUE,
                                 .message = describe_position(queue, job, obstacle)};
}

// The grant in the status counts whole even if the spec now wants less, since another edit could use it.
static void enter(struct queue *queue, struct share *share) {
    const struct job *job = share->job;
    const struct queue_answer *last = share->applicant->answer;
    FOR_EACH (budget, queue->budgets)
        budget->taken += taken_by(share, 0, budget);
    const struct admission *admission = job ? &job->status.controller.admission : NULL;
    if (!admission || !(admission->is_granted || (last->is_granted && job_awaits_admission(job))))
        return;
    int64_t stored = admission->pods > 0 ? LESSER(admission->pods, POD_LIMIT) : job_most_pods(job);
    int64_t pods = GREATER(last->pods, admission->is_granted ? stored : job->min_learners);
    set_taken(queue, share, pods);
    set_owed(queue, share,
             job_follows_queue(job) || !admission->is_granted ? LESSER(pods, job->min_learners) : pods);
}

void admit(const struct queue_config *config, struct applicant *applicants, size_t count) {
    if (count == 0)
        return;
    struct queue queue = {config};
    FOR_EACH (limit, config->limits)
        *LIST_APPEND(queue.budgets) = (struct budget){limit};
    qsort(applicants, count, sizeof *applicants, compare_applicants);
    struct shares shares = {allocate(count * sizeof(struct share)), count};
    for (size_t i = 0; i < count; i++) {
        shares.items[i] = (struct share){&applicants[i], applicants[i].job};
        enter(&queue, &shares.items[i]);
    }
    FOR_EACH (share, shares)
        share->answer = answer(&queue, share, shares.items + count);
    lend_free_room(&queue, shares);
    FOR_EACH (share, shares) {
        struct queue_answer *old = share->applicant->answer, new = share->answer;
        share->applicant->has_changed = old->is_granted != new.is_granted || old->pods != new.pods ||
                                        !text_equal(old->message, new.message);
        free(old->message);
        *old = new;
    }
    free(shares.items);
    free(queue.budgets.items);
}
