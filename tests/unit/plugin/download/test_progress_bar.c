#include "testing.h"

#include "plugin/download/progress_bar.h"

#include <string.h>

static void a_progress_bar_fits_its_terminal(void **state) {
    struct progress_bar bar = {.total_bytes = 400 * MIB, .done_bytes = 100 * MIB};
    autofree char *text = progress_bar_text(&bar, SECONDS(10), 80);
    assert_contains(text, " 25% [#####---------------] 100");
    assert_contains(text, "0:00:31 left");
    for (int columns = 1; columns < 200; columns++) {
        autofree char *fitted = progress_bar_text(&bar, SECONDS(10), columns);
        assert_true(strlen(fitted) < (size_t)columns);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_progress_bar_fits_its_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
