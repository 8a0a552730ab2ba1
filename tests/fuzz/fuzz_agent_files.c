// Whatever a reply holds, the listener gets only sound entries that lie beneath a root.
#include "helper/agent/files.c" // NOLINT(bugprone-suspicious-include): fuzz targets link no program

#include "require.h"

static bool check_entry(void *context, const struct file_entry *entry, const char *path) {
    (void)context;
    autofree char *ended = text_join(path, '/', "");
    REQUIRE(text_starts_with(path, "/a/") || text_starts_with(path, "/b/c/"));
    REQUIRE(!text_contains(ended, "//") && !text_contains(ended, "/./") && !text_contains(ended, "/../"));
    REQUIRE(strlen(path) < FILE_PATH_SIZE && entry->size >= 0 && !entry->is_last);
    REQUIRE(S_ISREG(entry->mode) || S_ISDIR(entry->mode) || S_ISLNK(entry->mode));
    return true;
}

static void check_reply(const char *reply, size_t length) {
    static const struct file_request request = {.roots = {"/a", "/b/c"}};
    struct agent_files_reader reader = {&request, &(struct agent_files_listener){check_entry}};
    struct error error;
    REQUIRE(agent_files_read(&reader, reply, length, &error) || (error.code > 0 && error.code != ECANCELED));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    check_reply((const char *)data, length);
    autobuffer as_path = {0};
    buffer_append(&as_path, &(struct file_entry){.mode = S_IFREG}, sizeof(struct file_entry));
    buffer_append_text(&as_path, "/a");
    buffer_append(&as_path, data, length);
    check_reply(as_path.data, as_path.length + 1);
    return 0;
}
