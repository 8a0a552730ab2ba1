// Results on a volume may lie among other people's, so there the helper gets only the folders that it needs.
// Results that are uploaded are the job's private copy, and are opened whole.
#include "agent.h"

#include <ffdl/protocol/files.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DEPTH_LIMIT 128
#define READABLE 0444
#define SEARCHABLE 0555
#define WRITABLE 0777
#define EXTENDABLE (S_ISVTX | 0777) // others may add files, but not remove those that are there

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

static void grant_folder(const char *path, mode_t access, int64_t helper_uid) {
    struct stat found;
    if (lstat(path, &found) == 0 && S_ISDIR(found.st_mode))
        grant(AT_FDCWD, path, &found, access, helper_uid);
}

static void grant_tree(int parent, const char *name, int depth, int64_t helper_uid) {
    struct stat found;
    if (fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (S_ISREG(found.st_mode))
        grant(parent, name, &found, READABLE, helper_uid);
    if (!S_ISDIR(found.st_mode) || depth == DEPTH_LIMIT)
        return;
    grant(parent, name, &found, WRITABLE, helper_uid);
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        close_descriptor(&descriptor);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            grant_tree(descriptor, entry->d_name, depth + 1, helper_uid);
    closedir(folder);
}

void share_path(const char *path, const struct stat *found, mode_t access, int64_t helper_uid) {
    grant(AT_FDCWD, path, found, access, helper_uid);
}

void share_tree(const char *path, int64_t helper_uid) {
    if (helper_uid >= 0 && helper_uid != geteuid())
        grant_tree(AT_FDCWD, path, 0, helper_uid);
}

bool can_override_modes(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE));
}

static bool make_writable_folder(const char *path, struct error *error) {
    return folder_create(path, 0777, error) &&
           (access(path, W_OK | X_OK) == 0 || error_from_errno(error, "cannot write in the folder %s", path));
}

// Only a real write shows a full disk, or a server that refuses what the mode allows.
static bool try_writing(const char *folder, struct error *error) {
    autofree char *path = text_format("%s/.ffdl-probe-XXXXXX", folder);
    int probe = mkostemp(path, O_CLOEXEC);
    if (probe < 0)
        return error_from_errno(error, "cannot write in the folder %s", folder);
    bool is_written = file_write_all(probe, "\n", 1);
    is_written &= close(probe) == 0;
    if (!is_written)
        error_from_errno(error, "cannot write in the folder %s", folder);
    unlink(path);
    return is_written;
}

// The helper puts the files of checkpoint.from there too.
static void grant_linked_paths(const struct share_request *request) {
    for (size_t i = 0; i < CHECKPOINT_PATH_LIMIT && *request->paths[i]; i++) {
        autofree char *path =
            text_format("%s/" LINKED_PATHS_FOLDER "/%s", request->result_dir, request->paths[i]);
        for (size_t top = strlen(request->result_dir); strlen(path) > top; *strrchr(path, '/') = '\0')
            grant_folder(path, strlen(path) > top + strlen(LINKED_PATHS_FOLDER) ? WRITABLE : SEARCHABLE,
                         request->helper_uid);
    }
}

static void serve_request(const struct share_request *request, struct error *fault) {
    autofree char *checkpoints = text_format("%s/checkpoints", request->result_dir);
    autofree char *receipts = text_format("%s/.ffdl", request->result_dir);
    if (request->make_folders &&
        !(make_writable_folder(request->result_dir, fault) && make_writable_folder(checkpoints, fault) &&
          make_writable_folder(request->log_dir, fault) && folder_create(receipts, 0777, fault) &&
          try_writing(request->log_dir, fault) && link_work_dir(request, fault)))
        error_wrap(fault, "user %u, group %u", geteuid(), getegid());
    if (request->has_ended && *request->job_dir)
        own_folder_hand_over(request, request->make_folders ? &(struct error){0} : fault);
    if (request->helper_uid == geteuid())
        return;
    if (request->has_ended && *request->job_dir)
        share_scratch(request);
    if (request->is_uploaded) {
        share_tree(request->result_dir, request->helper_uid);
        return;
    }
    grant_folder(request->result_dir, SEARCHABLE, request->helper_uid);
    grant_folder(request->log_dir, EXTENDABLE, request->helper_uid); // for the series of metrics
    grant_folder(checkpoints, request->is_seeded ? WRITABLE : SEARCHABLE, request->helper_uid);
    grant_folder(receipts, WRITABLE, request->helper_uid);
    if (request->is_seeded)
        grant_linked_paths(request);
}

static void *run_share(void *argument) {
    struct share *share = argument;
    int wake = share->wake;
    serve_request(&share->request, &share->fault);
    share->is_done = true;
    eventfd_write(wake, 1);
    return NULL;
}

struct share *share_start(const struct share_request *request, int wake) {
    struct share *share = allocate(sizeof *share);
    share->request = *request;
    share->wake = wake;
    share->has_thread = pthread_create(&share->thread, NULL, run_share, share) == 0;
    if (!share->has_thread) // the command has used up the container's processes
        run_share(share);
    return share;
}

void share_free(struct share *share) {
    if (share->has_thread)
        pthread_join(share->thread, NULL);
    free(share);
}
