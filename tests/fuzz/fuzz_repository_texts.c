// What git prints, and what a repository or the Hub holds: tree entries, LFS pointers, addresses and links.
#include "store/git/clone.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    autofree char *text = text_copy_bytes(data, size);
    struct listed_file file;
    if (git_parse_pointer(text, &file) && (file.size < 0 || !text_is_hexadecimal(file.checksum, 64)))
        abort();
    autofree char *url = git_submodule_url(text, "https://forge.test/group/code.git");
    if (url && !text_starts_with(url, "https://") && !text_starts_with(url, "http://"))
        abort();
    autofree char *next = url_of_next_page(text);
    if (next && !text_contains(text, next))
        abort();
    autofree char *full_disk = text_format("%s: No space left on device", text);
    if (git_failure_of(text) == 0 || git_failure_of(full_disk) != STORE_DISK_FULL)
        abort();
    struct git_entry entry;
    if (git_parse_entry(text, &entry) && (entry.size < 0 || !is_commit(entry.object)))
        abort();
    return 0;
}
