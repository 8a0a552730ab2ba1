// It holds one open folder for each level, so its memory does not grow with the number of files.
#include <ffdl/agent/files.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct position {
    char path[FILE_PATH_SIZE];
    size_t top_length;
    int depth;
};

bool is_kept_kind(mode_t mode) {
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
}

int64_t modified_time(const struct stat *found) {
    return time_in_nanoseconds(found->st_mtim);
}

int64_t changed_time(const struct stat *found) {
    return time_in_nanoseconds(found->st_ctim);
}

void refresh_attributes(int parent, const char *name) {
    statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &(struct statx){0});
}

const char *next_name(DIR *folder) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

void close_folder(DIR **folder) {
    if (*folder)
        closedir(*folder);
}

static bool walk_folder(struct walk *walk, struct position *at, int parent, const char *name);

static bool visit(struct walk *walk, struct position *at, int parent, const char *name) {
    struct node node = {parent, name, at->path, at->path + at->top_length};
    if (walk->is_fresh)
        refresh_attributes(parent, name);
    if (fstatat(parent, name, &node.found, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || error_from_errno(&walk->call->error, "cannot look at %s", at->path);
    if (walk->enter && !walk->enter(walk, &node))
        return false;
    if (!S_ISDIR(node.found.st_mode) || walk->skips_folder)
        return true;
    if (at->depth == FILE_DEPTH_LIMIT)
        return call_fail(walk->call, ELOOP, "folders are nested more than %d deep at %s", FILE_DEPTH_LIMIT,
                         at->path);
    at->depth++;
    bool is_walked = walk_folder(walk, at, parent, name);
    at->depth--;
    return is_walked && (!walk->leave || walk->leave(walk, &node));
}

static bool walk_folder(struct walk *walk, struct position *at, int parent, const char *name) {
    struct file_call *call = walk->call;
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return true;
    autodir *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        error_from_errno(&call->error, "cannot open the folder %s", at->path);
        close_descriptor(&descriptor);
        return false;
    }
    size_t length = strlen(at->path);
    for (const char *child; errno = 0, (child = next_name(folder));) {
        if (is_nfs_leftover(child) && !walk->sees_nfs_leftovers)
            continue;
        size_t size = strlen(child) + 1;
        if (length + 1 + size > sizeof at->path)
            return call_fail(call, ENAMETOOLONG, "a path is longer than %d bytes in %s", FILE_PATH_SIZE - 1,
                             at->path);
        at->path[length] = '/';
        memcpy(at->path + length + 1, child, size);
        if (!call_goes_on(call) || !visit(walk, at, descriptor, child))
            return false;
        at->path[length] = '\0';
    }
    return errno == 0 || error_from_errno(&call->error, "cannot read the folder %s", at->path);
}

bool walk_beneath(struct walk *walk, const char *top) {
    struct position at = {.top_length = strlen(top)};
    if (at.top_length >= sizeof at.path)
        return call_fail(walk->call, ENAMETOOLONG, "a path is longer than %d bytes: %s", FILE_PATH_SIZE - 1,
                         top);
    memcpy(at.path, top, at.top_length);
    return walk_folder(walk, &at, AT_FDCWD, top);
}

bool walk_roots(struct walk *walk) {
    FOR_EACH_ROOT (root, walk->call->request)
        if (!walk_beneath(walk, root))
            return false;
    return true;
}
