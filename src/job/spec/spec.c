// Reads a TrainingJob into what a plan needs.
#include "private.h"

#include <stdlib.h>

#define DEFAULT_GRACE_SECONDS 30

static int64_t integer_or(json_object *json, const char *key, int64_t fallback) {
    return json_member(json, key) ? json_integer_at(json, key) : fallback;
}

PRINTF_LIKE(2) static void note_invalid(struct job *job, const char *format, ...) {
    va_list values;
    va_start(values, format);
    job->invalid = job->invalid ? job->invalid : text_vformat(format, values);
    va_end(values);
}

static double requested(json_object *role_spec, const char *resource) {
    json_object *requests = json_at(learner_in(json_member(role_spec, "podTemplate")), "resources.requests");
    json_object *quantity = json_member(requests, resource);
    return quantity_value(quantity ? quantity : json_member(json_member(role_spec, "resources"), resource));
}

// What the whole job takes from the learners' framework and templates.
static void read_learners(struct job *job, json_object *own) {
    job->priority_class = text_copy(text_or(json_text_at(own, "podTemplate.spec.priorityClassName"),
                                            json_text_at(own, "priorityClassName")));
    job->scheduler_name = text_copy(text_or(json_text_at(own, "podTemplate.spec.schedulerName"), NULL));
    bool is_mpi = text_equal(json_text_at(own, "launcher"), "MPI");
    job->has_mpi_leader = is_mpi && (json_integer_at(own, "learners") > 1 || job->is_elastic);
    job->leader_completes = is_mpi || text_equal(json_text_at(own, "completeOn"), "Leader");
}

static struct group *add_group(struct job *job, const struct config *config, json_object *spec,
                               const char *role) {
    autojson *own = spec_for_role(config, spec, role);
    struct error error;
    if (!role_check(config, own, role, &error))
        note_invalid(job, "%s", error.message);
    if (job->groups.count == 0)
        read_learners(job, own);
    struct group *group = LIST_APPEND(job->groups);
    *group = (struct group){
        .role = text_copy(role),
        .name = name_child(&job->meta, text_equal(role, ROLE_LEARNER) ? NULL : role),
        .has_host_network = json_flag_at(own, "podTemplate.spec.hostNetwork"),
        .has_node_name = !text_is_empty(json_text_at(own, "podTemplate.spec.nodeName")),
        .cpu = requested(own, "cpu"),
        .memory = requested(own, "memory"),
    };
    read_gpus(job, group, config, own);
    return group;
}

// The schema has the same limit. This one keeps a job that was stored without it from exhausting the
// operator.
static void limit_pods(struct job *job) {
    int64_t room = POD_LIMIT - job->spares;
    FOR_EACH (group, job->groups) {
        if (group->replicas < 1 || group->replicas > room) {
            note_invalid(job,
                         "spec.learners and each role's replicas must be at least 1, and with spares at most "
                         "%d in all",
                         POD_LIMIT);
            group->replicas = 1;
        }
        room -= group->replicas;
    }
}

// The schema refuses the same.
static void read_sizes(struct job *job, json_object *spec) {
    struct group *learners = job->groups.items;
    int64_t multiple = GREATER(LESSER(integer_or(spec, "learnersMultipleOf", 1), POD_LIMIT), 1);
    int64_t least = GREATER(LESSER(integer_or(spec, "minLearners", learners->replicas), POD_LIMIT), 1);
    job->learners_multiple = multiple;
    job->min_learners = (least + multiple - 1) / multiple * multiple;
    if (job->min_learners > learners->replicas) {
        note_invalid(job, "no size from spec.minLearners to spec.learners is a multiple of "
                          "spec.learnersMultipleOf; change one of them");
        job->learners_multiple = 1;
        job->min_learners = learners->replicas;
    }
    learners->replicas = job_size_for(job, learners->replicas);
}

