#include <ffdl/agent/files.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

static void record_mode(const char *path, mode_t own, mode_t widened) {
    char text[16];
    size_t length = (size_t)snprintf(text, sizeof text, "%o %o", own, widened);
    // Even the owner needs leave to write, to set an attribute.
    if (setxattr(path, MODE_ATTRIBUTE, text, length, 0) != 0 && errno == EACCES &&
        chmod(path, own | S_IWUSR) == 0)
        setxattr(path, MODE_ATTRIBUTE, text, length, 0);
}

// A needless chmod would count as a change of the file. What cannot be changed is left for the helper to
// report by name, should it need it.
static void grant(int folder, const char *name, const struct stat *found, mode_t access, int64_t helper_uid) {
    if ((found->st_mode & access) == access || found->st_uid == helper_uid)
        return;
    autoclose int pinned = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat now;
    if (pinned < 0 || fstat(pinned, &now) != 0 || now.st_ino != found->st_ino ||
        now.st_mode != found->st_mode)
        return;
    autofree char *path = text_format("/proc/self/fd/%d", pinned);
    mode_t own = now.st_mode & ALLPERMS;
    if (now.st_uid == geteuid() || geteuid() == 0)
        record_mode(path, own, own | access);
    chmod(path, own | access);
}

static void grant_tree(int parent, const char *name, int depth, int64_t helper_uid) {
    struct stat found;
    if (fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (S_ISREG(found.st_mode))
        grant(parent, name, &found, READABLE, helper_uid);
    if (!S_ISDIR(found.st_mode) || depth == FILE_DEPTH_LIMIT)
        return;
    grant(parent, name, &found, WRITABLE, helper_uid);
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    autodir *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        close_descriptor(&descriptor);
        return;
    }
    for (const char *child; (child = next_name(folder));)
        grant_tree(descriptor, child, depth + 1, helper_uid);
}

void share_path(const char *path, const struct stat *found, mode_t access, int64_t helper_uid) {
    grant(AT_FDCWD, path, found, access, helper_uid);
}

void share_tree(const char *path, int64_t helper_uid) {
    if (helper_uid >= 0 && helper_uid != geteuid())
        grant_tree(AT_FDCWD, path, 0, helper_uid);
}
