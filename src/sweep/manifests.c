// A trial's TrainingJob, and the changes that a sweep makes to it.
#include "planner.h"

#include <ffdl/job/manifests.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

#define STEM_LIMIT 52 // so that the job's name fits in a label

// A second create of the same trial finds its name taken. A sweep that is applied anew has other names.
char *name_trial(const struct sweep *sweep, int64_t number) {
    char digest[SHA256_HEX_SIZE];
    const char *uid = text_or(sweep->meta.uid, "");
    sha256_hex(digest, uid, strlen(uid));
    const char *stem = text_or(sweep->meta.name, "sweep");
    size_t length = LESSER(strlen(stem), STEM_LIMIT);
    while (length > 1 && strchr("-.", stem[length - 1]))
        length--;
    return text_format("%.*s-%.5s-%" PRId64, (int)length, stem, digest, number);
}

char *sweep_uid_of_job(const struct job *job) {
    return job_label(job, LABEL_SWEEP_UID);
}

bool job_is_paused_by_sweep(const struct job *job) {
    autofree char *mark = job_label(job, LABEL_SWEEP_PAUSED);
    return mark != NULL;
}

// A field of the wrong type is left as it is, for the API server to name.
static bool is_absent_or(json_object *json, json_type type) {
    return !json || json_object_is_type(json, type);
}

// They come first, so that the template's own variables can refer to them.
static void add_variables(json_object *spec, const struct trial *trial, const char *number) {
    if (!is_absent_or(json_member(spec, "env"), json_type_array))
        return;
    json_object *env = JSON_ARRAY(literal_variable("FFDL_TRIAL", number));
    autojson *parameters = json_parse_text(trial->parameters);
    if (json_object_is_type(parameters, json_type_object)) {
        json_object_object_foreach (parameters, name, value)
            json_append(env, literal_variable(name, json_text_at(value, "")));
    }
    JSON_FOR_EACH (own, json_member(spec, "env"))
        json_append(env, json_clone(own));
    json_set(spec, "env", env);
}

static void add_milestones(json_object *spec, const struct sweep *sweep) {
    if (!is_absent_or(json_member(spec, "metrics"), json_type_object))
        return;
    json_object *steps = sweep->rung_steps.count ? json_object_new_array() : NULL;
    FOR_EACH (step, sweep->rung_steps)
        json_append(steps, json_integer(*step));
    json_set(spec, "metrics.milestones", JSON_OBJECT({"metric", json_text(sweep->metric)}, {"steps", steps}));
}

static json_object *object_at(json_object *json, const char *path) {
    json_object *found = json_at(json, path);
    return json_object_is_type(found, json_type_object) ? json_clone(found) : json_object_new_object();
}

json_object *manifest_trial(const struct sweep *sweep, const struct trial *trial) {
    const struct object_meta *meta = &sweep->meta;
    autojson *template = json_parse_text(sweep->template);
    autofree char *number = text_format("%" PRId64, trial->number);
    json_object *spec = object_at(template, "spec");
    add_variables(spec, trial, number);
    add_milestones(spec, sweep);

    json_object *labels = object_at(template, "metadata.labels");
    json_object_object_del(labels, LABEL_SWEEP_PAUSED);
    json_set_member(labels, LABEL_SWEEP_UID, json_text(meta->uid));
    json_set_member(labels, LABEL_TRIAL, json_text(number));
    if (name_fits_label(meta->name))
        json_set_member(labels, LABEL_SWEEP_NAME, json_text(meta->name));
    json_object *owner =
        JSON_OBJECT({"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(SWEEP_KIND)},
                    {"name", json_text(meta->name)}, {"uid", json_text(meta->uid)},
                    {"controller", json_flag(true)}, {"blockOwnerDeletion", json_flag(true)});
    json_object *metadata = JSON_OBJECT(
        {"name", json_text(trial->job)}, {"namespace", json_text(meta->namespace)}, {"labels", labels},
        {"annotations", json_clone(json_at(template, "metadata.annotations"))},
        {"ownerReferences", JSON_ARRAY(owner)});
    return JSON_OBJECT({"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(JOB_KIND)},
                       {"metadata", metadata}, {"spec", spec});
}

// The version keeps a resume that is late from undoing a stop.
json_object *patch_for_trial(const struct job *job, enum sweep_action_kind kind) {
    json_object *labels = json_object_new_object();
    json_object_object_add(labels, LABEL_SWEEP_PAUSED, kind == PAUSE_TRIAL ? json_text("true") : NULL);
    return JSON_OBJECT({"metadata", JSON_OBJECT({"resourceVersion", json_text(job->meta.resource_version)},
                                                {"labels", labels})},
                       {"spec", JSON_OBJECT({"suspend", json_flag(kind != RESUME_TRIAL)})});
}
