// Each of the chart's timeouts decides when its wait ends.
#include "model.h"

#define SETTING 500 // seconds: far from every default

static void lack_a_secret(struct model *model) {
    model->fate[1] = (struct pod_object){.waiting_reason = "CreateContainerConfigError",
                                         .waiting_message = "secret \"keys\" not found"};
}

static void await_a_node(struct model *model) {
    model->fate[1] = (struct pod_object){.unschedulable = "2 Insufficient cpu.", .has_provisioning = true};
}

static void be_given_back(struct model *model) {
    lack_a_secret(model);
    while (!model->job.status.controller.admission.retry_time)
        model_run(model, 1);
}

static void fail_a_mount(struct model *model) {
    model->fate[0].waiting_reason = "PodInitializing";
    model->pod_warning =
        (struct observed_event){.reason = "FailedMount", .message = "MountVolume.SetUp failed"};
}

static void fail_a_pull(struct model *model) {
    model->fate[0].waiting_reason = "ImagePullBackOff";
}

static void lack_a_service_account(struct model *model) {
    model->refused_with = "error looking up service account a/b";
}

static void return_past_the_start_deadline(struct model *model) {
    model->job.start_deadline_seconds = 1000;
    lack_a_secret(model);
    model_run(model, 1);
    model->cluster->now += SECONDS(3600);
    model_restart_operator(model);
}

static void lose_a_container(struct model *model) {
    model_run(model, 1);
    model_exit(model, 1, (struct ending){.exit_code = 137, .container_died = true});
}

static void silence_a_helper(struct model *model) {
    model_run(model, 1);
    model->processes[1].is_unreachable = true;
}

static void fail_beside_a_silent_helper(struct model *model) {
    silence_a_helper(model);
    model_exit(model, 0, (struct ending){.exit_code = 1});
}

static void suspend_a_command_that_hangs(struct model *model) {
    model_run(model, 1);
    model->processes[1].hangs = model->job.suspend = true;
}

static void delete_a_pod_that_hangs(struct model *model) {
    model_run(model, 1);
    model->processes[1].hangs = true;
    model_delete_pod(model, 1, NULL);
}

static void suspend_with_no_collector(struct model *model) {
    model_run(model, 1);
    model->collector_is_blind = model->job.suspend = true;
}

static bool is_queued(const struct model *model) {
    return text_equal(model->job.status.phase, PHASE_QUEUED);
}

static bool gave_pods_back(const struct model *model) {
    return model->job.status.controller.admission.placement_failures > 0;
}

static bool holds_a_place(const struct model *model) {
    return model->job.status.controller.admission.is_granted;
}

static bool has_deleted_a_pod(const struct model *model) {
    return model->pods_deleted > 0;
}

static bool has_a_new_set(const struct model *model) {
    return model->cluster->now - model->sets[0].created < SECONDS(10);
}

static bool has_a_verdict(const struct model *model) {
    return job_is_finished(&model->job);
}

static bool was_disrupted(const struct model *model) {
    return model->job.status.disruptions > 0;
}

static bool names_the_helper(const struct model *model) {
    return text_equal(model->job.status.reason, "HelperUnreachable");
}

static const struct wait {
    const char *setting;
    void (*begin)(struct model *model);
    bool (*has_ended)(const struct model *model);
    int64_t added; // seconds: a grace period, or nodeLostSeconds
    int64_t stagger;
} waits[] = {
    {"idlePodsSeconds", lack_a_secret, is_queued},
    {"nodeArrivalSeconds", await_a_node, gave_pods_back, .stagger = SETTING / 4},
    {"requeueSeconds", be_given_back, holds_a_place, .stagger = SETTING / 4},
    {"mountRetrySeconds", fail_a_mount, has_deleted_a_pod},
    {"pullRetrySeconds", fail_a_pull, has_deleted_a_pod},
    {"refusalRetrySeconds", lack_a_service_account, has_a_new_set},
    {"operatorReturnSeconds", return_past_the_start_deadline, has_a_verdict},
    {"exitCauseSeconds", lose_a_container, has_a_verdict},
    {"silentPeerSeconds", fail_beside_a_silent_helper, was_disrupted, 60},
    {"stopSeconds", suspend_a_command_that_hangs, has_deleted_a_pod, 30},
    {"stuckPodSeconds", delete_a_pod_that_hangs, has_deleted_a_pod, 60},
    {"abandonedPodSeconds", suspend_with_no_collector, has_deleted_a_pod},
    {"helperSilenceSeconds", silence_a_helper, names_the_helper},
    {"helperLostSeconds", silence_a_helper, was_disrupted},
};

static void ends_when_the_chart_says(void **state) {
    const struct wait *wait = *state;
    autofree char *values = text_format("timeouts: {%s: %d}", wait->setting, SETTING);
    automodel *model = model_create_with(TWO, values, "");
    wait->begin(model);
    model_run(model, SETTING + wait->added - 3);
    assert_false(wait->has_ended(model));
    model_run(model, 6 + wait->stagger);
    assert_true(wait->has_ended(model));
}

static void messages_give_the_times_that_were_set(void **state) {
    automodel *idle = model_create_with(TWO, "timeouts: {idlePodsSeconds: 90}", "");
    be_given_back(idle);
    assert_shows(idle, "Queued", "SecretMissing", "idle for 90 s,");

    automodel *stuck = model_create_with(TWO, "timeouts: {stuckPodSeconds: 10}", "");
    delete_a_pod_that_hangs(stuck);
    model_run(stuck, 68);
    assert_shows(stuck, "Restarting", "PodStuck", "force-deleted at 2026-01-01T00:01:11Z");
}

int main(void) {
    struct CMUnitTest tests[1 + COUNT_OF(waits)] = {cmocka_unit_test(messages_give_the_times_that_were_set)};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        tests[1 + i] = (struct CMUnitTest){waits[i].setting, ends_when_the_chart_says,
                                           .initial_state = (void *)&waits[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
