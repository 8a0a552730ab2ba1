// A root folder, inside an outer one whose only other entry is the file "secret".
#pragma once

#include "testing.h"

#include <ffdl/files.h>

struct sandbox {
    char *path;
    int outer, root;
    struct error error;
};

int sandbox_create(void **state);
int sandbox_check_and_remove(void **state); // fails if anything outside the root has changed
#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, sandbox_create, sandbox_check_and_remove)

void assert_file_holds(int root, const char *path, const char *text);
size_t count_entries(int root, const char *path);
