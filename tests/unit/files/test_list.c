#include "testing.h"

#include <ffdl/files/list.h>

#include <unistd.h>

static void a_listing_that_cannot_be_read_back_does_not_pass_for_a_shorter_one(void **state) {
    struct error error;
    autofolder *folder = create_test_folder();
    autofilelist list = {0};
    assert_true(file_list_open(&list, folder, &error));
    for (int i = 0; i < 10000; i++)
        assert_true(file_list_add(&list, &(struct listed_file){"a", .key = "data/a"}, &error));
    file_list_rewind(&list);
    assert_int_equal(ftruncate(fileno(list.file), 14 * 5000), 0); // between two files
    int count = 0;
    for (const struct listed_file *file; (file = file_list_next(&list)); count++)
        assert_string_equal(file->path, "a");
    assert_false(file_list_check(&list, &error));
    assert_in_range(count, 1, 9999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_that_cannot_be_read_back_does_not_pass_for_a_shorter_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
