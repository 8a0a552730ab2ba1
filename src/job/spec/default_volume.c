// Keeps a job from naming the volume of the chart's defaultResults, where other namespaces have their
// folders. Its own folder is no exception: the kubelet would follow a symlink out of it.
#include "private.h"

#define WHY "the chart's defaultResults, where other namespaces' results are"

static bool overlaps(json_object *store, json_object *source) {
    const struct source_form *form = source_form(store);
    if (form->kind != SOURCE_VOLUME || source_form(source) != form ||
        !text_equal(source_text(store, form->host), source_text(source, form->host)))
        return false;
    autofree char *ours = text_format("root/%s", source_text(store, form->path));
    autofree char *theirs = text_format("root/%s", source_text(source, form->path));
    return text_contains(theirs, "/../") || text_ends_with(theirs, "/..") || path_is_within(ours, theirs) ||
           path_is_within(theirs, ours);
}

static bool check_source(json_object *store, json_object *source, const char *field, struct error *error) {
    return !overlaps(store, source) ||
           error_set(error,
                     "spec.%s reaches into " WHY ". Name no store to write there, and a `job` source to read",
                     field);
}

static bool check_sources(json_object *store, json_object *spec, struct error *error) {
    static const char *const fields[] = {"code", "results", "checkpoint.from"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!check_source(store, json_at(spec, fields[i]), fields[i], error))
            return false;
    JSON_FOR_EACH (data, json_member(spec, "data")) {
        autofree char *field = text_format("data[%zu]", data_index);
        if (!check_source(store, data, field, error))
            return false;
    }
    autojson *workspace = JSON_OBJECT({"pvc", json_clone(json_member(spec, "workspace"))});
    return check_source(store, workspace, "workspace", error);
}

// Those of the pod's volumes whose root may be that of the store.
static bool is_whole_store(const struct job *job, const char *volume) {
    if (text_equal(volume, "ffdl-results"))
        return job->results_origin == RESULTS_DEFAULT && (job->shares_results || job->has_host_results) &&
               job->store_group.replicas == 0;
    return (job->read_jobs.count > 0 || job->code_store) &&
           (text_equal(volume, "ffdl-code") || text_equal(volume, "ffdl-checkpoint") ||
            text_starts_with(volume, "ffdl-source-"));
}

static bool check_template(const struct job *job, json_object *store, json_object *owner, const char *field,
                           struct error *error) {
    json_object *pod = json_at(owner, "podTemplate.spec");
    JSON_FOR_EACH (volume, json_member(pod, "volumes")) {
        autojson *source = json_clone(volume);
        if (is_object(source))
            json_set_member(source, "pvc", json_clone(json_member(volume, "persistentVolumeClaim")));
        if (overlaps(store, source))
            return error_set(error, "%s.podTemplate.spec.volumes[%zu] reaches into " WHY "; remove it", field,
                             volume_index);
    }
    autojson *containers = all_containers(pod);
    JSON_FOR_EACH (container, containers)
        JSON_FOR_EACH (mount, json_member(container, "volumeMounts"))
            if (is_whole_store(job, json_text_at(mount, "name")))
                return error_set(error,
                                 "%s.podTemplate mounts the volume %s, which could show all of " WHY
                                 "; remove that mount",
                                 field, json_text_at(mount, "name"));
    return true;
}

bool default_volume_check(const struct job *job, const struct config *config, json_object *spec,
                          struct error *error) {
    json_object *store = config->default_results.store;
    bool has_volume = source_form(store)->kind == SOURCE_VOLUME || job->results_origin == RESULTS_DEFAULT;
    // A change of the chart stops no job that runs.
    if (!has_volume || config->default_results.namespaces_trust_each_other ||
        text_equal(job->status.controller.admission.template_digest, job->template_digest))
        return true;
    JSON_FOR_EACH (role, json_member(spec, "roles")) {
        autofree char *field = text_format("spec.roles[%zu]", role_index);
        if (!check_template(job, store, role, field, error))
            return false;
    }
    // Nor one that has run, and whose sources cannot be edited to suit it.
    return check_template(job, store, spec, "spec", error) &&
           (job->status.attempt > 0 || check_sources(store, spec, error));
}
