#include "testing.h"

#include <ffdl/job/findings.h>

#include <string.h>

static const struct pod pod = {.node = "node1", .unschedulable = "0/1 nodes"};

static struct description describe_for(const struct job *job, struct finding finding) {
    const struct config config = {0};
    const struct observed observed = {.workload = &(struct workload){.child.meta.name = "a", .status = "{}"}};
    finding.member = &(struct member){job->groups.items, .name = "a-0", .pod = &pod};
    return describe(&(struct view){&config, job, &job->meta, &observed}, &finding);
}

static const struct job job = {.labels = "{\"kueue.x-k8s.io/priority-class\": \"high\"}",
                               .groups = {&(struct group){.role = "learner", .name = "a", .replicas = 1}, 1}};

static void each_kind_has_a_reason_of_the_table_and_a_whole_sentence(void **state) {
    for (enum finding_kind kind = FOUND_VERBATIM; kind < FINDING_KIND_COUNT; kind++) {
        struct finding finding = {kind, .name = "n", .evidence = "e", .reason = "SecretMissing",
                                  .because = FOUND_GPU_LOST};
        struct description description = describe_for(&job, finding);
        size_t length = strlen(description.text);
        if (!reason_named(reason_of(&finding))->name)
            fail_msg("%s is not in src/job/status/reasons.c", reason_of(&finding));
        if (length == 0)
            fail_msg("the kind after that of '%s' has no row in src/job/findings/kinds.c",
                     describe_for(&job, (struct finding){kind - 1, .evidence = "e"}).text);
        if (strchr(description.text, '{') || strstr(description.text, "  ") ||
            description.text[length - 1] == ' ')
            fail_msg("a word is unknown, or the reason has no remedy: '%s'", description.text);
    }
}

static void what_is_filled_in_stays_text(void **state) {
    struct finding finding = {FOUND_PULL_FAILED, .name = "{node}%s", .evidence = "{remedy"};
    assert_string_equal(describe_for(&job, finding).text,
                        "Pod a-0 cannot pull the image {node}%s. Check its name and tag, and "
                        "imagePullSecrets. The kubelet says: {remedy");
}

static void one_pod_of_several_is_named_with_its_learner_once(void **state) {
    const struct group group = {.role = "learner", .name = "a", .replicas = 2};
    struct member members[] = {{&group, .name = "a-0", .pod = &pod},
                               {&group, .name = "a-1", .rank = 1, .pod = &pod}};
    const struct observed observed = {.workload = &(struct workload){.child.meta.name = "a", .status = "{}"}};
    const struct config config = {0};
    const struct view view = {&config, &job, &job.meta, &observed, .members = {members, 2}};
    for (enum finding_kind kind = FOUND_VERBATIM; kind < FINDING_KIND_COUNT; kind++) {
        struct finding finding = {kind,
                                  .member = &members[1],
                                  .name = "n",
                                  .evidence = "e",
                                  .reason = "SecretMissing",
                                  .because = FOUND_GPU_LOST};
        struct description description = describe(&view, &finding);
        if (strstr(description.text, "a-1") && !strstr(description.text, "learner 2"))
            fail_msg("'%s'", description.text);
    }
    assert_string_equal(
        describe(&view, &(struct finding){FOUND_SLOW_INIT, .member = &members[1], .name = "n"}).text,
        "Pod a-1 (learner 2) is waiting for its init container n. See `kubectl logs a-1 -c n`.");
    assert_contains(describe(&view, &(struct finding){FOUND_EXIT, .member = &members[1]}).text,
                    "of learner 2 in pod a-1 exited");
}

static void long_evidence_leaves_room_for_the_remedy_and_cuts_no_character(void **state) {
    autobuffer evidence = {0};
    buffer_append_text(&evidence, "x");
    for (int i = 0; i < 1000; i++)
        buffer_append_text(&evidence, "é");
    assert_contains(
        describe_for(&job, (struct finding){FOUND_NO_SERVICE_ACCOUNT, .evidence = evidence.data}).text,
        "Create that service account.");
    assert_true(text_ends_with(
        describe_for(&job, (struct finding){FOUND_VERBATIM, .evidence = evidence.data + 1}).text, "é"));
}

static void doubt_and_finality_outrank_the_reasons_weight(void **state) {
    assert_int_equal(weight_of(&(struct finding){FOUND_DISK_LIMIT}), WEIGHT_FAILURE);
    assert_int_equal(weight_of(&(struct finding){FOUND_DISK_LIMIT, .certainty = FINAL}), WEIGHT_FATAL);
    assert_int_equal(weight_of(&(struct finding){FOUND_DISK_LIMIT, .certainty = PROVISIONAL}),
                     WEIGHT_TRANSIENT);
    assert_int_equal(weight_of(&(struct finding){FOUND_AWAITED}), WEIGHT_TRANSIENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_has_a_reason_of_the_table_and_a_whole_sentence),
        cmocka_unit_test(what_is_filled_in_stays_text),
        cmocka_unit_test(one_pod_of_several_is_named_with_its_learner_once),
        cmocka_unit_test(long_evidence_leaves_room_for_the_remedy_and_cuts_no_character),
        cmocka_unit_test(doubt_and_finality_outrank_the_reasons_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
