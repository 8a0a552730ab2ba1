// Makes files and links under a temporary name, and renames them into place.
#include "tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define COPY_STEP MIB

static bool prepare(struct tree_draft *draft, int root, const char *path, struct error *error) {
    char name[NAME_MAX + 1];
    *draft = (struct tree_draft){.descriptor = -1, .folder = tree_open_parent(root, path, true, name, error)};
    if (draft->folder < 0)
        return false;
    draft->path = text_copy(path);
    unsigned char random[12];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return store_fail_errno(error, "cannot choose a temporary name for %s", path);
    hex_encode(stpcpy(draft->name, TREE_DRAFT_PREFIX), random, sizeof random);
    if (text_equal(name, ".") || !text_ends_with(path, name))
        return store_fail(error, STORE_INVALID, "the path \"%s\" names a folder, not a file", path);
    return true;
}

static void release(struct tree_draft *draft) {
    close_descriptor(&draft->descriptor);
    close_descriptor(&draft->folder);
    free(STEAL(draft->path));
}

void tree_draft_discard(struct tree_draft *draft) {
    if (!draft->path)
        return;
    close_descriptor(&draft->descriptor); // first, or NFS would keep the file under another name
    unlinkat(draft->folder, draft->name, 0);
    release(draft);
}

bool tree_draft_open(struct tree_draft *draft, int root, const char *path, mode_t mode, struct error *error) {
    if (prepare(draft, root, path, error)) {
        draft->descriptor = openat(draft->folder, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (draft->descriptor >= 0)
            return true;
        (void)store_fail_errno(error, "cannot write %s", path);
    }
    tree_draft_discard(draft);
    return false;
}

bool tree_draft_reserve(struct tree_draft *draft, int64_t size, struct error *error) {
    if (size < (int64_t)MIB || fallocate(draft->descriptor, FALLOC_FL_KEEP_SIZE, 0, size) == 0 ||
        store_failure_of_errno(errno) != STORE_DISK_FULL)
        return true;
    return store_fail_errno(error, "cannot write the %lld bytes of %s", (long long)size, draft->path);
}

static bool put_in_place(struct tree_draft *draft) {
    const char *slash = strrchr(draft->path, '/');
    if (renameat(draft->folder, draft->name, draft->folder, slash ? slash + 1 : draft->path) != 0)
        return false;
    release(draft);
    return true;
}

bool tree_draft_commit(struct tree_draft *draft, int64_t modified, struct error *error) {
    // Some shared file systems keep no times, which only costs a needless copy later.
    if (modified > 0)
        futimens(draft->descriptor,
                 (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {modified / 1000, modified % 1000 * 1000000}});
    int descriptor = draft->descriptor;
    draft->descriptor = -1;
    if (close(descriptor) == 0 && put_in_place(draft)) // NFS reports a full disk on close
        return true;
    (void)store_fail_errno(error, "cannot write %s", draft->path);
    tree_draft_discard(draft);
    return false;
}

bool tree_draft_commit_new(struct tree_draft *draft, struct error *error) {
    const char *slash = strrchr(draft->path, '/'), *name = slash ? slash + 1 : draft->path;
    if (renameat2(draft->folder, draft->name, draft->folder, name, RENAME_NOREPLACE) == 0) {
        release(draft);
        return true;
    }
    // NFS lacks that flag, and has links.
    if (errno != EEXIST && linkat(draft->folder, draft->name, draft->folder, name, 0) == 0) {
        tree_draft_discard(draft);
        return true;
    }
    struct stat status;
    if (fstatat(draft->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return store_fail(error, STORE_CONDITION_FAILED, "cannot write %s: it is there already", draft->path);
    return tree_draft_commit(draft, 0, error); // some FUSE file systems have neither
}

bool tree_write(int root, const char *path, const void *data, size_t length, struct error *error) {
    autodraft draft = {0};
    if (!tree_draft_open(&draft, root, path, 0666, error))
        return false;
    if (!file_write_all(draft.descriptor, data, length))
        return store_fail_errno(error, "cannot write %s", path);
    return tree_draft_commit(&draft, 0, error);
}

bool tree_link(int root, const char *path, const char *target, struct error *error) {
    autodraft draft = {0};
    if (!prepare(&draft, root, path, error))
        return false;
    return (symlinkat(target, draft.folder, draft.name) == 0 && put_in_place(&draft)) ||
           store_fail_errno(error, "cannot make the symlink %s", path);
}

bool tree_copy_file(int from_root, const char *from, int to_root, const char *to,
                    const struct store_observer *observer, struct error *error) {
    struct stat status;
    autoclose int source = tree_open_file(from_root, from, &status, error);
    autodraft draft = {0};
    if (source < 0 || !tree_draft_open(&draft, to_root, to, status.st_mode & 0111 ? 0777 : 0666, error) ||
        !tree_draft_reserve(&draft, status.st_size, error))
        return false;
    autofree char *chunk = reallocate(NULL, LESSER(COPY_STEP, (size_t)status.st_size + 1), 1);
    for (int64_t done = 0; done < status.st_size;) {
        size_t length = LESSER(COPY_STEP, (size_t)(status.st_size - done));
        if (!tree_read_at(source, chunk, length, done, error))
            return error_wrap(error, "cannot copy %s", from);
        if (!file_write_all(draft.descriptor, chunk, length))
            return store_fail_errno(error, "cannot write %s", to);
        done += (int64_t)length;
        if (!store_report(observer, done, error))
            return false;
    }
    if (!tree_is_unchanged(source, &status, error))
        return error_wrap(error, "cannot copy %s", from);
    return tree_draft_commit(&draft, tree_modified(&status), error);
}