static void read_groups(struct job *job, const struct config *config, json_object *spec) {
    job->spares = GREATER(LESSER(json_integer_at(spec, "spares"), POD_LIMIT - 1), 0);
    job->is_elastic = json_member(spec, "minLearners") != NULL;
    job->has_ranks = spec_has_ranks(spec);
    struct group *learners = add_group(job, config, spec, ROLE_LEARNER);
    learners->replicas = integer_or(spec, "learners", 1);
    learners->wait_for_completion = true;
    JSON_FOR_EACH (role, json_member(spec, "roles")) {
        struct group *group = add_group(job, config, spec, text_or(json_text_at(role, "name"), "role"));
        group->replicas = integer_or(role, "replicas", 1);
        group->wait_for_completion = json_flag_at(role, "waitForCompletion");
    }
    limit_pods(job);
    read_sizes(job, spec);
    if (job->is_elastic && job->groups.count > 1)
        note_invalid(job, "the role %s cannot be resized; remove it or spec.minLearners",
                     job->groups.items[1].role);
}

static struct group helper_group(const struct job *job, const char *role, bool is_needed) {
    return (struct group){.role = text_copy(role),
                          .name = name_child(&job->meta, role),
                          .replicas = is_needed,
                          .has_node_name = job->groups.items->has_node_name};
}

// With a gpuType, the load pod itself goes to such a node.
static struct group bind_group(const struct job *job) {
    const struct group *learners = job->groups.items;
    struct group group = helper_group(
        job, ROLE_BIND, job->load_group.replicas > 0 && learners->gpus > 0 && !learners->gpu_type);
    group.cpu = learners->cpu;
    group.memory = learners->memory;
    group.gpus = learners->gpus;
    group.gpu_resource = group.replicas ? text_copy(learners->gpu_resource) : NULL;
    group.gpu_class = group.replicas ? text_copy(learners->gpu_class) : NULL;
    return group;
}

void note_once(struct texts *names, const char *name) {
    if (!texts_contain(names, name))
        texts_append(names, name);
}

static void note_awaited_job(struct job *job, const char *name, const char *field, bool must_complete) {
    if (!name)
        return;
    note_once(&job->source_jobs, name);
    if (must_complete)
        note_once(&job->must_complete, name);
    if (text_equal(name, job->meta.name))
        note_invalid(job, "%s names this job itself, %s; name a job that ends before it starts", field, name);
}

static void note_past_job(struct job *job, json_object *spec, const char *name, const char *id) {
    const struct past_job *known = job_past_source(job, name);
    if (known && !text_equal(known->training_id, id))
        note_invalid(job, "two `job` sources name %s, each with another trainingID; give both the same",
                     name);
    autojson *results = known ? NULL : folder_in_store(job, spec, id);
    if (!known)
        *LIST_APPEND(job->past_jobs) = (struct past_job){text_copy(name), text_copy(id),
                                                         results ? text_copy(json_render(results)) : NULL};
}

static void note_input(struct job *job, json_object *spec, const char *input, json_object *source,
                       bool must_complete) {
    bool may_be_copied =
        source_is_remote(source) || json_member(source, "job") || json_member(source, "upload");
    if (source_form(source)->has_commits || (may_be_copied && !text_equal(input, "checkpoint")))
        texts_append(&job->pinned_inputs, input);
    const char *name = json_text_at(source, "job.name");
    note_awaited_job(job, name, "a `job` source", must_complete);
    if (name)
        note_once(&job->read_jobs, name);
    if (name && json_text_at(source, "job.trainingID"))
        note_past_job(job, spec, name, json_text_at(source, "job.trainingID"));
}

static void read_order(struct job *job, const struct config *config, json_object *spec) {
    const char *named = json_text_at(spec, "queueName");
    job->kueue_queue = job_label(job, LABEL_KUEUE_QUEUE);
    if (!job->kueue_queue)
        job->queue = text_copy(text_or(named, text_or(config->default_queue, NULL)));
    if (job->kueue_queue && named)
        note_invalid(job, "the job has both spec.queueName and the label " LABEL_KUEUE_QUEUE "; remove one");
    JSON_FOR_EACH (earlier, json_member(spec, "after"))
        note_awaited_job(job, json_text_at(earlier, "name"), "spec.after", true);
}

