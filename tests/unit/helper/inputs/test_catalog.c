#include "testing.h"

#include "helper/inputs/catalog.h"

#include <ffdl/store/s3.h>

#include <unistd.h>

static void a_listing_that_cannot_be_read_back_does_not_pass_for_a_shorter_one(void **state) {
    struct error error;
    autofolder *folder = create_test_folder();
    autocatalog catalog = {0};
    assert_true(catalog_begin(&catalog, folder, &error));
    for (int i = 0; i < 10000; i++)
        assert_true(catalog_add(&catalog, &(struct s3_object){.key = "data/a", .path = "a"}, &error));
    assert_true(catalog_seal(&catalog, &error));
    assert_int_equal(ftruncate(fileno(catalog.file), 50000), 0);
    int count = 0;
    for (const struct s3_object *object = catalog_first(&catalog); object; object = catalog_next(&catalog))
        count++;
    assert_in_range(count, 1, 9999);
    assert_false(catalog_was_read(&catalog, &error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_that_cannot_be_read_back_does_not_pass_for_a_shorter_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
