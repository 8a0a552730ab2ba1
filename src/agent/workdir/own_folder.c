// A working folder other than $MODEL_DIR, such as the image's own, is out of the helper's sight. So
// checkpoint.paths are links to $MODEL_DIR, and the other files that the command made are copied there when
// it has ended.
#include <ffdl/agent/files.h>
#include <ffdl/agent/workdir.h>
#include <ffdl/protocol/entrypoint.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Used before an attempt and after it, and so never by two threads at once.
static struct own_folder {
    char *path;
    bool is_lasting;
    bool has_links;      // since the attempt began
    int64_t began_at;    // in nanoseconds, by the clock of files
    struct texts copied; // and still there when last seen, parents first
} own;

struct copying {
    const char *to;
    const struct share_request *request;
    struct exclusion exclusion;
    struct error first_failure;
};

// Whether the path, or the nearest folder above it that exists, really lies in the folder.
static bool leads_into(const char *path, const char *folder) {
    autofree char *real = realpath(path, NULL), *real_folder = realpath(folder, NULL);
    autofree char *parent = real ? NULL : path_parent(path);
    return real_folder && (real ? path_is_within(real, real_folder) : parent && leads_into(parent, folder));
}

static bool is_on_lasting_volume(const char *path) {
    autofree char *mounts = text_copy(text_or(getenv(LASTING_DIRS_VARIABLE), ""));
    for (char *rest = mounts, *mount; (mount = strsep(&rest, "\n"));)
        if (*mount && leads_into(path, mount))
            return true;
    return false;
}

static bool is_same_version(const char *path, const struct stat *found) {
    struct stat other;
    return lstat(path, &other) == 0 && other.st_size == found->st_size &&
           modified_time(&other) == modified_time(found);
}

// By a rename, since a workspace's other pods may be copying the same name.
static bool put_copy(struct file_call *call, const struct node *node, const char *to) {
    autofree char *parent = path_parent(to);
    if (S_ISDIR(node->found.st_mode))
        return folder_create(to, 0777, &call->error);
    if (!is_kept_kind(node->found.st_mode) || is_same_version(to, &node->found))
        return true;
    if (!folder_create(parent, 0777, &call->error))
        return false;
    if (!has_room(parent, node->found.st_size))
        return call_fail(call, ENOSPC, "there is no room for a copy of %s", node->path);
    autofree char *temp = text_format("%s/.ffdl-copy-%x", parent, arc4random());
    bool is_copied =
        (S_ISLNK(node->found.st_mode) ? copy_symlink : copy_file)(call, node->path, temp, &node->found) &&
        (rename(temp, to) == 0 || error_from_errno(&call->error, "cannot create %s", to));
    unlink(temp);
    return is_copied;
}

static bool copy_if_missing(struct walk *walk, const struct node *node) {
    autofree char *to = path_join(walk->context, node->below);
    return lstat(to, &(struct stat){0}) == 0 || put_copy(walk->call, node, to);
}

static bool refuse_mount(struct walk *walk, const struct node *node) {
    return !is_mount_point(node->parent, node->name) ||
           error_set(&walk->call->error, "a volume is mounted at %s; remove one of the two", node->path);
}

// What is at the path is removed, so none of it may be a volume's.
static bool link_path(struct file_call *call, const char *model_dir, const char *name) {
    autofree char *path = path_join(own.path, name), *target = path_join(model_dir, name);
    autofree char *parent = path_parent(path);
    if (link_leads_to(path, target))
        return folder_create(target, 0777, &call->error);
    if (is_on_lasting_volume(path) && !leads_into(path, model_dir))
        return error_set(&call->error, "%s is on a volume, which keeps it already; remove it from there",
                         path);
    struct walk mounts = {call, refuse_mount};
    if (!refuse_mount(&mounts, &(struct node){AT_FDCWD, path, path}) || !walk_beneath(&mounts, path))
        return false;
    return folder_create(target, 0777, &call->error) &&
           folder_create(text_or(parent, "/"), 0777, &call->error) &&
           walk_beneath(&(struct walk){call, copy_if_missing, .context = target}, path) &&
           remove_tree(call, path) &&
           (symlink(target, path) == 0 || error_from_errno(&call->error, "cannot create the link %s", path));
}

// The helper has fetched those of an earlier pod, so that they keep their rows.
static bool bring_log(struct walk *walk, const struct node *node) {
    if (S_ISREG(node->found.st_mode) && is_log_name(node->name))
        copy_if_missing(walk, node);
    return true;
}

static bool needs_copies(const char *model_dir) {
    return own.path && !own.is_lasting && !path_is_within(own.path, model_dir);
}

