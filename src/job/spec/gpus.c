// The GPUs that a role's pods ask for, by a device plugin's resource or through DRA.
#include "private.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

void settle_gpu_resource(const struct config *config, json_object *spec) {
    json_object *resources = object_in(spec, "resources");
    // The plugin reads jobs with an empty configuration.
    const char *usual = text_or(config->gpu.resource, DEFAULT_GPU_RESOURCE);
    if (text_is_empty(json_text_at(resources, "gpuResource")))
        json_set_member(resources, "gpuResource", json_text(usual));
}

// Queues must count GPUs, and their pods be placed, also when a template or `extended` asks for them.
static void settle_learner_gpus(json_object *spec) {
    json_object *resources = object_in(spec, "resources");
    const char *name = json_text_at(resources, "gpuResource");
    json_object *count =
        json_member(json_at(learner_in(json_member(spec, "podTemplate")), "resources.limits"), name);
    if (!count && json_integer_at(resources, "gpus") == 0)
        count = json_member(json_member(resources, "extended"), name);
    if (count)
        json_set_member(resources, "gpus",
                        json_integer((int64_t)GREATER(0, LESSER(quantity_value(count), INT32_MAX))));
}

static bool is_gpu_resource(const struct config *config, json_object *spec, const char *name) {
    return text_equal(name, json_text_at(spec, "resources.gpuResource")) ||
           text_equal(name, config->gpu.resource) || fnmatch("*/gpu", name, 0) == 0 ||
           text_starts_with(name, "nvidia.com/mig-");
}

static double gpus_in(const struct config *config, json_object *spec, json_object *limits) {
    double gpus = 0;
    JSON_FOR_EACH_KEY (name, limits)
        if (is_gpu_resource(config, spec, name))
            gpus += GREATER(0, quantity_value(json_member(limits, name)));
    return gpus;
}

// As the scheduler counts: an init container that ends needs its GPUs only before the others start.
static void settle_other_gpus(const struct config *config, json_object *spec) {
    json_object *pod_template = json_member(spec, "podTemplate"), *learner = learner_in(pod_template);
    autojson *limits = json_object_new_object();
    merge_over(limits, json_at(spec, "resources.extended"));
    merge_over(limits, json_at(learner, "resources.limits"));
    if (!json_at(spec, "resources.gpuClass"))
        json_object_object_del(limits, json_text_at(spec, "resources.gpuResource"));
    double others = gpus_in(config, spec, limits), before = 0;
    JSON_FOR_EACH (container, json_at(pod_template, "spec.containers"))
        others += container == learner ? 0 : gpus_in(config, spec, json_at(container, "resources.limits"));
    JSON_FOR_EACH (container, json_at(pod_template, "spec.initContainers")) {
        double gpus = gpus_in(config, spec, json_at(container, "resources.limits"));
        if (text_equal(json_text_at(container, "restartPolicy"), "Always"))
            others += gpus;
        else
            before = GREATER(before, gpus);
    }
    others = GREATER(others, before - (double)json_integer_at(spec, "resources.gpus"));
    json_set(spec, "resources.otherGpus", json_integer((int64_t)LESSER(others, INT32_MAX)));
}

void settle_gpus(const struct config *config, json_object *spec) {
    if (!json_at(spec, "resources.gpuClass"))
        settle_learner_gpus(spec);
    settle_other_gpus(config, spec);
}

bool role_may_have_gpus(json_object *role_spec) {
    return json_integer_at(role_spec, "resources.gpus") > 0 ||
           json_integer_at(role_spec, "resources.otherGpus") > 0 ||
           json_count(json_at(role_spec, "podTemplate.spec.resourceClaims")) > 0;
}

// A template cannot be changed, so another class or count has another name.
static char *name_claim_template(const struct group *group) {
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, group->gpu_class, strlen(group->gpu_class));
    return text_format("%s-%" PRId64 "-gpus-%.8s", group->name, group->gpus, digest);
}

static void read_claims(struct job *job, struct group *group, json_object *pod_template) {
    json_object *claims = json_at(pod_template, "spec.resourceClaims");
    if (json_count(claims) == 0)
        return;
    group->pod_claims = text_copy(json_render(claims));
    group->learner_claims = text_copy(json_render(json_at(learner_in(pod_template), "resources.claims")));
    JSON_FOR_EACH (claim, claims) {
        if (json_text_at(claim, "resourceClaimTemplateName"))
            note_once(&job->claim_templates, json_text_at(claim, "resourceClaimTemplateName"));
        else if (json_text_at(claim, "resourceClaimName"))
            note_once(&job->shared_claims, json_text_at(claim, "resourceClaimName"));
    }
}

void read_gpus(struct job *job, struct group *group, const struct config *config, json_object *role_spec) {
    json_object *resources = json_member(role_spec, "resources");
    json_object *pod_template = json_member(role_spec, "podTemplate");
    group->gpus = json_integer_at(resources, "gpus");
    group->other_gpus = json_integer_at(resources, "otherGpus");
    group->gpu_resource = text_copy(json_text_at(resources, "gpuResource"));
    json_object *selected =
        json_member(json_at(pod_template, "spec.nodeSelector"), text_or(config->gpu.type_label, ""));
    if (role_may_have_gpus(role_spec))
        group->gpu_type = text_copy(text_or(json_text_at(resources, "gpuType"), json_text_at(selected, "")));
    if (group->gpus > 0 && json_text_at(resources, "gpuClass")) {
        group->gpu_class = text_copy(json_text_at(resources, "gpuClass"));
        group->claim_template = name_claim_template(group);
        note_once(&job->claim_templates, group->claim_template);
    }
    read_claims(job, group, pod_template);
}

bool job_uses_dra(const struct job *job) {
    return job->claim_templates.count > 0 || job->shared_claims.count > 0;
}

bool job_knows_its_gpus(const struct job *job) {
    return !job_uses_dra(job) ||
           text_equal(job->status.controller.devices.template_digest, job->template_digest);
}

struct claimed_gpus claimed_gpus(const struct job *job, const struct group *group) {
    const struct claimed_gpus *found =
        group->pod_claims && job_knows_its_gpus(job)
            ? LIST_FIND(each, job->status.controller.devices.roles, text_equal(each->role, group->role))
            : NULL;
    return found ? *found : (struct claimed_gpus){0};
}

// A status may have been written by anyone.
static int64_t within_bounds(int64_t gpus) {
    return GREATER(0, LESSER(gpus, INT32_MAX));
}

int64_t pod_gpus(const struct job *job, const struct group *group) {
    return within_bounds(group->gpus) + group->other_gpus + within_bounds(claimed_gpus(job, group).own);
}

int64_t group_gpus(const struct job *job, const struct group *group, int64_t pods) {
    return pods > 0 ? pods * pod_gpus(job, group) + within_bounds(claimed_gpus(job, group).shared) : 0;
}
