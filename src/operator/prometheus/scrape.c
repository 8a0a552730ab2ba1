// Gauges are counted from the caches when they are asked for, so they cannot drift, and cost nothing
// meanwhile.
#include <ffdl/operator/prometheus/scrape.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define JOBS_WITH_SERIES 500
#define METRIC_SERIES_LIMIT ((size_t)JOBS_WITH_SERIES * REPORTED_METRICS_LIMIT)

enum {
    QUEUE_LIMITS,
    JOBS,
    OLDEST,
    GPUS,
    QUEUE_JOBS,
    JOB_SECONDS,
    PROGRESS,
    GOODPUT,
    STEPS,
    METRICS,
    GAUGE_COUNT
};

static const struct family empty_gauges[GAUGE_COUNT] = {
    [QUEUE_LIMITS] = {"ffdl_queue_limit",
                      "The limits of the chart's queues.",
                      {"queue", "resource", "type"},
                      SIZE_MAX},
    [JOBS] = {"ffdl_jobs", "TrainingJobs.", {"phase", "reason"}},
    [OLDEST] = {"ffdl_oldest_job_seconds", "The longest that any job has been in its phase.", {"phase"}},
    [GPUS] = {"ffdl_gpus",
              "GPUs that pods hold (held), or that jobs wait for (queued), as in status.gpus.",
              {"state", "queue", "type"}},
    [QUEUE_JOBS] = {"ffdl_queue_jobs", "Jobs in the chart's queues.", {"queue", "state"}, SIZE_MAX},
    [JOB_SECONDS] = {"ffdl_job_seconds", "Where the time of the jobs that have not ended went.", {"state"}},
    [GOODPUT] = {"ffdl_training_goodput_ratio",
                 "The share of a running job's time on nodes that went into steps that are kept.",
                 {"job_namespace", "training_job"},
                 SIZE_MAX},
    [PROGRESS] = {"ffdl_training_progress_ratio",
                  "How far a running job is.",
                  {"job_namespace", "training_job"},
                  SIZE_MAX},
    [STEPS] = {"ffdl_training_step",
               "The latest step of a running job.",
               {"job_namespace", "training_job"},
               SIZE_MAX},
    [METRICS] = {"ffdl_training_metric",
                 "The latest metrics of a running job.",
                 {"job_namespace", "training_job", "metric"},
                 METRIC_SERIES_LIMIT},
};

struct census {
    const struct config *config;
    int64_t now;
    struct family gauges[GAUGE_COUNT];
    size_t jobs_with_series;
    int64_t oldest[OPEN_PHASE_COUNT];
    double seconds[USE_COUNT];
};

static void count_gpus(struct census *census, const struct job *job) {
    bool holds = job->status.controller.admission.is_granted;
    const char *queue =
        job_queue(job) && config_queue(census->config, job_queue(job)) ? job_queue(job) : NULL;
    if (queue && (holds || text_equal(job->status.phase, PHASE_QUEUED)))
        FAMILY_ADD(&census->gauges[QUEUE_JOBS], 1, queue, holds ? "held" : "queued");
    FOR_EACH (type, job->status.gpus.types) {
        if (type->held > 0)
            FAMILY_ADD(&census->gauges[GPUS], (double)type->held, "held", queue, type->name);
        if (type->queued > 0)
            FAMILY_ADD(&census->gauges[GPUS], (double)type->queued, "queued", queue, type->name);
    }
}

static void count_training(struct census *census, const struct job *job) {
    const struct job_status *status = &job->status;
    if (status->total_steps > 0)
        FAMILY_ADD(&census->gauges[PROGRESS], LESSER(1, (double)status->step / (double)status->total_steps),
                   job->meta.namespace, job->meta.name);
    else if (status->percent > 0)
        FAMILY_ADD(&census->gauges[PROGRESS], (double)status->percent / 100, job->meta.namespace,
                   job->meta.name);
    if (status->goodput.update_time)
        FAMILY_ADD(&census->gauges[GOODPUT], (double)status->goodput.percent / 100, job->meta.namespace,
                   job->meta.name);
    if (status->step > 0)
        FAMILY_ADD(&census->gauges[STEPS], (double)status->step, job->meta.namespace, job->meta.name);
    autojson *metrics = json_parse_text(status->metrics);
    if (!json_object_is_type(metrics, json_type_object))
        return;
    json_object_object_foreach (metrics, name, value) {
        const char *text = text_or(json_text_at(value, ""), "");
        char *end = NULL;
        double number = strtod(text, &end);
        if (end != text && !*end)
            FAMILY_ADD(&census->gauges[METRICS], number, job->meta.namespace, job->meta.name, name);
    }
}

