// The saved listing of an input, which training code can write.
#include "require.h"

#include <ffdl/files/list.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error;
    autofilelist list = {.file = tmpfile()};
    if (!list.file || !file_list_append_bytes(&list, data, size, &error))
        return 0;
    file_list_rewind(&list);
    for (const struct listed_file *file; (file = file_list_next(&list));)
        REQUIRE(file->size >= 0 && list.offset <= list.length &&
                text_starts_with(file->etag, file->checksum));
    return 0;
}
