#include <ffdl/helper/storage/session/paths.h>
#include <ffdl/protocol/files.h>

#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

int open_folder_safely(const char *path, bool create, struct error *error) {
    return tree_open_folder(TREE_TOP, path, create, error);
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

// Where the command is another user, it must still be able to go on with the file.
void set_widened_mode(int file, mode_t own, bool is_folder, bool is_executable, bool is_for_other_user) {
    mode_t others = is_folder || is_executable ? 0777 : 0666;
    mode_t mode = own | (is_for_other_user ? others : is_folder ? S_IRWXU : S_IRUSR);
    char text[16];
    if (mode != own)
        fsetxattr(file, MODE_ATTRIBUTE, text, (size_t)snprintf(text, sizeof text, "%o %o", own, mode), 0);
    fchmod(file, mode);
}
