// Walks and removes trees, holding one open folder for each level.
#include <ffdl/files.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct tree_walk {
    struct {
        DIR *folder;
        size_t path_length;
    } levels[TREE_DEPTH_LIMIT + 1];
    size_t depth;
    struct buffer path;
    struct tree_entry entry;
    bool enter_next;
    struct error failure;
};

static bool push(struct tree_walk *walk, int descriptor, struct error *error) {
    if (walk->depth == COUNT_OF(walk->levels)) {
        close(descriptor);
        return store_fail(error, STORE_INVALID, "over %d folders are nested in %s", TREE_DEPTH_LIMIT,
                          walk->path.data);
    }
    DIR *folder = fdopendir(descriptor);
    if (!folder) {
        (void)store_fail_errno(error, "cannot list %s", walk->path.data);
        close(descriptor);
        return false;
    }
    if (walk->path.length > 0 && !text_ends_with(walk->path.data, "/"))
        buffer_append_text(&walk->path, "/");
    walk->levels[walk->depth].folder = folder;
    walk->levels[walk->depth++].path_length = walk->path.length;
    return true;
}

struct tree_walk *tree_walk_open(int root, const char *path) {
    struct tree_walk *walk = allocate(sizeof *walk);
    buffer_append_text(&walk->path, path);
    int folder = tree_open_folder(root, path, false, &walk->failure);
    if (folder >= 0)
        push(walk, folder, &walk->failure);
    return walk;
}

static bool has_vanished(void) {
    return errno == ENOENT || errno == ESTALE || errno == ENOTDIR || errno == ELOOP;
}

static bool enter_last(struct tree_walk *walk, struct error *error) {
    walk->enter_next = false;
    int folder =
        openat(walk->entry.folder, walk->entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0)
        return push(walk, folder, error);
    return has_vanished() || store_fail_errno(error, "cannot list %s", walk->path.data);
}

// False at the end too.
static bool step(struct tree_walk *walk, struct error *error) {
    if (walk->enter_next && !enter_last(walk, error))
        return false;
    while (walk->depth > 0) {
        DIR *folder = walk->levels[walk->depth - 1].folder;
        size_t name_at = walk->levels[walk->depth - 1].path_length;
        walk->path.data[walk->path.length = name_at] = '\0';
        errno = 0;
        const struct dirent *found = readdir(folder);
        if (!found && errno != 0 && !has_vanished())
            return store_fail_errno(error, "cannot list %s", text_or(walk->path.data, "the folder"));
        if (!found) {
            closedir(walk->levels[--walk->depth].folder);
            continue;
        }
        if (text_equal(found->d_name, ".") || text_equal(found->d_name, ".."))
            continue;
        buffer_append_text(&walk->path, found->d_name);
        walk->entry = (struct tree_entry){walk->path.data, walk->path.data + name_at, dirfd(folder)};
        if (fstatat(dirfd(folder), found->d_name, &walk->entry.status, AT_SYMLINK_NOFOLLOW) == 0) {
            walk->enter_next = S_ISDIR(walk->entry.status.st_mode);
            return true;
        }
        if (!has_vanished())
            return store_fail_errno(error, "cannot use %s", walk->path.data);
    }
    return false;
}

const struct tree_entry *tree_walk_next(struct tree_walk *walk) {
    return !walk->failure.code && step(walk, &walk->failure) ? &walk->entry : NULL;
}

bool tree_walk_check(const struct tree_walk *walk, struct error *error) {
    if (walk->failure.code)
        *error = walk->failure;
    return !walk->failure.code;
}

void tree_walk_skip(struct tree_walk *walk) {
    walk->enter_next = false;
}

void tree_walk_close(struct tree_walk **walk) {
    if (!*walk)
        return;
    while ((*walk)->depth > 0)
        closedir((*walk)->levels[--(*walk)->depth].folder);
    buffer_free(&(*walk)->path);
    free(STEAL(*walk));
}

bool tree_is_empty(int root, const char *path) {
    autowalk *walk = tree_walk_open(root, path);
    return !tree_walk_next(walk);
}

static bool empty_folder(int root, const char *path, struct error *error) {
    autowalk *walk = tree_walk_open(root, path);
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        tree_walk_skip(walk);
        if (!tree_remove(root, entry->path, error))
            return false;
    }
    return tree_walk_check(walk, error) || error->code == STORE_NOT_FOUND;
}

bool tree_remove(int root, const char *path, struct error *error) {
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(root, path, false, name, error);
    if (parent < 0)
        return error->code == STORE_NOT_FOUND;
    if (text_equal(name, "."))
        return empty_folder(root, "", error);
    if (unlinkat(parent, name, 0) == 0)
        return true;
    if (errno == EISDIR) {
        if (!empty_folder(root, path, error))
            return false;
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
            return true;
    }
    return errno == ENOENT || store_fail_errno(error, "cannot remove %s", path);
}
