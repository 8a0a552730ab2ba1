#include <ffdl/helper/checkpoints/local/folders.h>
#include <ffdl/helper/storage/session/paths.h>
#include <ffdl/protocol/files.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEPTH_LIMIT 80 // with the root's own path, within TREE_DEPTH_LIMIT

void folders_init(struct folders *folders, const struct helper_setup *setup, const char *job_dir,
                  bool paths_are_linked) {
    *folders = (struct folders){.job_dir = job_dir, .is_remote = setup->has_workspace};
    *LIST_APPEND(folders->roots) =
        (struct root){text_copy(CHECKPOINTS_FOLDER), path_join(setup->result_dir, CHECKPOINTS_FOLDER)};
    autofree char *working = setup->code.to ? text_copy(setup->code.to) : path_join(job_dir, MODEL_FOLDER);
    FOR_EACH (path, setup->checkpoint_paths) {
        if (folders->roots.count == FILE_ROOT_LIMIT)
            break;
        char *name = path_join(LINKED_PATHS_FOLDER, *path);
        *LIST_APPEND(folders->roots) = (struct root){
            name, paths_are_linked ? path_join(setup->result_dir, name) : path_join(working, *path)};
        texts_append(&folders->path_names, name);
    }
    folders->fixed = folders->roots.count;
}

// From the last, since a link's name lies within a fixed root.
char *folders_locate(const struct folders *folders, const char *name) {
    for (const struct root *root = folders->roots.items + folders->roots.count;
         root-- > folders->roots.items;)
        if (path_is_within(name, root->name))
            return path_join(root->path, name + strlen(root->name));
    return NULL;
}

char *folders_name(const struct folders *folders, const char *path) {
    FOR_EACH (root, folders->roots)
        if (path_is_within(path, root->path))
            return path_join(root->name, path + strlen(root->path));
    return NULL;
}

int folders_open_file(const struct folders *folders, const char *name, struct stat *status,
                      struct error *error) {
    autofree char *path = folders_locate(folders, name);
    return tree_open_file(TREE_TOP, text_or(path, ""), status, error);
}

// A program can set a file's modification time back, but not its time of change.
uint64_t version_of(const char *name, const struct stat *status) {
    int64_t facts[] = {status->st_mode & S_IFMT, status->st_size, time_in_nanoseconds(status->st_mtim),
                       time_in_nanoseconds(status->st_ctim), (int64_t)status->st_ino};
    return hash_bytes(hash_bytes(0, name, strlen(name)), facts,
                      S_ISDIR(status->st_mode) ? sizeof *facts : sizeof facts);
}

struct scan {
    struct folders *folders;
    bool follows_links;
    folders_visit *visit;
    void *context;
};

static void leave_out(struct folders *folders, const char *name, const char *why) {
    if (!folders->obstacle)
        folders->obstacle = text_format("%.300s %s", name, why);
}

static bool is_in_a_root(const struct folders *folders, const char *path) {
    for (size_t i = 0; i < folders->fixed; i++)
        if (path_is_within(path, folders->roots.items[i].path) ||
            path_is_within(folders->roots.items[i].path, path))
            return true;
    return false;
}

// The scratch folder goes with the pod, so a link into it stands for what it leads to. It becomes a root.
static bool adopt_link(struct folders *folders, const char *name, const char *link) {
    autofree char *clean = path_join(link, NULL);
    const char *scratch = path_is_within(clean, folders->job_dir) ? folders->job_dir : JOB_DIR;
    if (*link != '/' || !path_is_within(clean, scratch) || folders->roots.count == FILE_ROOT_LIMIT)
        return false;
    autofree char *path = path_join(folders->job_dir, clean + strlen(scratch));
    struct error ignored;
    struct stat status;
    if (is_in_a_root(folders, path) || !tree_stat(TREE_TOP, path, &status, &ignored) ||
        S_ISLNK(status.st_mode))
        return false;
    *LIST_APPEND(folders->roots) = (struct root){text_copy(name), STEAL(path)};
    return true;
}

// After a failed stat. Any other fault must not pass for a deletion, which the next cut would commit.
static bool has_vanished(const char *name, struct error *error) {
    return errno == ENOENT || errno == ESTALE || store_fail_errno(error, "cannot use %.300s", name);
}

