#include "testing.h"

#include <ffdl/helper/results/round/upload_index.h>

#include <stdio.h>
#include <unistd.h>

#define PATHS 3000

static struct error error;

static int64_t size_of_index(int root) {
    struct stat status;
    assert_true(tree_stat(root, "index", &status, &error));
    return status.st_size;
}

static void put(struct upload_index *uploads, const char *path, uint64_t version, const char *text) {
    struct result_entry entry = {version ? RESULT_STORED : RESULT_FORGOTTEN, FROM_RESULTS, LOCATION_PLAIN,
                                 .version = version};
    snprintf(entry.path, sizeof entry.path, "%s", path);
    snprintf(entry.text, sizeof entry.text, "%s", text);
    assert_true(upload_index_put(uploads, &entry, &error));
}

static void test_it_agrees_with_an_array_across_restarts(void **state) {
    autofolder *folder = create_test_folder();
    autoclose int root = tree_open_root(folder, false, &error);
    static uint64_t versions[PATHS]; // 0: forgotten
    uint64_t seed = 7;
    for (int restart = 0; restart < 6; restart++) {
        autouploads *uploads = upload_index_open(root, "index", &error);
        struct result_entry entry;
        int expected = 0, visited = 0;
        for (int i = 0; i < PATHS; i++) {
            autofree char *path = text_format("a b/%d\n\xc3\xa9", i);
            assert_int_equal(upload_index_find(uploads, path, &entry) ? entry.version : 0, versions[i]);
            versions[i] = random_below(&seed, 4) ? 0 : 1 + random_below(&seed, UINT64_MAX);
            put(uploads, path, versions[i], versions[i] % 2 ? "a link's target" : "");
            expected += versions[i] != 0;
        }
        for (int64_t cursor = 0; upload_index_next(uploads, &cursor, &entry);)
            visited++;
        assert_int_equal(visited, expected);
    }
    int64_t wasteful = size_of_index(root);
    autouploads *compacted = upload_index_open(root, "index", &error);
    assert_non_null(compacted);
    assert_true(size_of_index(root) < wasteful / 2);
}

static void test_a_torn_record_is_dropped_and_the_rest_kept(void **state) {
    autofolder *folder = create_test_folder();
    autoclose int root = tree_open_root(folder, false, &error);
    struct upload_index *uploads = upload_index_open(root, "index", &error);
    put(uploads, "whole", 2, "");
    put(uploads, "torn-by-a-crash", 3, "");
    upload_index_close(&uploads);
    autofree char *path = text_format("%s/index", folder);
    assert_int_equal(truncate(path, size_of_index(root) - 3), 0);

    uploads = upload_index_open(root, "index", &error);
    put(uploads, "new", 5, "");
    upload_index_close(&uploads);
    autouploads *reopened = upload_index_open(root, "index", &error);
    struct result_entry entry;
    int64_t cursor = 0;
    assert_true(upload_index_next(reopened, &cursor, &entry));
    assert_string_equal(entry.path, "whole");
    assert_int_equal(entry.version, 2);
    assert_true(upload_index_next(reopened, &cursor, &entry));
    assert_string_equal(entry.path, "new");
    assert_false(upload_index_next(reopened, &cursor, &entry));
}

// In a workspace the learner can write to the upload index, whose paths become keys to delete.
static void test_a_path_that_leads_out_is_not_read_and_a_link_not_followed(void **state) {
    autofolder *folder = create_test_folder();
    autoclose int root = tree_open_root(folder, false, &error);
    char record[RESULT_RECORD_LIMIT];
    struct result_entry entry = {RESULT_STORED, FROM_RESULTS, LOCATION_PLAIN, .path = "a/../../other"};
    autobuffer text = {0};
    buffer_append_text(&text, RESULT_LIST_HEADER);
    buffer_append(&text, record, result_entry_format(record, &entry));
    assert_true(tree_write(root, "index", text.data, text.length, &error));
    assert_true(tree_link(root, "link", "index", &error));
    assert_null(upload_index_open(root, "link", &error));

    autouploads *uploads = upload_index_open(root, "index", &error);
    assert_false(upload_index_next(uploads, &(int64_t){0}, &entry));
}

static void test_learners_rank_by_number_and_before_other_roles(void **state) {
    static const char *const members[] = {"learner-1", "learner-2", "learner-10", "chief-1", "learner-aid-1"};
    for (size_t i = 1; i < COUNT_OF(members); i++)
        assert_true(member_compare_ranks(members[i - 1], members[i]) < 0 &&
                    member_compare_ranks(members[i], members[i - 1]) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_agrees_with_an_array_across_restarts),
        cmocka_unit_test(test_a_torn_record_is_dropped_and_the_rest_kept),
        cmocka_unit_test(test_a_path_that_leads_out_is_not_read_and_a_link_not_followed),
        cmocka_unit_test(test_learners_rank_by_number_and_before_other_roles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
