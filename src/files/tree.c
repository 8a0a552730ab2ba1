// Opens paths one component at a time, so that neither a symlink nor a race leads outside the root.
#include <ffdl/files.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int tree_open_root(const char *path, bool create, struct error *error) {
    if (create && !folder_create(path, 0777, error)) {
        store_classify_errno(error);
        return -1;
    }
    int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        (void)store_fail_errno(error, "cannot open the folder %s", path);
    return root;
}

// Skips empty and "." components. Gives the length of the next one, which is 0 at the end.
static size_t next_component(const char **at) {
    for (;; (*at)++) {
        *at += strspn(*at, "/");
        size_t length = strcspn(*at, "/");
        if (length != 1 || **at != '.')
            return length;
    }
}

static bool check_path(const char *path, struct error *error) {
    size_t depth = 0;
    const char *at = path;
    for (size_t length; (length = next_component(&at)) > 0; at += length) {
        if (length == 2 && at[0] == '.' && at[1] == '.')
            return store_fail(error, STORE_INVALID,
                              "the path %s has \"..\", which could lead outside its folder", path);
        if (length > NAME_MAX)
            return store_fail(error, STORE_INVALID, "a name is over %d bytes long in the path %s", NAME_MAX,
                              path);
        if (++depth > TREE_DEPTH_LIMIT)
            return store_fail(error, STORE_INVALID, "over %d folders are nested in the path %s",
                              TREE_DEPTH_LIMIT, path);
    }
    return true;
}

// Explains why `name`, which is a component of `path`, could not be opened.
static int refuse(int folder, const char *name, const char *path, struct error *error) {
    int cause = errno;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode)) {
        (void)store_fail(error, STORE_FILE_ERROR, "cannot use %s: %s is a symlink, and none is followed",
                         path, name);
        return -1;
    }
    errno = cause;
    (void)store_fail_errno(error, "cannot use %s", text_or(path, "the folder"));
    return -1;
}

static int enter(int folder, const char *name, int access, bool create) {
    int flags = access | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int entered = openat(folder, name, flags);
    if (entered < 0 && errno == ENOENT && create && (mkdirat(folder, name, 0777) == 0 || errno == EEXIST))
        entered = openat(folder, name, flags);
    return entered;
}

int tree_open_parent(int root, const char *path, bool create, char name[NAME_MAX + 1], struct error *error) {
    if (!check_path(path, error))
        return -1;
    memcpy(name, ".", 2);
    int folder = root == TREE_TOP ? open("/", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    const char *at = path;
    for (size_t length = next_component(&at); length > 0;) {
        *(char *)mempcpy(name, at, length) = '\0';
        at += length;
        length = next_component(&at);
        if (length == 0)
            break;
        autoclose int opened = folder;
        int above = opened < 0 ? root : opened;
        folder = enter(above, name, O_PATH, create);
        if (folder < 0)
            return refuse(above, name, path, error);
    }
    if (folder < 0)
        folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    return folder >= 0 ? folder : refuse(root, ".", path, error);
}

int tree_open_folder(int root, const char *path, bool create, struct error *error) {
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(root, path, create, name, error);
    if (parent < 0)
        return -1;
    int folder = enter(parent, name, O_RDONLY, create);
    return folder >= 0 ? folder : refuse(parent, name, path, error);
}

bool tree_make_folder(int root, const char *path, struct error *error) {
    autoclose int folder = tree_open_folder(root, path, true, error);
    return folder >= 0;
}

int tree_open_file(int root, const char *path, struct stat *status, struct error *error) {
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(root, path, false, name, error);
    if (parent < 0)
        return -1;
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    int file = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return refuse(parent, name, path, error);
    struct stat unwanted;
    status = status ? status : &unwanted;
    if (fstat(file, status) != 0 || !S_ISREG(status->st_mode)) {
        (void)store_fail(error, STORE_FILE_ERROR, "%s is not a regular file", path);
        close_descriptor(&file);
    }
    return file;
}

bool tree_stat(int root, const char *path, struct stat *status, struct error *error) {
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(root, path, false, name, error);
    if (parent < 0)
        return false;
    return fstatat(parent, name, status, AT_SYMLINK_NOFOLLOW) == 0 ||
           store_fail_errno(error, "cannot use %s", path);
}

bool tree_read_link(int root, const char *path, char *target, size_t size, struct error *error) {
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(root, path, false, name, error);
    if (parent < 0)
        return false;
    ssize_t length = readlinkat(parent, name, target, size - 1);
    target[GREATER(length, 0)] = '\0';
    return length >= 0 || store_fail_errno(error, "cannot read the symlink %s", path);
}

bool tree_read(int root, const char *path, struct buffer *content, size_t limit, struct error *error) {
    autoclose int file = tree_open_file(root, path, NULL, error);
    if (file < 0)
        return false;
    if (file_read_all(file, path, content, limit, error))
        return true;
    errno = error->code;
    return errno == EFBIG ? store_fail(error, STORE_INVALID, "%s is over the limit of %zu bytes", path, limit)
                          : store_fail_errno(error, "cannot read %s", path);
}

bool tree_write_at(int descriptor, const void *data, size_t length, int64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(descriptor, (const char *)data + done, length - done, offset + (off_t)done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static bool report_change(struct error *error) {
    return store_fail(error, STORE_CHANGED, "the file changed while it was read");
}

bool tree_read_at(int descriptor, void *data, size_t length, int64_t offset, struct error *error) {
    for (size_t done = 0; done < length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(descriptor, (char *)data + done, length - done, offset + (off_t)done));
        if (count == 0 || (count < 0 && errno == ESTALE)) // NFS, once another machine deletes the file
            return report_change(error);
        if (count < 0)
            return store_fail_errno(error, "cannot read the file");
        done += (size_t)count;
    }
    return true;
}

int64_t tree_modified(const struct stat *status) {
    return SECONDS(status->st_mtim.tv_sec) + status->st_mtim.tv_nsec / 1000000;
}

bool tree_is_unchanged(int descriptor, const struct stat *before, struct error *error) {
    struct stat now;
    bool same = fstat(descriptor, &now) == 0 && now.st_size == before->st_size &&
                now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
    return same || report_change(error);
}

bool tree_has_size(int descriptor, int64_t size, bool may_grow, struct stat *status, struct error *error) {
    if (fstat(descriptor, status) != 0)
        return errno == ESTALE ? report_change(error) : store_fail_errno(error, "cannot read the file");
    if (!S_ISREG(status->st_mode) || size < 0)
        return store_fail(error, STORE_FILE_ERROR, "it is not a regular file");
    return status->st_size == size || (may_grow && status->st_size > size) || report_change(error);
}
