// What others write, and the operator or the plugin reads: nodes, their history, a Workload, a claim for
// devices, a job's status, and a command's errors on their way to Slack. The input has a member for each.
// NOLINTNEXTLINE(bugprone-suspicious-include): fuzz targets link no operator
#include "operator/notifications/digest.c"

#include "plugin/report/tally.h"
#include "plugin/submit/successor.h"
#include "require.h"

#include <ffdl/job/gpus.h>
#include <ffdl/job/manifests.h>
#include <ffdl/job/node_history.h>
#include <ffdl/job/nodes.h>

#define NOW SECONDS(1800000000)
#define SLACK_SECTION_LIMIT 3000

static const char values[] =
    "{helper: {image: helper}, gpu: {deviceClasses: ['gpu.*']}, nodeHealth: {"
    "errors: {cuda: {hardware: [ECC error], echo: [closed by peer], user: [out of memory]}}, signals: {"
    "ill: {conditions: ['Gpu*=True'], labels: [health=EVICT], except: [Freeze]},"
    "spot: {leaving: true, noticeSeconds: 120, taints: ['spot=*']}}}}";

static const char job_with_claims[] =
    "{metadata: {name: a, namespace: b, uid: c}, spec: {image: i, script: s, learners: 2, minLearners: 1,"
    "podTemplate: {spec: {resourceClaims: [{name: own, resourceClaimTemplateName: a},"
    "{name: shared, resourceClaimName: a}], containers: [{name: learner, resources: {claims: "
    "[{name: own}, {name: shared, request: gpu}]}}]}}}}";

static struct config config;
static struct job usual_job;

static void check_nodes(json_object *nodes) {
    LIST_OF(struct node_offer) offers = {0};
    autohistory history = {0};
    JSON_FOR_EACH (node, nodes) {
        if (!json_object_is_type(node, json_type_object))
            continue;
        autofree char *name = text_format("node-%zu", node_index); // the API server sees to that
        json_set(node, "metadata.name", json_text(name));
        struct node_offer *offer = LIST_APPEND(offers);
        *offer = (struct node_offer){0};
        node_offer_read(offer, &config, node);
        struct node_signal signal = {0};
        node_signal_read(&signal, &config, node);
        REQUIRE(!strpbrk(text_or(signal.evidence, ""), "\r\n\033"));
        if (signal.evidence)
            *LIST_APPEND(history.signals) = signal;
        else
            record_clear(&node_signal_type, &signal);
    }
    sort_and_weigh_signals(&history.signals, offers.items, offers.count);
    REQUIRE(!LIST_ANY(signal, history.signals, signal->is_leaving && signal->is_widespread));
    FOR_EACH (offer, offers)
        node_offer_clear(offer);
    free(offers.items);
}

// The operator writes the ConfigMap whenever it differs, so settling must come to rest.
static void check_history(json_object *document, const struct job *job) {
    autojson *stored =
        JSON_OBJECT({"data", JSON_OBJECT({NODE_HISTORY_KEY, json_text(json_render(document))})});
    autohistory first = {0}, second = {0};
    node_history_read(&first, stored);
    node_history_note_job(&first, job);
    node_history_settle(&first, &config.node_health, 20, NOW);
    REQUIRE(!LIST_ANY(
        suspect, first.suspects,
        !LIST_ANY(each, first.evidence, !each->is_cleared && text_equal(each->node, suspect->node))));
    node_history_write(&first, stored);
    node_history_read(&second, stored);
    node_history_settle(&second, &config.node_health, 20, NOW);
    REQUIRE(second.evidence.count == first.evidence.count);
}

static void check_device_claim(json_object *object) {
    CLEANUP(device_claim_clear) struct device_claim claim = {0};
    device_claim_read(&claim, object);
    struct device_claims claims = {&(const struct device_claim *){&claim}, 1};
    struct observed observed = {.claim_templates = claims, .shared_claims = claims};
    struct job_status status = {0};
    count_claims(&status.controller.devices, &(struct view){&config, &usual_job, .observed = &observed});
    const struct claimed_gpus *gpus = status.controller.devices.roles.items;
    REQUIRE(gpus->visible >= 0 && gpus->visible <= gpus->own + gpus->shared);
    record_clear(&job_status_type, &status);
}

static void check_workload(json_object *object, json_object *flavor) {
    CLEANUP(workload_clear) struct workload workload = {0};
    workload_read(&workload, object);
    free(workload_pending_checks(&workload));
    struct observed observed = {.workload = &workload,
                                .flavors = {&(struct flavor){"a", json_render(flavor)}, 1}};
    struct job job = usual_job;
    autofree char *placement = workload_placement(&observed);
    job.status.controller.admission.placement = placement;
    autojson *made = JSON_ARRAY(manifest_stateful_set(&config, &job, job.groups.items),
                                manifest_larger_workload(&config, &job, &observed, 2));
    REQUIRE(json_count(made) == 2);
}

static void check_job(json_object *object, const struct job *job) {
    CLEANUP(tally_clear) struct tally tally = {0};
    tally_jobs(&tally, job, 1, BY_QUEUE, 0, NOW);
    REQUIRE(spending_goodput(&tally.total.spending) < 100.001);
    if (!json_object_is_type(json_member(object, "spec"), json_type_object))
        return;
    for (int is_fresh = 0; is_fresh <= 1; is_fresh++) {
        autojson *next = successor_of(object, job, (struct succession){is_fresh, .has_checkpoint = true});
        REQUIRE(!json_member(next, "status") && !json_at(next, "spec.suspend"));
    }
    autofree char *name = successor_name(object, 0);
    REQUIRE(strlen(name) <= 253);
}

static void check_errors(const char *errors) {
    struct classified_error found = classify_errors(&config, errors);
    REQUIRE(!found.line || (found.line >= errors && found.line <= errors + strlen(errors)));
    CLEANUP(digest_clear) struct digest digest = {0};
    digest_add(&digest, &(struct notice){NOTICE_FAILED, "Job", &usual_job.meta, errors, errors});
    autofree char *body = digest_render(&digest);
    autojson *post = json_parse_text(body);
    const char *section = json_text_at(json_item(json_member(post, "blocks"), 0), "text.text");
    REQUIRE(section && strlen(section) <= SLACK_SECTION_LIMIT && !strpbrk(body, "<>"));
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    struct error error;
    autojson *chart = yaml_parse_documents(values, strlen(values), &error);
    autojson *job = yaml_parse_documents(job_with_claims, strlen(job_with_claims), &error);
    REQUIRE(config_read(&config, json_item(chart, 0), &error));
    job_read(&usual_job, &config, json_item(job, 0));
    REQUIRE(!usual_job.invalid);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    autofree char *text = text_copy_bytes(data, size);
    check_errors(text);
    struct error error;
    autojson *documents = yaml_parse_documents(text, size, &error);
    json_object *input = json_item(documents, 0);
    if (!input)
        return 0;
    check_nodes(json_member(input, "nodes"));
    check_device_claim(json_member(input, "claim"));
    if (json_member(input, "workload"))
        check_workload(json_member(input, "workload"), json_member(input, "flavor"));
    CLEANUP(job_clear) struct job job;
    job_read(&job, &config, json_member(input, "job"));
    check_job(json_member(input, "job"), &job);
    check_history(json_member(input, "history"), &job);
    return 0;
}
