// Where the results outlive the pod, each of checkpoint.paths is a symlink into them. Other pods may be doing
// the same here, in the same folders, so each step is one rename that only the first of them can make.
#include "../agent.h"
#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRIES 16

static bool seed_node(struct walk *walk, const struct node *node) {
    autofree char *to = text_join(walk->context, '/', node->below + 1);
    if (S_ISDIR(node->found.st_mode))
        return folder_create(to, 0777, &walk->call->error);
    if (S_ISLNK(node->found.st_mode))
        return copy_symlink(walk->call, node->path, to, &node->found);
    return !S_ISREG(node->found.st_mode) || copy_file(walk->call, node->path, to, &node->found);
}

static bool exists(const char *path) {
    return lstat(path, &(struct stat){0}) == 0;
}

static char *parent_of(const char *path) {
    return text_copy_bytes(path, (size_t)(strrchr(path, '/') - path));
}

// Only a new target is seeded. One that is empty may be in the middle of being brought back.
static bool make_target(struct file_call *call, const char *target, const char *seeds,
                        const char *result_dir) {
    if (exists(target))
        return true;
    autofree char *parent = parent_of(target);
    autofree char *scratch = text_format("%s/.ffdl/seed-XXXXXX", result_dir);
    if (!folder_create(parent, 0777, &call->error))
        return false;
    if (!mkdtemp(scratch))
        return error_from_errno(&call->error, "cannot create %s", scratch);
    autofree char *draft = text_join(scratch, '/', "draft"); // with the usual mode, which mkdtemp's is not
    bool is_made = folder_create(draft, 0777, &call->error) &&
                   walk_beneath(&(struct walk){call, seed_node, .context = draft}, seeds) &&
                   (exists(target) || rename(draft, target) == 0 ||
                    error_from_errno(&call->error, "cannot create %s", target));
    remove_tree(&(struct file_call){.socket = -1}, scratch);
    return is_made || exists(target);
}

static bool leads_to(const char *path, const char *target) {
    char found[FILE_PATH_SIZE] = "";
    return readlink(path, found, sizeof found - 1) > 0 && text_equal(found, target);
}

// It is not deleted: it may be no copy of the code, but a user's own folder on a volume of theirs.
static bool move_out_of_the_way(const char *folder) {
    autofree char *parent = parent_of(folder);
    autofree char *aside = text_format("%s/" REPLACED_PREFIX "XXXXXX", parent);
    if (!mkdtemp(aside))
        return false;
    if (rename(folder, aside) == 0)
        return true;
    int failure = errno;
    rmdir(aside);
    errno = failure;
    return failure == ENOENT || failure == EISDIR; // another pod was first
}

static bool make_link(const char *path, const char *target, struct error *error) {
    for (int tries = 0; tries < TRIES && !leads_to(path, target); tries++) {
        struct stat found;
        if (lstat(path, &found) != 0) {
            if (symlink(target, path) != 0 && errno != EEXIST)
                return error_from_errno(error, "cannot create the link %s", path);
        } else if (S_ISDIR(found.st_mode)) {
            if (!move_out_of_the_way(path))
                return error_from_errno(error, "cannot put a link in place of the folder %s", path);
        } else if (!leads_to(path, target) && unlink(path) != 0 && errno != ENOENT) {
            return error_from_errno(error, "cannot replace the link %s", path);
        }
    }
    return leads_to(path, target) || error_set(error, "something else keeps replacing %s", path);
}

static bool link_path(struct file_call *call, const struct share_request *request, const char *relative) {
    autofree char *path = text_join(request->work_dir, '/', relative);
    autofree char *parent = parent_of(path);
    autofree char *target = text_format("%s/" LINKED_PATHS_FOLDER "/%s", request->result_dir, relative);
    struct stat found;
    if (lstat(path, &found) == 0 && !S_ISDIR(found.st_mode) && !S_ISLNK(found.st_mode))
        return error_set(&call->error, "%s is a file; name a folder", path);
    return make_target(call, target, path, request->result_dir) &&
           folder_create(parent, 0777, &call->error) && make_link(path, target, &call->error);
}

bool link_checkpoint_paths(const struct share_request *request, struct error *error) {
    for (size_t i = 0; request->link_paths && i < CHECKPOINT_PATH_LIMIT && *request->paths[i]; i++) {
        struct file_call call = {.socket = -1};
        if (!link_path(&call, request, request->paths[i])) {
            *error = call.error;
            return error_wrap(error, "spec.checkpoint.paths[%zu]", i);
        }
    }
    return true;
}
