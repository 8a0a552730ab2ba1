// What the simulation meets too seldom to be sure of.
#include "testing.h"

#include <ffdl/operator/reconcile/step.h>

static void a_lost_pod_is_forced_out_only_once_its_patch_is_answered(void **state) {
    static const struct config config;
    static const int codes[] = {200, 403, 500, 0};
    struct pod lost = {.meta = {.name = "job-0", .uid = "pod", .deletion_time = SECONDS(1)},
                       .node_silent_since = SECONDS(1),
                       .node_tolerations = {{1, 300}}};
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lost_pod_is_forced_out_only_once_its_patch_is_answered)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