static bool find_own_folder(const char *name, const char *model_dir, struct error *error) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    own.began_at = time_in_nanoseconds(now);
    if (!folder_create(name, 0777, error))
        return false;
    // $MODEL_DIR may itself be a link to the results.
    own.path = path_is_within(name, model_dir) ? path_join(name, NULL) : realpath(name, NULL);
    own.is_lasting = own.path && is_on_lasting_volume(own.path);
    return own.path || error_from_errno(error, "cannot find the image's folder");
}

const char *own_folder_prepare(const char *folder, const struct share_request *request, struct error *error) {
    const char *model_dir = request->work_dir;
    bool is_first = !own.path;
    if (is_first && !find_own_folder(folder, model_dir, error))
        return NULL;
    struct file_call call = {.socket = -1};
    for (size_t i = 0; i < CHECKPOINT_PATH_LIMIT && *request->paths[i] && !text_equal(own.path, model_dir);
         i++) {
        if (!link_path(&call, model_dir, request->paths[i])) {
            error_set(error, "spec.checkpoint.paths: %s", call.error.message);
            return NULL;
        }
    }
    own.has_links = true;
    autofree char *real = is_first && needs_copies(model_dir) ? realpath(model_dir, NULL) : NULL;
    if (real)
        walk_beneath(&(struct walk){&call, bring_log, .context = own.path}, real);
    return own.path;
}

// An image with no WORKDIR starts in "/", where only what is not the system's counts.
static bool is_system_folder(const struct node *node) {
    static char *names[] = {"bin", "boot", "etc", "home", "lib", "lib32", "lib64", "mnt",
                            "opt", "root", "run", "sbin", "tmp", "usr",   "var"};
    return text_equal(own.path, "/") &&
           texts_contain(&(struct texts){names, COUNT_OF(names)}, node->below + 1);
}

static bool is_passed_over(const struct copying *copying, const struct node *node, const char *to) {
    return is_system_folder(node) || text_starts_with(node->name, ".ffdl") ||
           is_mount_point(node->parent, node->name) || path_is_within(node->path, copying->to) ||
           path_is_within(node->path, copying->request->result_dir) ||
           (S_ISLNK(node->found.st_mode) && link_leads_to(node->path, to)) ||
           is_excluded_from_work_dir(&copying->exclusion, node->path, node->below + 1,
                                     S_ISDIR(node->found.st_mode));
}

static bool copy_if_new(struct walk *walk, const struct node *node) {
    struct copying *copying = walk->context;
    autofree char *to = path_join(copying->to, node->below);
    if ((walk->skips_folder = is_passed_over(copying, node, to)))
        return true;
    walk->skips_folder =
        S_ISDIR(node->found.st_mode) && faccessat(node->parent, node->name, R_OK | X_OK, 0) != 0;
    if (changed_time(&node->found) < own.began_at)
        return true;
    bool is_copied = walk->skips_folder ? error_from_errno(&walk->call->error, "cannot read %s", node->path)
                                        : put_copy(walk->call, node, to);
    if (is_copied)
        texts_append(&own.copied, node->below);
    else if (!*copying->first_failure.message)
        copying->first_failure = walk->call->error;
    return true;
}

static void pass_on_deletions(const char *model_dir) {
    for (size_t i = own.copied.count; i-- > 0;) {
        autofree char *from = path_join(own.path, own.copied.items[i]);
        autofree char *to = path_join(model_dir, own.copied.items[i]);
        struct stat original, copy;
        if (!link_leads_to(from, to) && lstat(to, &copy) == 0 &&
            (lstat(from, &original) != 0 || S_ISDIR(original.st_mode) != S_ISDIR(copy.st_mode)))
            remove(to);
    }
    texts_free(&own.copied);
}

// A script may put a folder of its own in place of a link, and that is then the whole of its checkpoints.
static void drop_replaced_paths(struct file_call *call, const struct share_request *request) {
    for (size_t i = 0; i < CHECKPOINT_PATH_LIMIT && *request->paths[i]; i++) {
        autofree char *path = path_join(own.path, request->paths[i]);
        autofree char *target = path_join(request->work_dir, request->paths[i]);
        struct stat found;
        if (own.has_links && lstat(path, &found) == 0 && S_ISDIR(found.st_mode))
            remove_tree(call, target);
    }
    own.has_links = false;
}

bool own_folder_hand_over(const struct share_request *request, struct error *error) {
    if (!needs_copies(request->work_dir))
        return true;
    pass_on_deletions(request->work_dir);
    struct file_call call = {.socket = -1};
    drop_replaced_paths(&call, request);
    struct copying copying = {request->work_dir, request, exclusion_read(request->job_dir)};
    bool is_walked = walk_beneath(&(struct walk){&call, copy_if_new, .context = &copying}, own.path);
    exclusion_free(&copying.exclusion);
    if (is_walked && !*copying.first_failure.message)
        return true;
    *error = is_walked ? copying.first_failure : call.error;
    return false;
}
