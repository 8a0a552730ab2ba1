// Results on a volume may lie among other people's, so there the helper gets only the folders that it needs.
// Results that are uploaded are the job's private copy, and are opened whole.
#include "scratch.h"

#include <ffdl/agent/files.h>
#include <ffdl/agent/sharing.h>
#include <ffdl/agent/workdir.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void grant_folder(const char *path, mode_t access, int64_t helper_uid) {
    struct stat found;
    if (lstat(path, &found) == 0 && S_ISDIR(found.st_mode))
        share_path(path, &found, access, helper_uid);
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
