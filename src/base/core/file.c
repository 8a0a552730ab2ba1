#include <ffdl/base/core/system.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read_all(int descriptor, const char *path, struct buffer *content, size_t limit,
                   struct error *error) {
    buffer_append(content, "", 0);
    for (size_t total = 0;;) {
        char chunk[16 * KIB];
        ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, chunk, sizeof chunk));
        if (length <= 0)
            return length == 0 || error_from_errno(error, "cannot read %s", path);
        total += (size_t)length;
        if (total > limit) {
            errno = EFBIG;
            return error_from_errno(error, "%s is over the limit of %zu bytes", path, limit);
        }
        buffer_append(content, chunk, (size_t)length);
    }
}

bool file_read(struct buffer *content, const char *path, size_t limit, struct error *error) {
    autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? error_from_errno(error, "cannot open %s", path)
                    : file_read_all(file, path, content, limit, error);
}

bool file_write_all(int descriptor, const void *data, size_t length) {
    for (const char *rest = data; length > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, rest, length));
        if (written < 0)
            return false;
        rest += written;
        length -= (size_t)written;
    }
    return true;
}

bool file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *error) {
    autofree char *temp = text_format("%s.XXXXXX", path);
    autoclose int file = mkostemp(temp, O_CLOEXEC);
    if (file < 0)
        return error_from_errno(error, "cannot write %s", path);
    if (file_write_all(file, data, length) && fchmod(file, mode) == 0 && rename(temp, path) == 0)
        return true;
    error_from_errno(error, "cannot write %s", path);
    unlink(temp);
    return false;
}

static bool ensure_folder(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0)
        return true;
    // A read-only or network file system can refuse before it looks whether the folder exists.
    int refusal = errno;
    struct stat found;
    if (stat(path, &found) == 0 && S_ISDIR(found.st_mode))
        return true;
    errno = refusal;
    return false;
}

bool folder_create(const char *path, mode_t mode, struct error *error) {
    autofree char *partial = text_copy(path);
    for (char *slash = strchr(partial + (*partial == '/'), '/');; slash = strchr(slash + 1, '/')) {
        if (slash)
            *slash = '\0';
        if (!ensure_folder(partial, mode))
            return error_from_errno(error, "cannot create the folder %s", partial);
        if (!slash)
            return true;
        *slash = '/';
    }
}

bool is_mount_point(int parent, const char *name) {
    struct statx found;
    if (statx(parent, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &found) != 0)
        return false;
    if (found.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT)
        return found.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    // Older kernels do not say. Only a folder's device tells, since an overlay's files have their layer's.
    autofree char *above = text_format("%s/..", name);
    struct statx outer;
    return S_ISDIR(found.stx_mode) && statx(parent, above, 0, 0, &outer) == 0 &&
           (outer.stx_dev_major != found.stx_dev_major || outer.stx_dev_minor != found.stx_dev_minor);
}

void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
