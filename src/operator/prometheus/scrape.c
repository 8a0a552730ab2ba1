// Gauges are counted from the caches when they are asked for, so they cannot drift, and cost nothing
// meanwhile.
#include <ffdl/operator/prometheus/scrape.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <time.h>

#define JOBS_WITH_SERIES 500

struct census {
    const struct config *config;
    int64_t now;
    struct family jobs;
    struct family gpus;
    struct family queue_jobs;
    struct family progress;
    struct family steps;
    struct family metrics;
    size_t jobs_with_series;
    int64_t oldest[OPEN_PHASE_COUNT];
};

static void count_gpus(struct census *census, const struct job *job) {
    bool holds = job->status.controller.admission.is_granted;
    if (!holds && !text_equal(job->status.phase, PHASE_QUEUED))
        return;
    const char *state = holds ? "held" : "queued";
    const char *queue =
        job_queue(job) && config_queue(census->config, job_queue(job)) ? job_queue(job) : NULL;
    if (queue)
        FAMILY_ADD(&census->queue_jobs, 1, queue, state);
    FOR_EACH (group, job->groups)
        if (group->gpus > 0)
            FAMILY_ADD(&census->gpus, (double)group->gpus * (double)group->replicas, state, queue,
                       group->gpu_type);
}

static void count_training(struct census *census, const struct job *job) {
    const struct job_status *status = &job->status;
    if (status->total_steps > 0)
        FAMILY_ADD(&census->progress, LESSER(1, (double)status->step / (double)status->total_steps),
                   job->meta.namespace, job->meta.name);
    if (status->step > 0)
        FAMILY_ADD(&census->steps, (double)status->step, job->meta.namespace, job->meta.name);
    autojson *metrics = json_parse_text(status->metrics);
    if (!json_object_is_type(metrics, json_type_object))
        return;
    json_object_object_foreach (metrics, name, value) {
        const char *text = text_or(json_text_at(value, ""), "");
        char *end = NULL;
        double number = strtod(text, &end);
        if (end != text && !*end)
            FAMILY_ADD(&census->metrics, number, job->meta.namespace, job->meta.name, name);
    }
}

static void count_job(struct census *census, const struct job *job) {
    size_t phase = phase_index(job->status.phase);
    if (phase == PHASE_COUNT)
        return;
    FAMILY_ADD(&census->jobs, 1, phases[phase], job->status.reason);
    if (phase < OPEN_PHASE_COUNT && job->status.controller.phase_time)
        census->oldest[phase] =
            GREATER(census->oldest[phase], (census->now - job->status.controller.phase_time) / 1000);
    count_gpus(census, job);
    if (text_equal(job->status.phase, PHASE_RUNNING) && census->config->metrics_per_job &&
        census->jobs_with_series++ < JOBS_WITH_SERIES)
        count_training(census, job);
}

static void write_queues(struct census *census, struct buffer *text) {
    autofamily limits = {"ffdl_queue_limit",
                         "gauge",
                         "The limits of the chart's queues.",
                         {"queue", "resource", "type"},
                         SIZE_MAX};
    FOR_EACH (queue, census->config->queues) {
        FAMILY_ADD(&census->queue_jobs, 0, queue->name, "held");
        FAMILY_ADD(&census->queue_jobs, 0, queue->name, "queued");
        FOR_EACH (limit, queue->limits)
            FAMILY_ADD(&limits, (double)limit->amount, queue->name,
                       limit->kind == LIMIT_JOBS ? "jobs" : "gpus", limit->gpu_type);
    }
    family_write(&limits, text);
}

static void write_jobs(const struct process_state *state, struct buffer *text) {
    struct census census = {
        .config = state->config,
        .now = time_now(),
        .jobs = {"ffdl_jobs", "gauge", "TrainingJobs.", {"phase", "reason"}},
        .gpus = {"ffdl_gpus",
                 "gauge",
                 "GPUs of the jobs that are admitted (held) or in the phase Queued.",
                 {"state", "queue", "type"}},
        .queue_jobs =
            {"ffdl_queue_jobs", "gauge", "Jobs in the chart's queues.", {"queue", "state"}, SIZE_MAX},
        .progress = {"ffdl_training_progress_ratio",
                     "gauge",
                     "How far a running job is.",
                     {"job_namespace", "training_job"},
                     SIZE_MAX},
        .steps = {"ffdl_training_step",
                  "gauge",
                  "The latest step of a running job.",
                  {"job_namespace", "training_job"},
                  SIZE_MAX},
        .metrics = {"ffdl_training_metric",
                    "gauge",
                    "The latest metrics of a running job.",
                    {"job_namespace", "training_job", "metric"},
                    (size_t)JOBS_WITH_SERIES * REPORTED_METRICS_LIMIT},
    };
    for (size_t i = 0; i < PHASE_COUNT; i++)
        FAMILY_ADD(&census.jobs, 0, phases[i]);
    FAMILY_ADD(&census.gpus, 0, "held");
    FAMILY_ADD(&census.gpus, 0, "queued");
    write_queues(&census, text);
    FOR_EACH (job, state->jobs)
        count_job(&census, *job);
    struct family oldest = {
        "ffdl_oldest_job_seconds", "gauge", "The longest that any job has been in its phase.", {"phase"}};
    for (size_t i = 0; i < OPEN_PHASE_COUNT; i++)
        FAMILY_ADD(&oldest, (double)census.oldest[i], phases[i]);
    struct family *families[] = {&census.jobs,     &oldest,       &census.gpus,   &census.queue_jobs,
                                 &census.progress, &census.steps, &census.metrics};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        family_write(families[i], text);
        family_clear(families[i]);
    }
}

static void write_requests(const struct process_state *state, struct buffer *text) {
    autofamily requests = {"ffdl_api_requests_total",
                           "counter",
                           "Requests to the API server. Code 0: no answer.",
                           {"verb", "code"}};
    FOR_EACH (each, *state->requests) {
        autofree char *code = text_format("%d", each->status);
        FAMILY_ADD(&requests, (double)each->count, each->verb, code);
    }
    family_write(&requests, text);
    write_single(text, "ffdl_sync_calls_total", "counter", "Calls to helpers.",
                 (double)state->totals->sync_calls);
}

static void write_process(const struct totals *totals, struct buffer *text) {
    struct timespec cpu = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    size_t resident = 0;
    uv_resident_set_memory(&resident);
    write_single(text, "process_cpu_seconds_total", "counter", "CPU time used.",
                 (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    write_single(text, "process_resident_memory_bytes", "gauge", "Resident memory.", (double)resident);
    write_single(text, "process_start_time_seconds", "gauge", "When the process started.",
                 (double)totals->start_time / 1000);
}

void scrape(const struct process_state *state, struct buffer *text) {
    autofamily build = {"ffdl_build_info", "gauge", "The operator's version.", {"version"}};
    FAMILY_ADD(&build, 1, FFDL_VERSION);
    family_write(&build, text);
    write_single(text, "ffdl_leader", "gauge", "Whether this replica leads.", state->leads);
    write_single(text, "ffdl_ready", "gauge", "Whether /readyz says ok.", state->is_ready);
    write_single(text, "ffdl_work_queue_depth", "gauge", "Jobs that wait to be planned.",
                 (double)state->work_queue_depth);
    if (state->has_controller)
        write_jobs(state, text);
    totals_write(state->totals, text);
    write_requests(state, text);
    write_process(state->totals, text);
}