// Sets *enters for a folder that can be.
static bool visit_entry(struct scan *scan, bool may_adopt, const char *name, struct tree_entry found,
                        bool *enters, struct error *error) {
    struct stat *status = &found.status;
    // An NFS client answers from its cache for up to a minute, unless it is told to ask.
    if (scan->folders->is_remote &&
        (statx(found.folder, found.name, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
               &(struct statx){0}) != 0 ||
         fstatat(found.folder, found.name, status, AT_SYMLINK_NOFOLLOW) != 0))
        return has_vanished(name, error);
    if (strlen(name) >= PATH_MAX) {
        leave_out(scan->folders, name, "has too long a path. Keep within 4095 bytes");
        return true;
    }
    char link[PATH_MAX] = "";
    bool is_link =
        S_ISLNK(status->st_mode) && readlinkat(found.folder, found.name, link, sizeof link - 1) > 0;
    if (!(is_link || S_ISDIR(status->st_mode) || S_ISREG(status->st_mode)) || is_nfs_leftover(found.name) ||
        (is_link && may_adopt && adopt_link(scan->folders, name, link)))
        return true;
    if (S_ISDIR(status->st_mode) && path_depth(name) > DEPTH_LIMIT)
        leave_out(scan->folders, name, "is nested too deeply. Keep within 80 folders");
    else if (S_ISDIR(status->st_mode) && !is_readable(&found) && errno != ENOENT)
        leave_out(scan->folders, name,
                  "cannot be read by the helper. Make it readable to all, or set runAsUser in podTemplate");
    else
        *enters = S_ISDIR(status->st_mode);
    struct entry entry = {.path = (char *)name,
                          .link = is_link ? link : NULL,
                          .size = S_ISREG(status->st_mode) ? status->st_size : 0,
                          .modified = time_in_nanoseconds(status->st_mtim),
                          .version = version_of(name, status),
                          .mode = (uint16_t)((status->st_mode & S_IFMT) |
                                             (own_mode(found.folder, found.name, status) & ACCESSPERMS))};
    return scan->visit(scan->context, &entry, time_in_nanoseconds(status->st_ctim), error);
}

static bool scan_root(struct scan *scan, size_t index, struct error *error) {
    struct folders *folders = scan->folders;
    const struct root root = folders->roots.items[index]; // the list may move
    bool is_fixed = index < folders->fixed, may_adopt = is_fixed && scan->follows_links, enters = false;
    const char *leaf = strrchr(root.path, '/') + 1;
    autofree char *above = text_copy_bytes(root.path, (size_t)(leaf - root.path));
    struct tree_entry top = {root.name, leaf};
    autoclose int parent = top.folder = open_folder_safely(above, false, error);
    if (parent < 0 && error->code != STORE_NOT_FOUND)
        leave_out(folders, root.name, error->message);
    if (parent < 0)
        return true;
    if (fstatat(parent, leaf, &top.status, AT_SYMLINK_NOFOLLOW) != 0)
        return has_vanished(root.name, error);
    enters = is_fixed && S_ISDIR(top.status.st_mode) && is_readable(&top);
    if (!enters && !visit_entry(scan, may_adopt, root.name, top, &enters, error))
        return false;
    if (!enters)
        return true;
    autowalk *walk = tree_walk_open(parent, leaf);
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        autofree char *name = text_join(root.name, '/', entry->path + strlen(leaf) + 1);
        bool is_entered = false;
        if (!visit_entry(scan, may_adopt, name, *entry, &is_entered, error))
            return false;
        if (!is_entered)
            tree_walk_skip(walk);
    }
    return tree_walk_check(walk, error) || error->code == STORE_NOT_FOUND;
}

bool folders_scan(struct folders *folders, bool follows_links, folders_visit *visit, void *context,
                  struct error *error) {
    struct scan scan = {folders, follows_links, visit, context};
    while (folders->roots.count > folders->fixed) {
        struct root *root = &folders->roots.items[--folders->roots.count];
        free(root->name);
        free(root->path);
    }
    free(STEAL(folders->obstacle));
    for (size_t i = 0; i < folders->roots.count; i++)
        if (!scan_root(&scan, i, error))
            return false;
    return true;
}
