#include "model.h"
#include "sample.h"

#define GPU "\"deviceClassName\": \"gpu.example.com\""
#define EXACTLY(name, more) "{\"name\": \"" name "\", \"exactly\": {" more "}}"
#define CLAIMING(entry, use) \
    TWO "podTemplate: {spec: {resourceClaims: [{name: c, " entry \
        ": devices}], containers: [{name: learner, " \
        "resources: {claims: [" use "]}}]}}"
#define OWN(use) CLAIMING("resourceClaimTemplateName", use)
#define QUEUE "defaultQueue: main, queues: {main: {gpus: 6}}"

static void offer(struct model *model, const struct device_claim **claim) {
    model->extras.claim_templates = model->extras.shared_claims =
        (struct device_claims){claim, *claim != NULL};
}

static void claims_count_in_the_status_and_for_the_launcher(void **state) {
    static const struct {
        const char *spec;
        char *requests;
        int64_t held;
        const char *gpu_count;
        int64_t for_launcher;
    } cases[] = {
        {OWN("{name: c}"), "[" EXACTLY("a", GPU) "]", 2, "1", 1},
        {OWN("{name: c}"), "[" EXACTLY("a", GPU ", \"count\": 2") "," EXACTLY("b", GPU) "]", 6, "3", 3},
        {OWN("{name: c, request: b}"), "[" EXACTLY("a", GPU ", \"count\": 2") "," EXACTLY("b", GPU) "]", 6,
         "1", 1},
        {OWN(""), "[" EXACTLY("a", GPU ", \"count\": 2") "]", 4, "0", 0},
        {OWN("{name: c}"), "[" EXACTLY("a", "\"deviceClassName\": \"nic.example.com\"") "]", 0, "0", 0},
        {OWN("{name: c}"),
         "[{\"name\": \"a\", \"firstAvailable\": [{" GPU ", \"count\": 4}, {" GPU ", \"count\": 2}]}]", 8,
         "2", 0},
        {OWN("{name: c}"), "[" EXACTLY("a", GPU ", \"allocationMode\": \"All\"") "]", 2, "1", 0},
        {CLAIMING("resourceClaimName", "{name: c}"), "[" EXACTLY("a", GPU ", \"count\": 3") "]", 3, "3", 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        automodel *model = model_create(cases[i].spec);
        const struct device_claim *claim =
            &(struct device_claim){.meta.name = "devices", .requests = cases[i].requests};
        offer(model, &claim);
        model_run(model, 1);
        assert_shows(model, "Running", "", "");
        assert_int_equal(model->job.status.gpus.held, cases[i].held);
        assert_int_equal(model->job.status.gpus.requested, cases[i].held);

        autofree char *spec = text_format("{%s}", cases[i].spec);
        autosample *sample = allocate(sizeof *sample);
        sample_read(sample, spec, "{}");
        struct claim_count *count = &sample->job.status.controller.devices;
        record_copy(&claim_count_type, count, &model->job.status.controller.devices);
        text_replace(&count->template_digest, sample->job.template_digest);
        sample_build(sample, sample->job.groups.items);
        assert_string_equal(variable_of(sample->learner, "GPU_COUNT"), cases[i].gpu_count);
        assert_int_equal(sample->setup.gpus, cases[i].for_launcher);
    }
}

static void a_queue_counts_a_template_as_it_is_when_the_job_is_admitted(void **state) {
    automodel *model = model_create_with(OWN("{name: c}"), QUEUE, "");
    model->cluster->runs_admit = true;
    model_run(model, 1);
    assert_shows(model, "Queued", "ResourceClaimMissing", "ResourceClaimTemplate devices");
    struct device_claim devices = {.meta.name = "devices",
                                   .requests = "[" EXACTLY("a", GPU ", \"count\": 4") "]"};
    const struct device_claim *claim = &devices;
    offer(model, &claim);
    model_run(model, 5);
    assert_shows(model, "Queued", "ExceedsQueue", "it needs 8");
    devices.requests = "[" EXACTLY("a", GPU ", \"allocationMode\": \"All\"") "]";
    model_run(model, 5);
    assert_shows(model, "Queued", "ExceedsQueue", "allocationMode All");
    devices.requests = "[" EXACTLY("a", GPU ", \"count\": 3") "]";
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
}

static void only_a_class_needs_the_api(void **state) {
    automodel *of_template = model_create(OWN("{name: c}"));
    automodel *of_class = model_create(TWO "resources: {gpus: 1, gpuClass: gpu.example.com}");
    of_template->extras.device_listing = of_class->extras.device_listing =
        (struct listing){LIST_NOT_FOUND, "404"};
    model_run(of_template, 1);
    assert_shows(of_template, "Running", "", "");
    model_run(of_class, 1);
    assert_shows(of_class, "Queued", "DRAUnavailable", "Kubernetes 1.34");
    of_class->extras.device_listing = (struct listing){LIST_FORBIDDEN, "forbidden"};
    model_run(of_class, 5);
    assert_shows(of_class, "Queued", "DRAUnavailable", "rbac.resourceClaims");
    of_class->extras.device_listing = (struct listing){LISTED};
    model_run(of_class, 5);
    assert_shows(of_class, "Running", "", "");
    assert_true(of_class->has_claim_template);
}

static void a_class_takes_the_place_of_the_resource(void **state) {
    autosample *sample =
        sample_learners("{resources: {gpus: 2, gpuClass: gpu.example.com}, workspace: {size: 1Gi}}", "{}");
    const char *name = sample->job.groups.items->claim_template;
    assert_is_yaml(json_member(sample->learner, "resources"), "{claims: [{name: ffdl-gpus}]}");
    assert_string_equal(
        json_text_at(json_item(json_member(sample->pod, "resourceClaims"), 0), "resourceClaimTemplateName"),
        name);
    assert_non_null(json_find(json_member(sample->pod, "tolerations"), "key", "nvidia.com/gpu"));
    assert_string_equal(variable_of(sample->learner, "GPU_COUNT"), "2");
    assert_int_equal(sample->setup.gpus, 2);
    autojson *bind = manifest_stateful_set(&sample->config, &sample->job, &sample->job.bind_group);
    autojson *load = manifest_stateful_set(&sample->config, &sample->job, &sample->job.load_group);
    assert_contains(json_render(json_at(bind, "spec.template.spec.resourceClaims")), name);
    assert_null(json_at(load, "spec.template.spec.resourceClaims"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claims_count_in_the_status_and_for_the_launcher),
        cmocka_unit_test(a_queue_counts_a_template_as_it_is_when_the_job_is_admitted),
        cmocka_unit_test(only_a_class_needs_the_api),
        cmocka_unit_test(a_class_takes_the_place_of_the_resource),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
