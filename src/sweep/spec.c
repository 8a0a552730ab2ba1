// Reads a TrainingSweep, and finds the faults that its schema cannot see.
#include "planner.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>

#define GRID_LIMIT ((int64_t)1 << 40)
#define RUNG_LIMIT 16
#define STEP_LIMIT ((int64_t)1 << 50) // of a job's milestones

static bool read_parameters(struct sweep *sweep, json_object *spec, struct error *error) {
    size_t width = 1;
    JSON_FOR_EACH (json, json_member(spec, "parameters")) {
        struct parameter *parameter = LIST_APPEND(sweep->parameters);
        if (!parameter_read(parameter, json, error))
            return error_wrap(error, "spec.parameters[%zu]", json_index);
        width += parameter_widest_entry(parameter);
        if (width > TRIAL_PARAMETERS_LIMIT)
            return error_set(
                error,
                "with spec.parameters[%zu], one trial's names and values could take over %zu bytes; "
                "keep long values in files under `code`, and list those files' names",
                json_index, TRIAL_PARAMETERS_LIMIT);
    }
    return true;
}

static bool count_trials(struct sweep *sweep, json_object *spec, struct error *error) {
    int64_t most = json_integer_at(spec, "maxTrials");
    if (!text_equal(json_text_at(spec, "search"), "Random")) {
        sweep->grid_size = 1;
        FOR_EACH (parameter, sweep->parameters) {
            sweep->grid_size *= (int64_t)parameter->values.count;
            if (sweep->grid_size == 0)
                return error_set(error, "the range of %s has no count; set one, or set spec.search to Random",
                                 parameter->name);
            if (sweep->grid_size > GRID_LIMIT)
                return error_set(error, "the grid has over 2^40 combinations; set spec.search to Random");
        }
        most = most > 0 ? LESSER(most, sweep->grid_size) : sweep->grid_size;
    }
    if (most < 1 || most > TRIAL_LIMIT)
        return error_set(error, "it would have %" PRId64 " trials; set spec.maxTrials to between 1 and %d",
                         most, TRIAL_LIMIT);
    sweep->trial_count = most;
    return true;
}

static void read_rungs(struct sweep *sweep, json_object *stopping) {
    sweep->reduction_factor = LESSER(GREATER(json_integer_at(stopping, "reductionFactor"), 2), 100);
    int64_t step = json_integer_at(stopping, "firstStep");
    int64_t count = LESSER(json_integer_at(stopping, "rungs"), RUNG_LIMIT);
    for (int64_t i = 0; i < count && step > 0 && step <= STEP_LIMIT; i++, step *= sweep->reduction_factor)
        *LIST_APPEND(sweep->rung_steps) = step;
}

// All else in the template is left to the job's schema.
static bool check_template(const struct sweep *sweep, json_object *job_spec, struct error *error) {
    if (json_flag_at(job_spec, "suspend"))
        return error_set(error,
                         "spec.template.spec.suspend is set; set the sweep's own spec.suspend instead");
    if (json_member(job_spec, "ttlSecondsAfterFinished"))
        return error_set(error,
                         "spec.template.spec.ttlSecondsAfterFinished could delete a trial before its result "
                         "is read; set the sweep's own spec.ttlSecondsAfterFinished instead");
    if (json_at(job_spec, "metrics.milestones"))
        return error_set(error, "spec.template.spec.metrics.milestones is set by the sweep; remove it");
    FOR_EACH (parameter, sweep->parameters)
        if (json_find(json_member(job_spec, "env"), "name", parameter->name))
            return error_set(error,
                             "spec.template.spec.env has %s, which would hide the parameter; remove it",
                             parameter->name);
    return true;
}

void sweep_read(struct sweep *sweep, json_object *object) {
    json_object *spec = json_member(object, "spec");
    json_object *ttl = json_member(spec, "ttlSecondsAfterFinished");
    *sweep = (struct sweep){
        .generation = json_integer_at(object, "metadata.generation"),
        .template = text_copy(json_render(json_member(spec, "template"))),
        .seed = json_integer_at(spec, "seed"),
        .metric = text_copy(text_or(json_text_at(spec, "objective.metric"), "")),
        .maximizes = text_equal(json_text_at(spec, "objective.direction"), "Maximize"),
        .parallel_trials = GREATER(json_integer_at(spec, "parallelTrials"), 1),
        .max_failed_trials = json_integer_at(spec, "maxFailedTrials"),
        .ttl_seconds = ttl ? LESSER(json_integer_at(ttl, ""), INT32_MAX) : -1,
        .suspend = json_flag_at(spec, "suspend"),
    };
    record_read(&object_meta_type, &sweep->meta, json_member(object, "metadata"));
    record_read(&sweep_status_type, &sweep->status, json_member(object, "status"));
    read_rungs(sweep, json_member(spec, "earlyStopping"));

    struct error error;
    if (!read_parameters(sweep, spec, &error) || !count_trials(sweep, spec, &error))
        sweep->invalid = (struct failure){text_copy(REASON_INVALID_SWEEP), text_copy(error.message)};
    else if (!check_template(sweep, json_at(spec, "template.spec"), &error))
        sweep->invalid = (struct failure){text_copy(REASON_INVALID_TEMPLATE), text_copy(error.message)};
}

static bool check_labels(json_object *labels, struct error *error) {
    static const char *const taken[] = {LABEL_SWEEP_UID, LABEL_SWEEP_NAME, LABEL_SWEEP_PAUSED, LABEL_TRIAL};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (json_member(labels, taken[i]))
            return error_set(error, "remove spec.template.metadata.labels.%s: the sweep sets it", taken[i]);
    return true;
}

// With the parameters among its variables, since a pod template could hide one.
static bool check_trial(const struct sweep *sweep, const struct config *config, struct error *error) {
    autojson *names = json_object_new_object();
    FOR_EACH (parameter, sweep->parameters)
        json_set_member(names, text_or(parameter->name, ""), json_text("a parameter"));
    autofree char *parameters = text_copy(json_render(names));
    autojson *object = manifest_trial(sweep, &(struct trial){.parameters = parameters});
    CLEANUP(job_clear) struct job job = {0};
    job_read(&job, config, object);
    return !job.is_ignored_own || error_set(error, "in each trial, %s", job.ignored);
}

void sweep_check_effects(struct sweep *sweep, const struct config *config) {
    if (sweep->invalid.reason || sweep->status.phase)
        return;
    autojson *template = json_parse_text(sweep->template);
    struct error error;
    if (!check_labels(json_at(template, "metadata.labels"), &error) || !check_trial(sweep, config, &error))
        sweep->invalid = (struct failure){text_copy(REASON_INVALID_TEMPLATE), text_copy(error.message)};
}

void sweep_clear(struct sweep *sweep) {
    record_clear(&object_meta_type, &sweep->meta);
    record_clear(&sweep_status_type, &sweep->status);
    record_clear(&failure_type, &sweep->invalid);
    FOR_EACH (parameter, sweep->parameters) {
        free(parameter->name);
        texts_free(&parameter->values);
    }
    free(sweep->parameters.items);
    free(sweep->rung_steps.items);
    free(sweep->template);
    free(sweep->metric);
    *sweep = (struct sweep){0};
}
