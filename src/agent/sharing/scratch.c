// Opens to a helper of another user what it stores of the job's scratch: the working folder, and what links
// lead to. The rest, such as a home folder's keys, stays as it is. This takes the steps of the helper's scan.
#include "scratch.h"

#include <ffdl/agent/files.h>
#include <ffdl/agent/workdir.h>
#include <ffdl/protocol/sharing.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOP_LIMIT 40 // as the kernel's

struct sharing {
    const struct share_request *request;
    char scratch[PATH_MAX]; // with no link in it
    char copies[PATH_MAX];  // the same, of the working folder on a volume; or ""
    struct exclusion exclusion;
};

// A folder that is stored: the results, the working folder, or what a link in `outer` leads to.
struct stored_tree {
    const char *path;
    bool is_results;
    bool is_of_workdir;
    const struct stored_tree *outer;
    int nesting;
};

static bool walk(const struct sharing *sharing, const struct stored_tree *tree, const char *path,
                 const char *name, int depth);

// To the helper alone, where the file system has ACLs.
static void open_to_helper(const struct sharing *sharing, const char *path, mode_t access) {
    autoclose int pinned = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat found;
    if (pinned >= 0 && fstat(pinned, &found) == 0 && !S_ISLNK(found.st_mode) &&
        !let_user_in(pinned, (uid_t)sharing->request->helper_uid, access & S_IRWXO))
        share_path(path, &found, access, sharing->request->helper_uid);
}

// Opens the folders above a path that has no link in it. False unless that is in the scratch itself: a
// dataset may be mounted below it, and is not ours to change.
static bool open_way(const struct sharing *sharing, const char *path) {
    if (!path_is_within(path, sharing->scratch))
        return false;
    if (text_equal(path, sharing->scratch))
        return true;
    autofree char *parent = path_parent(path);
    if (is_mount_point(AT_FDCWD, path) || !open_way(sharing, parent))
        return false;
    open_to_helper(sharing, parent, SEARCHABLE);
    return true;
}

// The helper reads each link on the way by itself.
static void open_way_to_hops(const struct sharing *sharing, const char *link, int *hops) {
    char target[PATH_MAX] = "", real[PATH_MAX];
    autofree char *parent = path_parent(link);
    if (readlink(link, target, sizeof target - 1) <= 0 || ++*hops > HOP_LIMIT || !realpath(parent, real))
        return;
    autofree char *own = text_join(real, '/', link + strlen(parent) + 1);
    open_way(sharing, own);
    autofree char *way = *target == '/' ? text_copy(target) : text_join(real, '/', target);
    for (char *slash; (slash = strrchr(way, '/')); *slash = '\0')
        open_way_to_hops(sharing, way, hops);
}

// On a volume, each of checkpoint.paths is a link to there, and the helper adds files beside them.
static void open_copies(const struct sharing *sharing, char *target) {
    while (strlen(target) > strlen(sharing->copies)) {
        *strrchr(target, '/') = '\0';
        open_to_helper(sharing, target, S_ISVTX | WRITABLE);
    }
}

static bool is_stored_anyway(const struct stored_tree *tree, const char *target) {
    struct stat found;
    for (; tree; tree = tree->outer)
        if (path_is_within(target, tree->path) &&
            (tree->outer || (stat(target, &found) == 0 && S_ISDIR(found.st_mode))))
            return true;
    return false;
}

// Returns whether the helper may put the content in place of the link, as it does on a volume.
static bool follow(const struct sharing *sharing, const struct stored_tree *tree, const char *link,
                   const char *name) {
    char target[PATH_MAX];
    open_way_to_hops(sharing, link, &(int){0});
    if (!realpath(link, target))
        return false;
    if (!tree->is_results && *sharing->copies && path_is_within(target, sharing->copies)) {
        open_copies(sharing, target);
        return false;
    }
    if (tree->nesting == NESTED_LINK_LIMIT || is_stored_anyway(tree, target) || !open_way(sharing, target))
        return false;
    walk(sharing, &(struct stored_tree){target, false, tree->is_of_workdir, tree, tree->nesting + 1}, target,
         name, 0);
    return tree->is_results && !sharing->request->is_uploaded && !path_is_within(name, "checkpoints");
}

// `name` is its path in the working folder or the results, as they are stored.
static bool is_left_out(const struct sharing *sharing, const struct stored_tree *tree, const char *path,
                        const char *name, const struct stat *found) {
    // A link that another pod has replaced waits among the helper's notes.
    bool is_judged = tree->is_of_workdir || (sharing->exclusion.is_own && !path_is_within(name, ".ffdl"));
    return is_mount_point(AT_FDCWD, path) ||
           (is_judged && ignore_rules_judge(&sharing->exclusion.rules, name, S_ISDIR(found->st_mode)) > 0);
}

// Returns whether it is, or holds, a link that is to be replaced.
static bool walk(const struct sharing *sharing, const struct stored_tree *tree, const char *path,
                 const char *name, int depth) {
    struct stat found;
    if (lstat(path, &found) != 0)
        return false;
    if (depth > 0 && is_left_out(sharing, tree, path, name, &found))
        return false;
    if (depth > 0 && S_ISDIR(found.st_mode) && tree->is_of_workdir && !sharing->exclusion.is_own &&
        is_environment_or_cache(AT_FDCWD, path)) {
        open_to_helper(sharing, path, PASSABLE); // so that it can tell the same
        return false;
    }
    if (S_ISLNK(found.st_mode)) {
        autofree char *parent = follow(sharing, tree, path, name) ? path_parent(path) : NULL;
        if (parent)
            open_to_helper(sharing, parent, WRITABLE);
        return parent != NULL;
    }
    if (!tree->is_results && (S_ISREG(found.st_mode) || S_ISDIR(found.st_mode)))
        open_to_helper(sharing, path, S_ISDIR(found.st_mode) ? SEARCHABLE : READABLE);
    if (sharing->request->swaps_logs && tree->is_of_workdir && S_ISREG(found.st_mode) && is_log_name(name)) {
        autofree char *parent = path_parent(path);
        open_to_helper(sharing, parent, WRITABLE);
    }
    autodir *folder = S_ISDIR(found.st_mode) && depth < FILE_DEPTH_LIMIT ? opendir(path) : NULL;
    bool holds_link = false;
    for (const char *child; (child = next_name(folder));) {
        autofree char *inner = text_join(path, '/', child);
        autofree char *inner_name = *name ? text_join(name, '/', child) : text_copy(child);
        holds_link |= walk(sharing, tree, inner, inner_name, depth + 1);
    }
    if (holds_link)
        open_to_helper(sharing, path, SEARCHABLE);
    return holds_link;
}

void share_scratch(const struct share_request *request) {
    autofree struct sharing *sharing = allocate(sizeof *sharing);
    sharing->request = request;
    if (!realpath(request->job_dir, sharing->scratch))
        return;
    autofree char *copies = text_format("%s/workdir", request->log_dir);
    if (request->is_uploaded || !realpath(copies, sharing->copies))
        *sharing->copies = '\0';
    sharing->exclusion = exclusion_read(sharing->scratch);
    char top[PATH_MAX];
    if (realpath(request->work_dir, top) && open_way(sharing, top))
        walk(sharing, &(struct stored_tree){top, .is_of_workdir = true}, top, "", 0);
    if (realpath(request->result_dir, top))
        walk(sharing, &(struct stored_tree){top, .is_results = true}, top, "", 0);
    exclusion_free(&sharing->exclusion);
}
