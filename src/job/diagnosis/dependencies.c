// What a job depends on: other jobs, and the upload of its code.
#include "rules.h"

// One plan looks at no more jobs than this. A longer cycle is shown as an ordinary wait.
#define CYCLE_SEARCH_LIMIT 256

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
            status_has_source(&from->status, *name) ? NULL : search->find(search->context, *name);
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

struct finding diagnose_dependency(const struct view *view, const char *job) {
    const struct job *other = find_source_job(view->observed, job);
    if (job_source_is_gone(view->job, job, other))
        return job_past_source(view->job, job)->results_source
                   ? NOTHING_FOUND
                   : (struct finding){FOUND_JOB_GONE, .name = job};
    if (!other || !job_is_finished(other))
        return (struct finding){other ? FOUND_JOB_UNFINISHED : FOUND_JOB_MISSING, .name = job};
    if (text_equal(other->status.phase, PHASE_FAILED) && texts_contain(&view->job->must_complete, job))
        return (struct finding){FOUND_JOB_FAILED, .name = job, .evidence = other->status.reason};
    bool lacks_results = texts_contain(&view->job->read_jobs, job) && !other->results_source;
    return lacks_results ? (struct finding){FOUND_JOB_WITHOUT_RESULTS, .name = job} : NOTHING_FOUND;
}

struct finding diagnose_dependencies(const struct view *view) {
    struct finding first = NOTHING_FOUND;
    FOR_EACH (name, view->job->source_jobs)
        if (!status_has_source(view->status, *name))
            first = weightier(first, diagnose_dependency(view, *name));
    const char *cycle = view->observed->cycle;
    return cycle ? weightier((struct finding){FOUND_CYCLE, .evidence = cycle}, first) : first;
}

struct finding diagnose_code(const struct view *view) {
    if (!view->job->awaits_code)
        return NOTHING_FOUND;
    if (!job_has_code_on_claim(view->job))
        return (struct finding){FOUND_CODE_AWAITED};
    if (!view->config->results_claim.is_enabled)
        return (struct finding){FOUND_CODE_WITHOUT_STORE};
    struct finding wait = diagnose_claim_wait(view, NULL);
    return wait.kind ? wait : (struct finding){FOUND_CODE_AWAITED};
}
