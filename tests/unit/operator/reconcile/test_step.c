// What the simulation meets too seldom to be sure of.
#include "testing.h"

#include <ffdl/operator/reconcile/step.h>

static const struct config config;
static const struct pod lost = {.meta = {.name = "job-0", .uid = "pod", .deletion_time = SECONDS(1)},
                                .node_silent_since = SECONDS(1),
                                .node_tolerations = {{1, 300}}};

static void a_lost_pod_is_forced_out_only_once_its_patch_is_answered(void **state) {
    static const int codes[] = {200, 403, 500, 0};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        struct reconciler reconciler = {0};
        CLEANUP(snapshot_clear) struct snapshot snapshot = {&config, .now = SECONDS(200)};
        *LIST_APPEND(snapshot.observed.pods) = (struct observed_pod){&lost};
        autoeffects planned = {0}, patched = {0}, forgotten = {0};
        reconcile_plan(&reconciler, &snapshot, &planned);
        assert_int_equal(planned.requests.count, 1);
        assert_int_equal(planned.requests.items->action, CANCEL_EVICTION);
        reconcile_reply(&reconciler, NULL, planned.requests.items,
                        &(struct kube_reply){codes[i], codes[i] == 200, "", ""}, &patched);
        assert_int_equal(patched.requests.count, 1);
        assert_int_equal(patched.requests.items->action, FORCE_DELETE_POD);
        reconcile_forget(&reconciler, &forgotten);
    }
}

static void a_refusal_keeps_its_words_when_more_requests_follow(void **state) {
    struct reconciler reconciler = {0};
    CLEANUP(snapshot_clear) struct snapshot snapshot = {&config, .now = SECONDS(200)};
    *LIST_APPEND(snapshot.observed.pods) = (struct observed_pod){&lost};
    autoeffects planned = {0}, refused = {0}, deleted = {0}, forgotten = {0};
    reconcile_plan(&reconciler, &snapshot, &planned);
    // It stands for a create that goes out with the patch, which only a job's plan has.
    planned.requests.items->verb = VERB_CREATE;
    reconcile_reply(&reconciler, NULL, planned.requests.items,
                    &(struct kube_reply){403, false, "Forbidden", "exceeded quota"}, &refused);
    assert_string_equal(refused.new_refusal->message, "exceeded quota");
    reconcile_reply(&reconciler, NULL, refused.requests.items, &(struct kube_reply){200, true, "", ""},
                    &deleted);
    assert_null(deleted.new_refusal);
    assert_string_equal(refused.new_refusal->message, "exceeded quota");
    assert_int_equal(deleted.result, RECONCILE_FAILED);
    reconcile_forget(&reconciler, &forgotten);
}

static void a_job_of_many_pods_leaves_room_for_the_requests_of_others(void **state) {
    struct reconciler reconciler = {0};
    CLEANUP(snapshot_clear) struct snapshot snapshot = {&config, .now = SECONDS(200)};
    struct pod pods[20];
    char names[COUNT_OF(pods)][2] = {0};
    for (size_t i = 0; i < COUNT_OF(pods); i++) {
        names[i][0] = (char)('a' + i);
        pods[i] = (struct pod){.meta = {.name = names[i], .uid = names[i]}};
        *LIST_APPEND(snapshot.observed.pods) = (struct observed_pod){&pods[i]};
    }
    autoeffects planned = {0}, forgotten = {0};
    reconcile_plan(&reconciler, &snapshot, &planned);
    assert_int_equal(planned.requests.count, 16);
    size_t later = 0;
    FOR_EACH (request, planned.requests) {
        autoeffects answered = {0};
        reconcile_reply(&reconciler, NULL, request, &(struct kube_reply){200, true, "", ""}, &answered);
        later += answered.requests.count;
    }
    assert_in_range(later, 4, 16);
    reconcile_forget(&reconciler, &forgotten);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lost_pod_is_forced_out_only_once_its_patch_is_answered),
        cmocka_unit_test(a_job_of_many_pods_leaves_room_for_the_requests_of_others),
        cmocka_unit_test(a_refusal_keeps_its_words_when_more_requests_follow)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