static void read_storage(struct job *job, json_object *spec) {
    const struct source_form *form = source_form(json_member(spec, "results"));
    bool has_workspace = json_member(spec, "workspace") != NULL;
    job->load_group = helper_group(job, ROLE_LOAD, has_workspace);
    job->store_group = helper_group(job, ROLE_STORE, has_workspace && form->is_bucket);
    job->named_claim = text_copy(json_text_at(spec, "workspace.claimName"));
    if (has_workspace && !job->named_claim)
        job->workspace_claim = name_child(&job->meta, "workspace");
    job->bind_group = bind_group(job);

    note_input(job, spec, "code", json_member(spec, "code"), true);
    JSON_FOR_EACH (data, json_member(spec, "data")) {
        autofree char *input = data_input_name(data);
        note_input(job, spec, input, data, true);
    }
    note_input(job, spec, "checkpoint", json_at(spec, "checkpoint.from"), false);
    if (!json_integer_at(spec, "checkpoint.from.job.generation"))
        job->resumed_job = text_copy(json_text_at(spec, "checkpoint.from.job.name"));

    bool has_store = job->results_origin != RESULTS_CLAIM || job->status.controller.claim.is_granted;
    autojson *results = has_store ? folder_in_store(job, spec, job->training_id) : NULL;
    job->results_source = results ? text_copy(json_render(results)) : NULL;
    job->results_location = source_location(results);
    job->has_host_results = form->is_per_node;
    job->shares_results = !form->is_per_node && (form->kind == SOURCE_VOLUME || has_workspace);
}

#define AT(member) offsetof(struct job, member)
// What is taken as it stands. job_read sets the defaults.
static const struct field job_fields[] = {
    {"metadata", FIELD_RECORD, AT(meta), &object_meta_type},
    {"metadata.generation", FIELD_INTEGER, AT(generation)},
    {"metadata.labels", FIELD_JSON, AT(labels)},
    {"spec", FIELD_JSON, AT(spec)},
    {"spec.networkIsolation", FIELD_FLAG, AT(isolated)},
    {"spec.backoffLimit", FIELD_INTEGER, AT(backoff_limit)},
    {"spec.startDeadlineSeconds", FIELD_INTEGER, AT(start_deadline_seconds)},
    {"spec.activeDeadlineSeconds", FIELD_INTEGER, AT(active_deadline_seconds)},
    {"spec.stallTimeoutSeconds", FIELD_INTEGER, AT(stall_timeout_seconds)},
    {"spec.hangTimeoutSeconds", FIELD_INTEGER, AT(hang_timeout_seconds)},
    {"spec.terminationGracePeriodSeconds", FIELD_INTEGER, AT(grace_seconds)},
    {"spec.holdOnFailureSeconds", FIELD_INTEGER, AT(hold_on_failure_seconds)},
    {"spec.ttlSecondsAfterFinished", FIELD_INTEGER, AT(ttl_seconds)},
    {"spec.excludeNodes", FIELD_TEXTS, AT(excluded_nodes)},
    {"spec.failOnDivergence", FIELD_FLAG, AT(fail_on_divergence)},
    {"spec.suspend", FIELD_FLAG, AT(suspend)},
    {"status", FIELD_RECORD, AT(status), &job_status_type},
};
static const struct record_type job_type = RECORD_TYPE(struct job, job_fields);

void job_read(struct job *empty_job, const struct config *config, json_object *object) {
    struct job *job = empty_job;
    json_object *spec = json_member(object, "spec");
    *job = (struct job){.isolated = true,
                        .grace_seconds = DEFAULT_GRACE_SECONDS,
                        .hang_timeout_seconds = -1,
                        .ttl_seconds = -1};
    record_read(&job_type, job, object);
    job->template_digest = digest_template(spec);
    job->training_id = name_training(&job->meta);
    JSON_FOR_EACH (code, json_member(spec, "fatalExitCodes"))
        texts_append(&job->fatal_exit_codes, json_render(code));

    struct error error;
    if (!spec_is_within_limits(job->spec, &error)) {
        note_invalid(job, "%s", error.message);
        text_replace(&job->spec, "{}");
        spec = NULL;
    }
    json_object *written = spec;
    autojson *with_results = settle_results(job, config, written);
    autojson *settled = settle_framework(job, with_results);
    spec = settled;
    if (!spec_check(config, spec, &error))
        note_invalid(job, "%s", error.message);
    read_groups(job, config, spec);
    read_storage(job, spec);
    read_uploaded_code(job, spec);
    read_order(job, config, spec);
    if (!default_volume_check(job, config, written, &error))
        note_invalid(job, "%s", error.message);
    if (!job->invalid && !job_is_finished(job))
        note_ignored_field(job, config, spec);
}

