#include <ffdl/helper/storage/session/paths.h>

#include <fcntl.h>
#include <unistd.h>

int open_folder_safely(const char *path, bool create, struct error *error) {
    autoclose int top = tree_open_root("/", false, error);
    return top < 0 ? -1 : tree_open_folder(top, path, create, error);
}

bool is_readable(const struct tree_entry *entry) {
    return faccessat(entry->folder, entry->name, S_ISDIR(entry->status.st_mode) ? R_OK | X_OK : R_OK, 0) == 0;
}

bool is_temp_file(const char *name) {
    return text_starts_with(name, TEMP_FILE_PREFIX);
}

char *staging_folder(const char *member, int64_t attempt) {
    return text_format(STAGING_FOLDER "%s/%lld/", member, (long long)attempt);
}

bool is_text_log(const char *path) {
    static const char *const endings[] = {".txt", ".log", ".out", ".err", ".csv", ".jsonl"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return false;
}
