// When the count of learners is worth a write of its own.
#include "model.h"

// Both pods take ten seconds to pull their image, and then the first starts.
static struct model *start_one_of_two(void) {
    struct model *model = model_create("learners: 2");
    model->fate[0].waiting_reason = model->fate[1].waiting_reason = "ContainerCreating";
    model_run(model, 10);
    model->fate[0].waiting_reason = NULL;
    model->pods[0].up_time = model->cluster->now;
    model_run(model, 1);
    return model;
}

static void learners_that_start_together_share_the_write_of_the_attempt(void **state) {
    automodel *model = start_one_of_two();
    model->fate[1].waiting_reason = NULL;
    model->pods[1].up_time = model->cluster->now;
    model_run(model, 5);
    assert_string_equal(model->job.status.phase, "Running");
    assert_int_equal(model->status_writes, 2); // Pending, Running
}

static void a_learner_that_starts_alone_is_counted(void **state) {
    automodel *model = start_one_of_two();
    model_run(model, 2);
    assert_string_equal(model->job.status.learners, "1/2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(learners_that_start_together_share_the_write_of_the_attempt),
        cmocka_unit_test(a_learner_that_starts_alone_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
