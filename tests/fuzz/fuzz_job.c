// A TrainingJob in YAML, and optionally a configuration as a second document. The schema leaves parts of a
// spec untyped, so no shape may crash the operator, and a valid job's pods keep our containers.
// Or what Kubernetes says of a usual job's pod, whose words are searched for the cause of a wait.
#include "require.h"

#include <ffdl/job/lifecycle.h>
#include <ffdl/job/manifests.h>
#include <ffdl/protocol/pod.h>

#include <json-c/json.h>
#include <string.h>

#define NOW SECONDS(1800000000)

static const char usual_config[] =
    "{\"helper\":{\"image\":\"helper\"},\"mount\":{\"enabled\":true,\"image\":\"fuse\"},"
    "\"frameworks\":{\"pytorch\":{\"image\":\"torch\",\"launcher\":\"Torch\"}}}";

static void build_set(const struct config *config, const struct job *job, const struct group *group,
                      bool has_learner) {
    if (group->replicas == 0)
        return;
    autojson *set = manifest_stateful_set(config, job, group);
    json_object *containers = json_at(set, "spec.template.spec.containers");
    json_object *learner = json_find(containers, "name", CONTAINER_LEARNER);
    if (!json_find(containers, "name", CONTAINER_HELPER) ||
        (has_learner && !text_equal(json_text_at(json_item(json_at(learner, "command"), 0), ""), AGENT_PATH)))
        abort();
}

static void check_plan(const struct config *config, struct job *job, const struct observed *observed,
                       int64_t now) {
    CLEANUP(plan_clear) struct plan plan = {0};
    plan_job(&plan, config, job, observed, now);
    const char *message = text_or(plan.status.message, "");
    autofree char *printable = text_printable(message, strlen(message), 4 * KIB);
    REQUIRE(plan.status.phase && text_equal(message, printable));
    REQUIRE(!text_equal(plan.status.phase, PHASE_COMPLETED)); // no helper has reported
    record_clear(&job_status_type, &job->status);
    record_copy(&job_status_type, &job->status, &plan.status);
}

static char *text_in(json_object *json, const char *path) {
    return (char *)text_or(json_text_at(json, path), "");
}

static void check_observed(const struct config *config, json_object *seen) {
    autojson *object =
        json_parse_text("{\"metadata\":{\"name\":\"a\",\"namespace\":\"n\",\"uid\":\"j\"},\"spec\":"
                        "{\"image\":\"i\",\"script\":\"s\",\"resources\":{\"gpus\":1,\"cpu\":2}}}");
    CLEANUP(job_clear) struct job job;
    job_read(&job, config, object);
    REQUIRE(!job.invalid);
    autojson *made = manifest_stateful_set(config, &job, job.groups.items);
    json_set(made, "metadata.uid", json_text("s"));
    CLEANUP(child_clear) struct child set = {0};
    child_read(&set, made);
    // The API server sees to a pod's identity.
    json_object *pod_object = json_member(seen, "pod");
    json_set(
        pod_object, "metadata",
        json_parse_text("{\"uid\":\"p\",\"ownerReferences\":[{\"kind\":\"StatefulSet\",\"uid\":\"s\"}]}"));
    CLEANUP(pod_clear) struct pod pod = {0};
    pod_read(&pod, pod_object);
    pod.meta.name = text_format("%s-0", set.meta.name);
    text_replace(&pod.job_uid, job.meta.uid);
    CLEANUP(node_offer_clear) struct node_offer node = {0};
    node_offer_read(&node, config, json_member(seen, "node"));
    CLEANUP(workload_clear) struct workload workload = {0};
    workload_read(&workload, json_member(seen, "workload"));
    struct observed_event warning = {json_flag_at(seen, "noPod") ? "s" : "p", text_in(seen, "event.reason"),
                                     text_in(seen, "event.message"), NOW};
    struct observed observed = {
        .sets = {&(const struct child *){&set}, 1},
        .service = &set,
        .network_policy = &set,
        .pods = {&(struct observed_pod){&pod, &(struct sync_state){0}}, !json_flag_at(seen, "noPod")},
        .warnings = {&warning, 1},
        .nodes = {&node, node.name != NULL},
        .refusal = {json_member(seen, "refusal") ? 403 : 0, "StatefulSet", "a", text_in(seen, "refusal")},
    };
    for (int64_t later = 0; later <= SECONDS(400); later += SECONDS(200))
        check_plan(config, &job, &observed, NOW + later);
}

static void check_ordinals(const uint8_t *data, size_t size) {
    autofree char *text = text_copy_bytes(data, size);
    autoordinals ordinals = ordinals_parse(text);
    autofree char *written = ordinals_format(&ordinals);
    autoordinals again = ordinals_parse(written);
    REQUIRE(ordinals.count <= POD_LIMIT && again.count == ordinals.count);
    REQUIRE(again.count == 0 || memcmp(again.items, ordinals.items, again.count * sizeof(int)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_ordinals(data, size);
    struct error error;
    autojson *documents = yaml_parse_documents((const char *)data, size, &error);
    autojson *usual = json_parse_text(usual_config);
    CLEANUP(config_clear) struct config config = {0};
    if (!config_read(&config, json_count(documents) > 1 ? json_item(documents, 1) : usual, &error))
        return 0;
    if (json_count(documents) == 1 &&
        json_object_is_type(json_member(json_item(documents, 0), "pod"), json_type_object))
        check_observed(&config, json_item(documents, 0));
    CLEANUP(job_clear) struct job job;
    job_read(&job, &config, json_item(documents, 0));
    if (job.invalid)
        return 0;
    FOR_EACH (group, job.groups)
        build_set(&config, &job, group, !text_starts_with(group->role, "ffdl-"));
    build_set(&config, &job, &job.bind_group, false);
    build_set(&config, &job, &job.load_group, false);
    build_set(&config, &job, &job.store_group, false);
    autojson *others = JSON_ARRAY(manifest_service(&job), manifest_network_policy(&config, &job),
                                  manifest_workspace_claim(&job));
    if (json_count(others) != 3)
        abort();
    return 0;
}
