// A file of saved values, as a crash may leave it.
#include "require.h"

#include <ffdl/base.h>

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    autoclose int file = memfd_create("journal", MFD_CLOEXEC);
    autofree char *path = text_format("/proc/self/fd/%d", file);
    REQUIRE(file_write_all(file, data, size));
    struct error error = {0};
    autojson *found = json_load_saved(path, KIB, &error);
    REQUIRE(found || *error.message);

    // What is saved next is loaded, whatever came before it.
    static const char line[] = "\n{\"next\":true}";
    REQUIRE(file_write_all(file, line, sizeof line - 1));
    autojson *next = json_load_saved(path, size + sizeof line, &error);
    REQUIRE(json_flag_at(next, "next"));
    return 0;
}
