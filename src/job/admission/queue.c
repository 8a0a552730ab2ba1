// Orders a queue by priority and then age, and grants what fits.
//
// A job may pass one that waits only if that one could still start with all who have passed it running.
// So it waits for no job that came after it, and cannot be starved.
#include <ffdl/job/admission.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Positions further back are rounded, or each admission would rewrite every job in the queue.
#define EXACT_POSITIONS 20

// One of a queue's limits.
struct budget {
    const struct queue_limit *limit;
    int64_t used;
    int64_t used_by_passers; // those behind the first job that waits
    int64_t largest_waiting;
};

struct queue {
    const char *name;
    LIST_OF(struct budget) budgets;
    bool limits_only_types; // so a GPU of another type, or of none, has no budget to come from
    size_t waiting;
};

static void read_limits(struct queue *queue, const struct queue_config *config) {
    bool limits_all_gpus = false;
    FOR_EACH (limit, config->limits) {
        *LIST_APPEND(queue->budgets) = (struct budget){limit};
        limits_all_gpus = limits_all_gpus || limit->kind == LIMIT_GPUS;
        queue->limits_only_types = limit->kind == LIMIT_GPUS_OF_TYPE && !limits_all_gpus;
    }
}

static int64_t demand(const struct job *job, const struct budget *budget) {
    int64_t gpus = 0;
    FOR_EACH (group, job->groups)
        if (budget->limit->kind == LIMIT_GPUS || text_equal(group->gpu_type, budget->limit->gpu_type))
            gpus += group_gpus(job, group, group->replicas);
    return budget->limit->kind == LIMIT_JOBS ? 1 : gpus;
}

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

static bool is_admitted(const struct applicant *applicant) {
    return applicant->job->status.controller.admission.is_granted ||
           (applicant->answer->is_granted && job_awaits_admission(applicant->job));
}

static int compare_applicants(const void *first, const void *second) {
    const struct applicant *a = first;
    const struct applicant *b = second;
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

static char *describe_unlisted_type(const struct queue *queue, const struct job *job) {
    FOR_EACH (group, job->groups) {
        autobuffer types = {0};
        bool is_listed = group_gpus(job, group, 1) == 0 || !queue->limits_only_types;
        FOR_EACH (budget, queue->budgets) {
            if (!is_listed && budget->limit->kind == LIMIT_GPUS_OF_TYPE) {
                is_listed = text_equal(budget->limit->gpu_type, group->gpu_type);
                buffer_printf(&types, "%s%s", types.length ? ", " : "", budget->limit->gpu_type);
            }
        }
        if (!is_listed)
            return text_format("The job can never start in queue %s, which has only GPUs of type %s. Suspend "
                               "it, set resources.gpuType, and resume it.",
                               queue->name, buffer_text(&types));
    }
    return NULL;
}

static char *describe_misfit(const struct queue *queue, const struct job *job) {
    if (job_uses_dra(job) && job->status.controller.devices.is_unbounded &&
        LIST_ANY(budget, queue->budgets, budget->limit->kind != LIMIT_JOBS))
        return text_format("The job can never start in queue %s, which cannot count the GPUs of a claim with "
                           "allocationMode All. Give that claim a count.",
                           queue->name);
    FOR_EACH (budget, queue->budgets) {
        if (demand(job, budget) > budget->limit->amount) {
            autofree char *limit = describe_limit(budget);
            return text_format("The job can never start: it needs %" PRId64 ", and queue %s allows %s. %s",
                               demand(job, budget), queue->name, limit,
                               reason_named(REASON_EXCEEDS_QUEUE)->remedy);
        }
    }
    return describe_unlisted_type(queue, job);
}

static const struct budget *find_obstacle(const struct queue *queue, const struct job *job) {
    FOR_EACH (budget, queue->budgets) {
        int64_t asked = demand(job, budget);
        int64_t taken = GREATER(budget->used, budget->used_by_passers + budget->largest_waiting);
        if (asked > 0 && taken + asked > budget->limit->amount)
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
    return text_format("Place %s in queue %s, waiting for %" PRId64 " of its %s.", position, queue->name,
                       demand(job, obstacle), limit);
}

// Those from `rest` on that are admitted have passed the first job that waits.
static void start_waiting(struct queue *queue, const struct applicant *rest, const struct applicant *end) {
    FOR_EACH (budget, queue->budgets) {
        budget->largest_waiting = GREATER(budget->largest_waiting, demand(rest->job, budget));
        for (const struct applicant *other = rest; queue->waiting == 0 && other < end; other++)
            budget->used_by_passers += is_admitted(other) ? demand(other->job, budget) : 0;
    }
    queue->waiting++;
}

static void take_room(struct queue *queue, const struct job *job) {
    FOR_EACH (budget, queue->budgets) {
        budget->used += demand(job, budget);
        budget->used_by_passers += queue->waiting > 0 ? demand(job, budget) : 0;
    }
}

static struct queue_answer answer(struct queue *queue, const struct applicant *applicant,
                                  const struct applicant *end) {
    const struct job *job = applicant->job;
    if (!job_awaits_admission(job) || applicant->answer->is_granted)
        return (struct queue_answer){.is_granted = job_awaits_admission(job)};
    if (applicant->priority.is_missing)
        return (struct queue_answer){
            .reason = REASON_PRIORITY_CLASS_MISSING,
            .message = text_format(
                "PriorityClass %s does not exist, so the job has no place in queue %s. Create it.",
                job->priority_class, queue->name)};
    char *misfit = describe_misfit(queue, job);
    if (misfit)
        return (struct queue_answer){.reason = REASON_EXCEEDS_QUEUE, .message = misfit};
    const struct budget *obstacle = find_obstacle(queue, job);
    if (!obstacle) {
        take_room(queue, job);
        return (struct queue_answer){.is_granted = true};
    }
    start_waiting(queue, applicant, end);
    return (struct queue_answer){.reason = REASON_WAITING_IN_QUEUE,
                                 .message = describe_position(queue, job, obstacle)};
}

void admit(const struct queue_config *config, struct applicant *applicants, size_t count) {
    if (count == 0)
        return;
    struct queue queue = {.name = config->name};
    read_limits(&queue, config);
    qsort(applicants, count, sizeof *applicants, compare_applicants);
    struct applicant *end = applicants + count;
    for (struct applicant *applicant = applicants; applicant < end; applicant++)
        if (is_admitted(applicant))
            take_room(&queue, applicant->job);
    for (struct applicant *applicant = applicants; applicant < end; applicant++) {
        struct queue_answer *old = applicant->answer;
        struct queue_answer new = answer(&queue, applicant, end);
        applicant->has_changed = old->is_granted != new.is_granted || !text_equal(old->message, new.message);
        free(old->message);
        *old = new;
    }
    free(queue.budgets.items);
}