static void count_job(struct census *census, const struct job *job) {
    size_t phase = phase_index(job->status.phase);
    if (phase == PHASE_COUNT)
        return;
    FAMILY_ADD(&census->gauges[JOBS], 1, phases[phase], job->status.reason);
    if (phase < OPEN_PHASE_COUNT && job->status.controller.phase_time)
        census->oldest[phase] =
            GREATER(census->oldest[phase], (census->now - job->status.controller.phase_time) / 1000);
    for (size_t use = 0; phase < OPEN_PHASE_COUNT && use < USE_COUNT; use++)
        census->seconds[use] += (double)job->status.goodput.seconds[use];
    count_gpus(census, job);
    if (text_equal(job->status.phase, PHASE_RUNNING) && census->config->metrics_per_job &&
        census->jobs_with_series++ < JOBS_WITH_SERIES)
        count_training(census, job);
}

static void count_queues(struct census *census) {
    FOR_EACH (queue, census->config->queues) {
        FAMILY_ADD(&census->gauges[QUEUE_JOBS], 0, queue->name, "held");
        FAMILY_ADD(&census->gauges[QUEUE_JOBS], 0, queue->name, "queued");
        FOR_EACH (limit, queue->limits)
            FAMILY_ADD(&census->gauges[QUEUE_LIMITS], (double)limit->amount, queue->name,
                       limit->kind == LIMIT_JOBS ? "jobs" : "gpus", limit->gpu_type);
    }
}

static void write_jobs(const struct process_state *state, struct buffer *text) {
    struct census census = {state->config, time_now()};
    memcpy(census.gauges, empty_gauges, sizeof empty_gauges);
    for (size_t i = 0; i < PHASE_COUNT; i++)
        FAMILY_ADD(&census.gauges[JOBS], 0, phases[i]);
    FAMILY_ADD(&census.gauges[GPUS], 0, "held");
    FAMILY_ADD(&census.gauges[GPUS], 0, "queued");
    count_queues(&census);
    FOR_EACH (job, state->jobs)
        count_job(&census, *job);
    for (size_t i = 0; i < OPEN_PHASE_COUNT; i++)
        FAMILY_ADD(&census.gauges[OLDEST], (double)census.oldest[i], phases[i]);
    for (size_t use = 0; use < USE_COUNT; use++)
        FAMILY_ADD(&census.gauges[JOB_SECONDS], census.seconds[use], time_uses[use]);
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        family_write(&census.gauges[i], text);
        family_clear(&census.gauges[i]);
    }
}

static void write_nodes(const struct node_history *history, struct buffer *text) {
    autofamily nodes = {
        "ffdl_bad_node", "Nodes that jobs keep off, or prefer not to use.", {"node", "state"}};
    FAMILY_ADD(&nodes, 0, NULL, "unhealthy"); // so that none is told from no answer
    FOR_EACH (suspect, history->suspects)
        if (!suspect->namespace)
            FAMILY_ADD(&nodes, 1, suspect->node, "suspected");
    FOR_EACH (suspect, history->suspects)
        if (suspect->namespace)
            FAMILY_ADD(&nodes, 1, suspect->node, "suspected_in_namespace");
    FOR_EACH (signal, history->signals)
        FAMILY_ADD(&nodes, 1, signal->node, signal->is_leaving ? "leaving" : "unhealthy");
    family_write(&nodes, text);
}

static void write_requests(const struct process_state *state, struct buffer *text) {
    autofamily requests = {
        "ffdl_api_requests_total", "Requests to the API server. Code 0: no answer.", {"verb", "code"}};
    FOR_EACH (each, *state->requests) {
        autofree char *code = text_format("%d", each->status);
        FAMILY_ADD(&requests, (double)each->count, each->verb, code);
    }
    family_write(&requests, text);
    write_single(text, "ffdl_sync_calls_total", "Calls to helpers.", (double)state->totals->sync_calls);
}

static void write_process(const struct totals *totals, struct buffer *text) {
    struct timespec cpu = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    size_t resident = 0;
    uv_resident_set_memory(&resident);
    write_single(text, "process_cpu_seconds_total", "CPU time used.",
                 (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    write_single(text, "process_resident_memory_bytes", "Resident memory.", (double)resident);
    write_single(text, "process_start_time_seconds", "When the process started.",
                 (double)totals->start_time / 1000);
}

void scrape(const struct process_state *state, struct buffer *text) {
    autofamily build = {"ffdl_build_info", "The operator's version.", {"version"}};
    FAMILY_ADD(&build, 1, FFDL_VERSION);
    family_write(&build, text);
    write_single(text, "ffdl_leader", "Whether this replica leads.", state->leads);
    write_single(text, "ffdl_ready", "Whether /readyz says ok.", state->is_ready);
    write_single(text, "ffdl_work_queue_depth", "Jobs that wait to be planned.",
                 (double)state->work_queue_depth);
    if (state->has_controller) {
        write_jobs(state, text);
        write_nodes(state->node_history, text);
    }
    totals_write(state->totals, text);
    write_requests(state, text);
    write_process(state->totals, text);
}
