#include "testing.h"

#include "plugin/tensorboard/mirror.h"

#include <string.h>
#include <unistd.h>

#define EVENTS "runs/" EVENT_FILE_PREFIX ".1"

static bool send_part(struct mirror_feed *feed, const char *path, int64_t offset, const char *text) {
    struct export_sink sink = mirror_sink(feed);
    struct error error;
    return sink.on_begin(feed, &(struct export_file){path, .offset = offset}, &error) &&
           sink.on_data(feed, text, strlen(text), &error) && sink.on_end(feed, &error);
}

static void a_file_grows_in_place_from_pods_and_the_store_and_nothing_else_is_written(void **state) {
    autofolder *folder = create_test_folder();
    struct error error;
    autoclose int outer = tree_open_root(folder, false, &error);
    autoclose int root = tree_open_folder(outer, "job", true, &error);
    struct mirror mirror = {root};
    struct mirror_feed pod = {&mirror, {(char *[]){"job/model-code"}, 1}}, store = {&mirror};
    assert_true(send_part(&pod, "job/model-code/" EVENTS, 0, "one "));
    autoclose int reader = tree_open_file(root, EVENTS, NULL, &error);
    assert_true(send_part(&pod, "job/model-code/" EVENTS, 4, "two "));
    assert_true(send_part(&store, "learner-1/workdir/" EVENTS, 0, "one"));
    assert_true(send_part(&store, "learner-2/workdir/" EVENTS, 0, "one two three"));
    assert_false(send_part(&pod, EVENTS, 99, "after a hole"));
    mirror_feed_close(&pod);
    char text[32] = "";
    assert_int_equal(read(reader, text, sizeof text - 1), 13);
    assert_string_equal(text, "one two three");

    assert_true(send_part(&store, "../" EVENTS, 0, "outside") && send_part(&store, "model.pt", 0, "other"));
    assert_true(tree_remove(root, "runs", &error) && tree_is_empty(root, "") && tree_is_empty(outer, "runs"));
    texts_free(&mirror.warnings);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_grows_in_place_from_pods_and_the_store_and_nothing_else_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
