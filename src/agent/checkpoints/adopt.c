// Makes the results and checkpoints that the helper has fetched the command's own. Only an owner can set a
// mode or a time, as shutil.copy does to a file that is there already.
#include "operations.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TEMP_NAME ".ffdl-part-adopted" // which is no result

static bool is_the_helpers(const struct walk *walk, const struct node *node) {
    const struct file_request *request = walk->call->request;
    return node->found.st_uid == request->helper_uid &&
           (*request->roots[0] ||
            (!text_starts_with(node->below, "/.ffdl") && !path_is_within(node->below, "/checkpoints")));
}

static mode_t recorded_mode(const struct node *node) {
    char value[32] = "";
    bool is_widened = lgetxattr(node->path, MODE_ATTRIBUTE, value, sizeof value - 1) > 0;
    return (is_widened ? (mode_t)strtoul(value, NULL, 8) : node->found.st_mode) & 0777;
}

static bool move_content(struct file_call *call, const char *from, const char *to) {
    DIR *folder = opendir(from);
    autoclose int target = open(to, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (const char *name; (name = next_name(folder));)
        renameat(dirfd(folder), name, target, name);
    close_folder(&folder);
    return rmdir(from) == 0 || error_from_errno(&call->error, "cannot take over the folder %s", from);
}

static bool replace_with_own(struct file_call *call, const struct node *node) {
    autofree char *temp =
        text_format("%.*s" TEMP_NAME, (int)(strlen(node->path) - strlen(node->name)), node->path);
    if (!S_ISDIR(node->found.st_mode)) {
        if (!copy_file(call, node->path, temp, &node->found))
            return false;
    } else if (mkdir(temp, 0700) != 0) {
        return error_from_errno(&call->error, "cannot take over the folder %s", node->path);
    } else if (!move_content(call, node->path, temp)) {
        move_content(&(struct file_call){0}, temp, node->path);
        return false;
    }
    return rename(temp, node->path) == 0 || error_from_errno(&call->error, "cannot replace %s", node->path);
}

static bool adopt(struct walk *walk, const struct node *node) {
    if (!is_the_helpers(walk, node))
        return true;
    mode_t mode = recorded_mode(node);
    if (lchown(node->path, geteuid(), getegid()) != 0 && !replace_with_own(walk->call, node))
        return false;
    lremovexattr(node->path, MODE_ATTRIBUTE);
    struct stat found;
    if (!set_mode_and_time(walk->call, node->path, mode, modified_time(&node->found)) ||
        lstat(node->path, &found) != 0)
        return false;
    // Now, since a later change of mode would count as a change of the file.
    share_path(node->path, &found, S_ISDIR(found.st_mode) ? 0777 : 0444, walk->call->request->helper_uid);
    return true;
}

static bool adopt_if_file(struct walk *walk, const struct node *node) {
    return !S_ISREG(node->found.st_mode) || adopt(walk, node);
}

bool files_adopt(struct file_call *call) {
    struct walk walk = {call, adopt_if_file, adopt};
    if (call->request->helper_uid == geteuid())
        return true;
    return *call->request->roots[0] ? walk_roots(&walk) : walk_beneath(&walk, call->request->result_dir);
}
