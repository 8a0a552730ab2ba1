// Opens the job's scratch to a helper of another user, which stores the working folder and what links in the
// results lead to.
#include "agent.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEPTH_LIMIT 128

// Returns whether the helper must get at this path to write.
typedef bool path_visit(const struct share_request *request, const char *path, const struct stat *found);

// A dataset may be mounted below the scratch, and is not ours to change.
static bool is_mount_point(const char *path) {
    struct statx found;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &found) == 0 &&
           (found.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool walk(const struct share_request *request, const char *path, dev_t device, path_visit *visit,
                 int depth) {
    struct stat found;
    if (lstat(path, &found) != 0 || (depth > 0 && (found.st_dev != device || is_mount_point(path))))
        return false;
    bool is_needed = visit(request, path, &found);
    DIR *folder = S_ISDIR(found.st_mode) && depth < DEPTH_LIMIT ? opendir(path) : NULL;
    if (!folder)
        return is_needed;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        autofree char *inner = text_join(path, '/', entry->d_name);
        is_needed |= walk(request, inner, found.st_dev, visit, depth + 1);
    }
    closedir(folder);
    if (is_needed && lstat(path, &found) == 0)
        share_path(path, &found, 0555, request->helper_uid);
    return is_needed;
}

static bool open_parent(const struct share_request *request, char *path, mode_t access) {
    char *slash = strrchr(path, '/');
    struct stat found;
    if (slash)
        *slash = '\0';
    if (!slash || lstat(path, &found) != 0 || !S_ISDIR(found.st_mode))
        return false;
    share_path(path, &found, access, request->helper_uid);
    return true;
}

static bool leads_into(const char *link, const char *folder, char target[PATH_MAX]) {
    return realpath(link, target) && text_starts_with(target, folder) &&
           (target[strlen(folder)] == '/' || !target[strlen(folder)]);
}

static bool make_readable(const struct share_request *request, const char *path, const struct stat *found) {
    if (S_ISREG(found->st_mode) || S_ISDIR(found->st_mode))
        share_path(path, found, S_ISDIR(found->st_mode) ? 0555 : 0444, request->helper_uid);
    if (!S_ISLNK(found->st_mode) || request->is_uploaded)
        return false;
    // On a volume, each of checkpoint.paths is a link to there, and the helper adds files beside them.
    autofree char *copies = text_format("%s/workdir", request->log_dir);
    char target[PATH_MAX];
    if (leads_into(path, copies, target))
        while (strlen(target) > strlen(copies) && open_parent(request, target, S_ISVTX | 0777))
            continue;
    return false;
}

// On a volume the helper puts the content in place of such a link.
static bool make_replaceable(const struct share_request *request, const char *path,
                             const struct stat *found) {
    char target[PATH_MAX];
    if (!S_ISLNK(found->st_mode) || !leads_into(path, request->job_dir, target))
        return false;
    autofree char *folder = text_copy(path);
    return open_parent(request, folder, 0777);
}

void share_scratch(const struct share_request *request) {
    walk(request, request->job_dir, 0, make_readable, 0);
    if (!request->is_uploaded)
        walk(request, request->result_dir, 0, make_replaceable, 0);
}
