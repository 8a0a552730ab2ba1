#include <ffdl/agent/files.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define KERNEL_STEP (16 * MIB) // between two looks at whether the helper still waits
#define OWN_STEP (256 * KIB)
#define NANOSECONDS 1000000000

// Only root can give a node away, but anyone can choose among their own groups.
static bool give_owner(const char *path, const struct stat *found) {
    return lchown(path, found->st_uid, found->st_gid) == 0 || lchown(path, (uid_t)-1, found->st_gid) == 0;
}

// Some file systems have one mode for all, and only its owner can change a folder that others may write in.
static bool is_done_or_refused(int result) {
    return result == 0 || errno == EPERM || errno == ENOTSUP;
}

static ssize_t copy_through(char *chunk, int from, int to) {
    ssize_t length = read(from, chunk, OWN_STEP);
    return length <= 0 || file_write_all(to, chunk, (size_t)length) ? length : -1;
}

// The cheapest way that works: sharing the blocks, having the kernel or the server copy them, or reading
// them.
static bool copy_bytes(struct file_call *call, int from, int to, const char *path) {
    if (ioctl(to, FICLONE, from) == 0)
        return true;
    while (copy_file_range(from, NULL, to, NULL, KERNEL_STEP, 0) > 0)
        if (!call_goes_on(call))
            return false;
    autofree char *chunk = reallocate(NULL, OWN_STEP, 1);
    ssize_t length;
    while ((length = copy_through(chunk, from, to)) > 0)
        if (!call_goes_on(call))
            return false;
    return length == 0 || error_from_errno(&call->error, "cannot copy %s", path);
}

static bool fill_copy(struct file_call *call, int source, int copy, const char *to,
                      const struct stat *found) {
    if (!copy_bytes(call, source, copy, to))
        return false;
    give_owner(to, found);
    return (is_done_or_refused(fchmod(copy, found->st_mode & ALLPERMS)) &&
            futimens(copy, (struct timespec[]){found->st_atim, found->st_mtim}) == 0) ||
           error_from_errno(&call->error, "cannot set the mode and time of %s", to);
}

bool copy_file(struct file_call *call, const char *from, const char *to, const struct stat *found) {
    autoclose int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (source < 0)
        return error_from_errno(&call->error, "cannot read %s", from);
    int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return error_from_errno(&call->error, "cannot create %s", to);
    bool is_copied = fill_copy(call, source, copy, to, found);
    if (close(copy) != 0 && is_copied)
        is_copied = error_from_errno(&call->error, "cannot write %s", to);
    if (!is_copied)
        unlink(to);
    return is_copied;
}

bool copy_symlink(struct file_call *call, const char *from, const char *to, const struct stat *found) {
    char target[FILE_PATH_SIZE] = "";
    if (readlink(from, target, sizeof target - 1) < 0 || symlink(target, to) != 0)
        return error_from_errno(&call->error, "cannot copy the link %s", from);
    give_owner(to, found);
    struct timespec times[] = {found->st_atim, found->st_mtim};
    return is_done_or_refused(utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW)) ||
           error_from_errno(&call->error, "cannot set the time of %s", to);
}

bool link_leads_to(const char *path, const char *target) {
    char found[FILE_PATH_SIZE] = "";
    return readlink(path, found, sizeof found - 1) > 0 && text_equal(found, target);
}

bool make_folder_like(struct file_call *call, const char *path, const struct stat *found) {
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_from_errno(&call->error, "cannot create the folder %s", path);
    give_owner(path, found);
    return true;
}

bool set_mode_and_time(struct file_call *call, const char *folder, mode_t mode, int64_t modified) {
    int64_t borrowed = modified % NANOSECONDS < 0;
    struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {modified / NANOSECONDS - borrowed, modified % NANOSECONDS + borrowed * NANOSECONDS},
    };
    return (is_done_or_refused(utimensat(AT_FDCWD, folder, times, AT_SYMLINK_NOFOLLOW)) &&
            is_done_or_refused(chmod(folder, mode & ALLPERMS))) ||
           error_from_errno(&call->error, "cannot set the mode and time of %s", folder);
}

// If it cannot, what follows fails with a better message, or works all the same.
void make_writable(const struct node *node) {
    mode_t mode = node->found.st_mode;
    if (S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU)
        chmod(node->path, (mode & ALLPERMS) | S_IRWXU);
}

static bool unlink_node(struct walk *walk, const struct node *node) {
    return unlinkat(node->parent, node->name, S_ISDIR(node->found.st_mode) ? AT_REMOVEDIR : 0) == 0 ||
           errno == ENOENT || error_from_errno(&walk->call->error, "cannot remove %s", node->path);
}

static bool unlink_unless_folder(struct walk *walk, const struct node *node) {
    make_writable(node);
    return S_ISDIR(node->found.st_mode) || unlink_node(walk, node);
}

bool remove_tree(struct file_call *call, const char *path) {
    struct node top = {AT_FDCWD, path, path};
    if (lstat(path, &top.found) != 0)
        return errno == ENOENT || error_from_errno(&call->error, "cannot remove %s", path);
    struct walk walk = {call, unlink_unless_folder, unlink_node, .sees_nfs_leftovers = true};
    make_writable(&top);
    return (!S_ISDIR(top.found.st_mode) || walk_beneath(&walk, path)) && unlink_node(&walk, &top);
}

// A file system that gives no figures is taken to have room, until a write fails.
bool has_room(const char *folder, int64_t bytes) {
    struct statvfs volume;
    return statvfs(folder, &volume) != 0 || volume.f_blocks == 0 ||
           (double)volume.f_bavail * (double)volume.f_frsize >= (double)bytes;
}

bool is_out_of_room(const struct error *error) {
    return error->code == ENOSPC || error->code == EDQUOT;
}
