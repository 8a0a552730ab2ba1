// Where the results outlive the pod, a job with checkpoint.paths has its whole working folder in them. A link
// for each path would not do, since scripts remove and rename such folders. Other pods may be doing the same
// here, so each step is one rename that only the first of them can make.
#include <ffdl/agent/files.h>
#include <ffdl/agent/workdir.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct seeding {
    const char *temp;
    const char *aside; // where the pod's own folder goes
};

static bool seed_node(struct walk *walk, const struct node *node) {
    const struct seeding *seeding = walk->context;
    autofree char *to = text_join(seeding->temp, '/', node->below + 1);
    if ((walk->skips_folder = is_mount_point(node->parent, node->name))) {
        autofree char *moved = text_join(seeding->aside, '/', node->below + 1);
        return symlink(moved, to) == 0 || error_from_errno(&walk->call->error, "cannot create %s", to);
    }
    if (S_ISDIR(node->found.st_mode))
        return folder_create(to, 0777, &walk->call->error);
    if (S_ISLNK(node->found.st_mode))
        return copy_symlink(walk->call, node->path, to, &node->found);
    // In the pod, the code is open to every user.
    struct stat own = node->found;
    own.st_mode &= ~(mode_t)(S_IWGRP | S_IWOTH);
    own.st_uid = geteuid();
    own.st_gid = (gid_t)-1;
    return !S_ISREG(own.st_mode) || copy_file(walk->call, node->path, to, &own);
}

static bool exists(const char *path) {
    return lstat(path, &(struct stat){0}) == 0;
}

static bool make_target(struct file_call *call, const struct share_request *request, const char *target,
                        const char *aside) {
    if (exists(target))
        return true;
    autofree char *parent = path_parent(target);
    autofree char *scratch = text_format("%s/.ffdl/seed-XXXXXX", request->result_dir);
    if (!folder_create(parent, 0777, &call->error))
        return false;
    if (!mkdtemp(scratch))
        return error_from_errno(&call->error, "cannot create %s", scratch);
    autofree char *temp = text_join(scratch, '/', "draft"); // with the usual mode, which mkdtemp's is not
    bool is_made = folder_create(temp, 0777, &call->error) &&
                   walk_beneath(&(struct walk){call, seed_node, .context = &(struct seeding){temp, aside}},
                                request->work_dir) &&
                   (exists(target) || rename(temp, target) == 0 ||
                    error_from_errno(&call->error, "cannot create %s", target));
    remove_tree(&(struct file_call){.socket = -1}, scratch);
    return is_made || exists(target);
}

// ENOENT, EISDIR and EEXIST mean that another pod was first.
static bool make_link(const char *path, const char *target, const char *aside, struct error *error) {
    struct stat found;
    if (lstat(path, &found) == 0 && S_ISDIR(found.st_mode) && rename(path, aside) != 0 && errno != ENOENT &&
        errno != EISDIR)
        return error_from_errno(error, "cannot put a link in place of the folder %s", path);
    if (symlink(target, path) != 0 && errno != EEXIST)
        return error_from_errno(error, "cannot create the link %s", path);
    return link_leads_to(path, target) || error_set(error, "something else has replaced %s", path);
}

bool link_work_dir(const struct share_request *request, struct error *error) {
    if (!request->links_work_dir)
        return true;
    struct file_call call = {.socket = -1};
    autofree char *parent = path_parent(request->work_dir);
    autofree char *aside = text_format("%s/.ffdl-replaced-%s", parent, basename(request->work_dir));
    autofree char *target = text_format("%s/" LINKED_PATHS_FOLDER, request->result_dir);
    if (make_target(&call, request, target, aside) &&
        make_link(request->work_dir, target, aside, &call.error))
        return true;
    *error = call.error;
    return error_wrap(error, "for spec.checkpoint.paths, the working folder must move to the volume");
}
