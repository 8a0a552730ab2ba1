// Makes files and links under a temporary name, and renames them into place.
#include <ffdl/files.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define COPY_STEP MIB

static bool prepare(struct temp_file *temp, int root, const char *path, struct error *error) {
    char name[NAME_MAX + 1];
    *temp = (struct temp_file){.descriptor = -1, .folder = tree_open_parent(root, path, true, name, error)};
    if (temp->folder < 0)
        return false;
    temp->path = text_copy(path);
    unsigned char random[12];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return store_fail_errno(error, "cannot choose a temporary name for %s", path);
    hex_encode(stpcpy(temp->name, TEMP_FILE_PREFIX), random, sizeof random);
    if (text_equal(name, ".") || !text_ends_with(path, name))
        return store_fail(error, STORE_INVALID, "the path \"%s\" names a folder, not a file", path);
    return true;
}

static void release(struct temp_file *temp) {
    close_descriptor(&temp->descriptor);
    close_descriptor(&temp->folder);
    free(STEAL(temp->path));
}

void temp_file_discard(struct temp_file *temp) {
    if (!temp->path)
        return;
    close_descriptor(&temp->descriptor); // first, or NFS would keep the file under another name
    unlinkat(temp->folder, temp->name, 0);
    release(temp);
}

bool temp_file_open(struct temp_file *temp, int root, const char *path, mode_t mode, struct error *error) {
    if (prepare(temp, root, path, error)) {
        temp->descriptor = openat(temp->folder, temp->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (temp->descriptor >= 0)
            return true;
        (void)store_fail_errno(error, "cannot write %s", path);
    }
    temp_file_discard(temp);
    return false;
}

bool temp_file_reserve(struct temp_file *temp, int64_t size, struct error *error) {
    if (size < (int64_t)MIB || fallocate(temp->descriptor, FALLOC_FL_KEEP_SIZE, 0, size) == 0 ||
        store_failure_of_errno(errno) != STORE_DISK_FULL)
        return true;
    return store_fail_errno(error, "cannot write the %lld bytes of %s", (long long)size, temp->path);
}

static bool rename_to_target(struct temp_file *temp) {
    if (renameat(temp->folder, temp->name, temp->folder, basename(temp->path)) != 0)
        return false;
    release(temp);
    return true;
}

bool temp_file_commit(struct temp_file *temp, int64_t modified, struct error *error) {
    // Some shared file systems keep no times, which only costs a needless copy later.
    if (modified > 0)
        futimens(temp->descriptor,
                 (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {modified / 1000, modified % 1000 * 1000000}});
    int descriptor = temp->descriptor;
    temp->descriptor = -1;
    if (close(descriptor) == 0 && rename_to_target(temp)) // NFS reports a full disk on close
        return true;
    (void)store_fail_errno(error, "cannot write %s", temp->path);
    temp_file_discard(temp);
    return false;
}

bool temp_file_commit_new(struct temp_file *temp, struct error *error) {
    const char *name = basename(temp->path);
    if (renameat2(temp->folder, temp->name, temp->folder, name, RENAME_NOREPLACE) == 0) {
        release(temp);
        return true;
    }
    // NFS lacks that flag, and has links.
    if (errno != EEXIST && linkat(temp->folder, temp->name, temp->folder, name, 0) == 0) {
        temp_file_discard(temp);
        return true;
    }
    struct stat status;
    if (fstatat(temp->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return store_fail(error, STORE_CONDITION_FAILED, "cannot write %s: it is there already", temp->path);
    return temp_file_commit(temp, 0, error); // some FUSE file systems have neither
}

bool tree_write(int root, const char *path, const void *data, size_t length, struct error *error) {
    autotemp temp = {0};
    if (!temp_file_open(&temp, root, path, 0666, error))
        return false;
    if (!file_write_all(temp.descriptor, data, length))
        return store_fail_errno(error, "cannot write %s", path);
    return temp_file_commit(&temp, 0, error);
}

bool tree_link(int root, const char *path, const char *target, struct error *error) {
    autotemp temp = {0};
    if (!prepare(&temp, root, path, error))
        return false;
    return (symlinkat(target, temp.folder, temp.name) == 0 && rename_to_target(&temp)) ||
           store_fail_errno(error, "cannot make the symlink %s", path);
}

bool tree_copy_file(int from_root, const char *from, int to_root, const char *to,
                    const struct store_observer *observer, struct error *error) {
    struct stat status;
    autoclose int source = tree_open_file(from_root, from, &status, error);
    autotemp temp = {0};
    if (source < 0 || !temp_file_open(&temp, to_root, to, status.st_mode & 0111 ? 0777 : 0666, error) ||
        !temp_file_reserve(&temp, status.st_size, error))
        return false;
    autofree char *chunk = reallocate(NULL, LESSER(COPY_STEP, (size_t)status.st_size + 1), 1);
    for (int64_t done = 0; done < status.st_size;) {
        size_t length = LESSER(COPY_STEP, (size_t)(status.st_size - done));
        if (!tree_read_at(source, chunk, length, done, error))
            return error_wrap(error, "cannot copy %s", from);
        if (!file_write_all(temp.descriptor, chunk, length))
            return store_fail_errno(error, "cannot write %s", to);
        done += (int64_t)length;
        if (!store_report(observer, done, error))
            return false;
    }
    if (!tree_is_unchanged(source, &status, error))
        return error_wrap(error, "cannot copy %s", from);
    return temp_file_commit(&temp, tree_modified(&status), error);
}
