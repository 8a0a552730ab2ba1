// Finds the fields of a valid spec that would have no effect beside its others.
#include "private.h"

#include <ffdl/protocol/pod.h>

// A job or a role: `owner` is as it was written, and `settled` from spec_for_role.
struct level {
    const struct config *config;
    const char *field;
    json_object *owner;
    json_object *settled;
};

static bool check_template(const struct level *level, struct error *error) {
    const char *gpu_resource = json_text_at(level->settled, "resources.gpuResource");
    json_object *pod_template = json_member(level->owner, "podTemplate");
    autofree char *field = text_format("%s.podTemplate", level->field);
    autotexts overridden = {0};
    autojson *restoring =
        find_overridden(level->config, level->owner, gpu_resource, pod_template, &overridden);
    if (restoring)
        return error_set(error, "%s.%s has no effect, since %s sets it otherwise; keep one of the two",
                         level->field, overridden.items[0], field);
    const char *alias = json_text_at(pod_template, "spec.serviceAccount");
    const char *account = text_or(json_text_at(level->settled, "podTemplate.spec.serviceAccountName"),
                                  json_text_at(level->settled, "serviceAccountName"));
    if (!text_is_empty(alias) && account && !text_equal(alias, account))
        return error_set(error,
                         "%s.spec.serviceAccount yields to serviceAccountName, which is %s; set that instead",
                         field, account);
    const char *node = json_text_at(pod_template, "spec.nodeName");
    JSON_FOR_EACH (excluded, json_member(level->settled, "excludeNodes"))
        if (node && text_equal(json_text_at(excluded, ""), node))
            return error_set(
                error,
                "spec.excludeNodes has no effect on %s, since %s.spec.nodeName names it; keep one of the two",
                node, field);
    return template_takes_effect(pod_template, field, gpu_resource, error);
}

// `gpus: 0` says that the rest is meant to lie idle, as in a manifest that serves with and without them.
static bool check_gpus(const struct level *level, bool has_gpus, struct error *error) {
    static const char *const keys[] = {"gpuType", "gpuResource", "gpuClass"};
    json_object *resources = json_member(level->owner, "resources");
    for (size_t i = 0; i < COUNT_OF(keys) && !has_gpus && !json_member(resources, "gpus"); i++)
        if (json_member(resources, keys[i]))
            return error_set(
                error, "%s.resources.%s has no effect without GPUs; set %s.resources.gpus, or remove it",
                level->field, keys[i], level->field);
    if (json_member(resources, "gpuClass") && json_member(resources, "gpuResource"))
        return error_set(error, "%s.resources.gpuResource has no effect beside gpuClass; keep one of the two",
                         level->field);
    const char *name = json_text_at(level->settled, "resources.gpuResource");
    json_object *extended = json_member(json_member(resources, "extended"), name);
    int64_t gpus = json_integer_at(resources, "gpus");
    return !extended || gpus == 0 || quantity_value(extended) == (double)gpus ||
           error_set(error, "%s.resources.extended.%s has no effect beside gpus; keep one of the two",
                     level->field, name);
}

static bool check_roles(const struct config *config, const struct job *job, json_object *spec,
                        struct error *error) {
    const char *gang_scheduler = config->gang.scheduler_name;
    JSON_FOR_EACH (role, json_member(spec, "roles")) {
        autofree char *field = text_format("spec.roles[%zu]", role_index);
        autojson *settled = spec_for_role(config, spec, text_or(json_text_at(role, "name"), "role"));
        const struct level level = {config, field, role, settled};
        if (!check_template(&level, error) || !check_gpus(&level, role_may_have_gpus(settled), error))
            return false;
        const char *scheduler = json_text_at(role, "podTemplate.spec.schedulerName");
        if (choose_gang(config, job) && scheduler && !text_equal(scheduler, gang_scheduler))
            return error_set(
                error,
                "%s.podTemplate.spec.schedulerName has no effect, since %s places all of the job's "
                "pods together; move it to spec.podTemplate",
                field, gang_scheduler);
    }
    return true;
}

static bool check_version(const struct level *level, struct error *error) {
    const char *version = json_text_at(level->owner, "framework.version");
    const char *image = text_or(json_text_at(learner_in(json_member(level->settled, "podTemplate")), "image"),
                                json_text_at(level->settled, "image"));
    autofree char *tag = text_format(":%s", text_or(version, ""));
    return !version || text_contains(image, tag) ||
           error_set(error,
                     "spec.framework.version has no effect, since the image is named in full, as %.200s; "
                     "remove one of the two",
                     text_or(image, ""));
}

static bool check_files(json_object *spec, struct error *error) {
    if (text_equal(json_text_at(spec, "checkpoint.restore"), "Own") &&
        (!source_form(json_member(spec, "results"))->is_bucket || json_member(spec, "workspace")))
        return error_set(error,
                         "spec.checkpoint.restore: Own has an effect only with results in a bucket and no "
                         "workspace, where each pod fetches its own copy; remove it");
    json_object *tensorboard = json_at(spec, "metrics.tensorboard");
    if (json_member(tensorboard, "enabled") && !json_flag_at(tensorboard, "enabled") &&
        json_count(json_member(tensorboard, "paths")) > 0)
        return error_set(
            error,
            "spec.metrics.tensorboard.paths has no effect while enabled is false; remove one of the two");
    return true;
}

static bool check_helper(json_object *spec, struct error *error) {
    static const char *const taken[] = {HELPER_SETUP_VARIABLE, "FFDL_POD_NAME", "FFDL_POD_UID"};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (json_find(json_at(spec, "helper.env"), "name", taken[i]))
            return error_set(error, "remove %s from spec.helper.env: the operator sets it", taken[i]);
    return true;
}

static bool check_networks(const struct job *job, struct error *error) {
    size_t count = job_count_host_groups(job);
    return !job->isolated || count == 0 || count == job->groups.count ||
           error_set(error,
                     "only some of the job's pods have hostNetwork, and its NetworkPolicy would shut those "
                     "out of the others; set spec.networkIsolation to false, or give it to all");
}

void note_ignored_field(struct job *job, const struct config *config, json_object *spec) {
    autojson *settled = spec_for_role(config, spec, ROLE_LEARNER);
    const struct level level = {config, "spec", spec, settled};
    const char *name = json_text_at(spec, "framework.name");
    const struct framework *framework = config_framework(config, name);
    autofree char *of_chart = text_format("the chart's frameworks.%s.podTemplate", text_or(name, ""));
    bool has_gpus = role_may_have_gpus(settled) || LIST_ANY(group, job->groups, group->gpus > 0);
    struct error error;
    job->is_ignored_own = !check_template(&level, &error) || !check_gpus(&level, has_gpus, &error) ||
                          !check_version(&level, &error) || !check_roles(config, job, spec, &error) ||
                          !check_files(spec, &error) || !check_helper(spec, &error) ||
                          !check_networks(job, &error);
    if (job->is_ignored_own || !template_takes_effect(framework ? framework->pod_template : NULL, of_chart,
                                                      job->groups.items->gpu_resource, &error))
        job->ignored = text_copy(error.message);
}
