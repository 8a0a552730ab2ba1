// The warning NotDistributed.
#include "model.h"

static void every_learner_must_have_seen_no_other(void **state) {
    automodel *model = model_running("learners: 2");
    model->processes[0].report.contact = CONTACT_NONE;
    model_run(model, 10);
    assert_int_equal(model->job.status.warnings.count, 0);
    model->processes[1].report.contact = CONTACT_NONE;
    model_run(model, 10);
    assert_contains(model_warning(model, "NotDistributed"), "The 2 learners have not connected");
}

static void one_end_of_a_connection_withdraws_it(void **state) {
    automodel *model = model_running("learners: 2");
    model->processes[0].report.contact = model->processes[1].report.contact = CONTACT_NONE;
    model_run(model, 10);
    assert_int_equal(model->job.status.warnings.count, 1);
    model->processes[1].report.contact = CONTACT_MADE;
    model_run(model, 10);
    assert_int_equal(model->job.status.warnings.count, 0);
}

static void a_lone_learner_gets_none_whatever_it_says(void **state) {
    automodel *model = model_running("learners: 1");
    model->processes[0].report.contact = CONTACT_NONE;
    model_run(model, 10);
    assert_int_equal(model->job.status.warnings.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_learner_must_have_seen_no_other),
        cmocka_unit_test(one_end_of_a_connection_withdraws_it),
        cmocka_unit_test(a_lone_learner_gets_none_whatever_it_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