static void group_clear(struct group *group) {
    free(group->role);
    free(group->name);
    free(group->gpu_resource);
    free(group->gpu_type);
    free(group->gpu_class);
    free(group->claim_template);
    free(group->pod_claims);
    free(group->learner_claims);
}

void job_clear(struct job *job) {
    FOR_EACH (group, job->groups)
        group_clear(group);
    free(job->groups.items);
    group_clear(&job->bind_group);
    group_clear(&job->load_group);
    group_clear(&job->store_group);
    texts_free(&job->source_jobs);
    texts_free(&job->must_complete);
    texts_free(&job->claim_templates);
    texts_free(&job->shared_claims);
    texts_free(&job->read_jobs);
    texts_free(&job->pinned_inputs);
    texts_free(&job->fatal_exit_codes);
    FOR_EACH (past, job->past_jobs) {
        free(past->name);
        free(past->training_id);
        free(past->results_source);
    }
    free(job->past_jobs.items);
    free(job->code_store);
    free(job->resumed_job);
    free(job->taken_results);
    char *texts[] = {job->training_id,    job->template_digest,  job->workspace_claim, job->named_claim,
                     job->results_source, job->results_location, job->queue,           job->kueue_queue,
                     job->priority_class, job->scheduler_name,   job->invalid,         job->ignored};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    record_clear(&job_type, job);
}

bool job_is_refused(const struct job *job) {
    autofree char *sweep = job->is_ignored_own ? job_label(job, LABEL_SWEEP_UID) : NULL;
    return job->is_ignored_own && !job->status.phase && !sweep;
}

bool takes_ranks(const struct job *job, const struct group *group) {
    return job->has_ranks && group == job->groups.items;
}

int64_t job_most_pods(const struct job *job) {
    return job->groups.items->replicas + job->spares;
}

int64_t job_pods_for(const struct job *job, int64_t pods) {
    return pods < job->groups.items->replicas ? job_size_for(job, pods) : LESSER(pods, job_most_pods(job));
}

int64_t job_size_for(const struct job *job, int64_t pods) {
    int64_t most = LESSER(pods, job->groups.items->replicas);
    int64_t size = most - most % GREATER(job->learners_multiple, 1);
    return size >= job->min_learners ? size : 0;
}

bool job_is_finished(const struct job *job) {
    return phase_is_verdict(job->status.phase);
}

bool job_is_in_attempt(const struct job *job) {
    const char *stage = job->status.controller.stage;
    return text_equal(stage, STAGE_RUNNING) || text_equal(stage, STAGE_STOPPING);
}

size_t job_count_host_groups(const struct job *job) {
    size_t count = 0;
    FOR_EACH (group, job->groups)
        count += group->has_host_network;
    return count;
}

char *job_label(const struct job *job, const char *key) {
    if (!text_contains(job->labels, key))
        return NULL; // the usual case costs no parsing
    autojson *labels = json_parse_text(job->labels);
    return text_copy(text_or(json_text_at(json_member(labels, key), ""), NULL));
}

char *job_workload_class(const struct job *job) {
    return job_label(job, KUEUE_GROUP "/priority-class");
}

const char *choose_gang(const struct config *config, const struct job *job) {
    const char *chosen = job->scheduler_name;
    return !chosen || text_equal(chosen, config->gang.scheduler_name) ? gang_sections[config->gang.kind]
                                                                      : NULL;
}
