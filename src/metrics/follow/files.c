#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Gives the folder that holds the path's last part, and leaves that part in `name`.
static int open_parent(char *path, const char **name) {
    int folder = open("/", O_PATH | O_CLOEXEC);
    char *rest = NULL;
    *name = text_or(strtok_r(path, "/", &rest), ".");
    for (const char *next; folder >= 0 && (next = strtok_r(NULL, "/", &rest)); *name = next) {
        autoclose int above = folder;
        folder = openat(above, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder;
}

static bool is_regular(const struct stat *found) {
    errno = S_ISLNK(found->st_mode) ? ELOOP : EINVAL;
    return S_ISREG(found->st_mode);
}

int open_regular_file(const char *path, int flags) {
    autofree char *parts = text_copy(path);
    const char *name;
    autoclose int folder = open_parent(parts, &name);
    struct stat found;
    if (folder < 0 || (fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 && !is_regular(&found)))
        return -1;
    // It may have been swapped since that look.
    int file = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
    if (file >= 0 && (fstat(file, &found) != 0 || !is_regular(&found)))
        close_descriptor(&file);
    return file;
}

static void enter(struct search *search, int above, const char *name, const char *path) {
    int descriptor = openat(above, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (!folder) {
        if (errno == EACCES)
            text_replace(&search->forbidden, path);
        close_descriptor(&descriptor);
        return;
    }
    search->folders[search->depth] = folder;
    search->paths[search->depth++] = text_copy(path);
}

static void leave(struct search *search) {
    closedir(search->folders[--search->depth]);
    free(search->paths[search->depth]);
}

void search_start(struct search *search, const char *root) {
    search_stop(search);
    autofree char *parts = text_copy(root);
    const char *name;
    autoclose int above = open_parent(parts, &name);
    if (above >= 0)
        enter(search, above, name, root);
}

// Some network file systems give no type with an entry.
static unsigned char type_of(DIR *folder, const struct dirent *entry) {
    struct stat found;
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &found, AT_SYMLINK_NOFOLLOW) == 0)
        return IFTODT(found.st_mode);
    return entry->d_type;
}

const char *search_step(struct search *search, bool *is_folder) {
    DIR *folder = search->folders[search->depth - 1];
    const struct dirent *entry = readdir(folder);
    if (!entry) {
        leave(search);
        return NULL;
    }
    // Hidden files are the drafts of copying programs, or `.` and `..`.
    unsigned char type = entry->d_name[0] == '.' ? DT_UNKNOWN : type_of(folder, entry);
    *is_folder = type == DT_DIR;
    return type == DT_REG || (*is_folder && search->depth < SEARCH_DEPTH_LIMIT) ? entry->d_name : NULL;
}

void search_enter(struct search *search, const char *name) {
    autofree char *path = text_join(search->paths[search->depth - 1], '/', name);
    enter(search, dirfd(search->folders[search->depth - 1]), name, path);
}

void search_stop(struct search *search) {
    while (search->depth > 0)
        leave(search);
    text_replace(&search->forbidden, NULL);
}
