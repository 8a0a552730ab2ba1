// Waits for the jobs that a job depends on, and pins their results.
#include "../plan.h"

#include <stdlib.h>

// One plan looks at no more jobs than this. A longer cycle is shown as an ordinary wait.
#define CYCLE_SEARCH_LIMIT 256

static bool is_pinned(const struct controller_state *controller, const char *name) {
    FOR_EACH (source, controller->sources)
        if (text_equal(source->job, name))
            return true;
    return false;
}

struct search {
    const struct job *start;
    job_finder *find;
    const void *context;
    const struct job *seen[CYCLE_SEARCH_LIMIT];
    size_t seen_count;
};

static bool is_new_to(struct search *search, const struct job *job) {
    for (size_t i = 0; i < search->seen_count; i++)
        if (search->seen[i] == job)
            return false;
    if (search->seen_count == CYCLE_SEARCH_LIMIT)
        return false;
    search->seen[search->seen_count++] = job;
    return true;
}

static char *path_to_start(struct search *search, const struct job *from) {
    FOR_EACH (name, from->source_jobs) {
        const struct job *next =
            is_pinned(&from->status.controller, *name) ? NULL : search->find(search->context, *name);
        if (next == search->start)
            return text_format("%s -> %s", from->meta.name, *name);
        if (!next || job_is_finished(next) || !is_new_to(search, next))
            continue;
        autofree char *rest = path_to_start(search, next);
        if (rest)
            return text_format("%s -> %s", from->meta.name, rest);
    }
    return NULL;
}

char *find_cycle(const struct job *job, job_finder *find, const void *context) {
    if (job->status.controller.sources.count >= job->source_jobs.count || job_is_finished(job))
        return NULL;
    return path_to_start(&(struct search){job, find, context}, job);
}

static const struct job *find_job(const struct observed *observed, const char *name) {
    FOR_EACH (job, observed->source_jobs)
        if (text_equal((*job)->meta.name, name))
            return *job;
    return NULL;
}

static struct cause await_job(struct planner *planner, const char *name) {
    const struct job *other = find_job(planner->observed, name);
    if (!other)
        return cause_of(CAUSE_PASSING, REASON_WAITING_FOR_JOB,
                        "TrainingJob %s does not exist in this namespace. Apply it, and this job goes on.",
                        name);
    if (!job_is_finished(other))
        return cause_of(CAUSE_PASSING, REASON_WAITING_FOR_JOB, "Waiting for TrainingJob %s to end.", name);
    if (text_equal(other->status.phase, PHASE_FAILED) && texts_contain(&planner->job->must_complete, name))
        return cause_of(CAUSE_FATAL, REASON_DEPENDENCY_FAILED,
                        "TrainingJob %s failed (%s), and this job needs it to complete. Mend that one, then "
                        "apply both again.",
                        name, text_or(other->status.reason, ""));
    bool is_read = texts_contain(&planner->job->read_jobs, name);
    if (is_read && !other->results_source)
        return cause_of(
            CAUSE_FATAL, REASON_INVALID_SPEC,
            "TrainingJob %s has no spec.results, so it left nothing to read. Name another source.", name);
    *LIST_APPEND(planner->controller->sources) =
        (struct pinned_source){text_copy(name), is_read ? text_copy(other->results_source) : NULL};
    return NO_CAUSE;
}

struct cause await_dependencies(struct planner *planner) {
    struct cause first = NO_CAUSE;
    FOR_EACH (name, planner->job->source_jobs) {
        struct cause cause = is_pinned(planner->controller, *name) ? NO_CAUSE : await_job(planner, *name);
        if (cause.reason && (!first.reason || cause.weight > first.weight))
            first = cause;
    }
    if (first.weight == CAUSE_FATAL || !planner->observed->cycle)
        return first;
    return cause_of(CAUSE_PASSING, REASON_DEPENDENCY_CYCLE,
                    "These jobs wait for each other, so none can start: %.800s. Delete one, and apply it "
                    "again without that `after` or `job` source.",
                    planner->observed->cycle);
}
