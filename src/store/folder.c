// An object store of the regular files beneath a folder. A checksum is worked out whenever it is asked for.
#include <ffdl/store.h>
#include <ffdl/store/checksum.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define STEP ((int64_t)MIB)

struct folder_store {
    struct object_store store;
    int root;
    struct store_observer observer;
    int64_t moved;
};

struct file_object {
    struct object object;
    char etag[72], checksum[ETAG_SIZE];
};

static struct folder_store *folder_of(struct object_store *store) {
    return (struct folder_store *)store;
}

static void read_status(struct file_object *file, const char *key, const struct stat *status) {
    snprintf(file->etag, sizeof file->etag, "%llx-%llx-%llx.%lx", (unsigned long long)status->st_ino,
             (long long)status->st_size, (long long)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    file->object = (struct object){key, status->st_size, tree_modified(status), file->etag};
}

static bool sum_file(struct folder_store *folder, struct file_object *file, int descriptor,
                     struct error *error) {
    file->object.checksum = file->checksum;
    int64_t size = file->object.size;
    return etag_checksum(file->checksum, descriptor, NULL, size, etag_form_for(size), &folder->observer,
                         error);
}

static bool is_below_a_file(int root, const char *key) {
    autofree char *path = text_copy(key);
    struct stat status;
    struct error ignored;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (tree_stat(root, path, &status, &ignored))
            return S_ISREG(status.st_mode);
    }
    return false;
}

// A folder at the key, or a file on the way to it, is no object.
static int open_object(struct folder_store *folder, const char *key, struct stat *status,
                       struct error *error) {
    *status = (struct stat){0};
    int file = tree_open_file(folder->root, key, status, error);
    if (file < 0 && (S_ISDIR(status->st_mode) || is_below_a_file(folder->root, key)))
        error->code = STORE_NOT_FOUND;
    return file;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool list(struct object_store *store, const char *path, object_visit *visit, void *context,
                 struct error *error) {
    int root = folder_of(store)->root;
    autofree char *top = path_trim_slashes(text_copy(path));
    struct stat status;
    if (!tree_stat(root, top, &status, error))
        return error->code == STORE_NOT_FOUND;
    if (S_ISREG(status.st_mode))
        return true;
    autowalk *walk = tree_walk_open(root, top);
    autotexts keys = {0};
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));)
        if (S_ISREG(entry->status.st_mode) && !text_starts_with(entry->name, TEMP_FILE_PREFIX))
            texts_append(&keys, entry->path);
    if (!tree_walk_check(walk, error))
        return false;
    if (keys.count > 1)
        qsort(keys.items, keys.count, sizeof *keys.items, compare_keys);
    FOR_EACH (key, keys) {
        struct file_object file;
        if (!tree_stat(root, *key, &status, error)) {
            if (error->code == STORE_NOT_FOUND)
                continue;
            return false;
        }
        read_status(&file, *key, &status);
        if (!visit(context, &file.object, error))
            return false;
    }
    return true;
}

static bool describe(struct object_store *store, const char *key, object_visit *visit, void *context,
                     struct error *error) {
    struct stat status;
    autoclose int descriptor = open_object(folder_of(store), key, &status, error);
    struct file_object file;
    read_status(&file, key, &status);
    return descriptor >= 0 && sum_file(folder_of(store), &file, descriptor, error) &&
           visit(context, &file.object, error);
}

static bool pass_on(struct folder_store *folder, int file, int64_t size, object_writer *write, void *context,
                    struct error *error) {
    autofree char *chunk = reallocate(NULL, (size_t)LESSER(STEP, size + 1), 1);
    for (int64_t done = 0; done < size; done += STEP) {
        size_t length = (size_t)LESSER(STEP, size - done);
        folder->moved += (int64_t)length;
        if (!tree_read_at(file, chunk, length, done, error) || !write(context, chunk, length, error) ||
            !store_report(&folder->observer, folder->moved, error))
            return false;
    }
    return true;
}

static bool get(struct object_store *store, const char *key, struct buffer *content, size_t limit,
                struct error *error) {
    struct stat status;
    autoclose int file = open_object(folder_of(store), key, &status, error);
    if (file >= 0 && (size_t)status.st_size > limit)
        return store_fail(error, STORE_INVALID, "%s is over the limit of %zu bytes", key, limit);
    buffer_append(content, "", 0);
    return file >= 0 &&
           pass_on(folder_of(store), file, status.st_size, object_write_to_buffer, content, error);
}

static bool stream(struct object_store *store, const char *key, int64_t size, object_writer *write,
                   void *context, struct error *error) {
    struct stat status;
    autoclose int file = open_object(folder_of(store), key, &status, error);
    folder_of(store)->moved = 0;
    return file >= 0 && tree_has_size(file, size, false, &status, error) &&
           pass_on(folder_of(store), file, size, write, context, error) &&
           tree_is_unchanged(file, &status, error);
}

static bool write_temp(void *context, const void *data, size_t length, struct error *error) {
    const struct temp_file *temp = context;
    return file_write_all(temp->descriptor, data, length) ||
           store_fail_errno(error, "cannot write %s", temp->path);
}

static bool holds(struct folder_store *folder, const char *key, const char *etag, struct error *error) {
    struct stat status = {0};
    if (!tree_stat(folder->root, key, &status, error) && error->code != STORE_NOT_FOUND)
        return false;
    struct file_object file;
    read_status(&file, key, &status);
    return text_equal(file.etag, etag) ||
           store_fail(error, STORE_CONDITION_FAILED, "cannot write %s: another writer has changed it", key);
}

// The kernel's own times are too coarse for an ETag, since a new file soon gets the inode of an old one.
static bool commit(struct folder_store *folder, struct temp_file *temp, const char *if_etag,
                   struct stat *status, struct error *error) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(temp->descriptor, times);
    if ((fdatasync(temp->descriptor) != 0 && errno != EINVAL) || fstat(temp->descriptor, status) != 0)
        return store_fail_errno(error, "cannot write %s", temp->path);
    if (text_is_empty(if_etag))
        return if_etag ? temp_file_commit_new(temp, error) : temp_file_commit(temp, 0, error);
    autoclose int lock = openat(temp->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) { // or the file system has no locks
        if (!store_report(&folder->observer, folder->moved, error))
            return false;
        usleep(1000);
    }
    return holds(folder, temp->path, if_etag, error) && temp_file_commit(temp, 0, error);
}

static bool put(struct object_store *store, const char *key, const void *data, size_t length,
                const char *if_etag, struct error *error) {
    autotemp temp = {0};
    struct stat status;
    return temp_file_open(&temp, folder_of(store)->root, key, 0666, error) &&
           write_temp(&temp, data, length, error) && commit(folder_of(store), &temp, if_etag, &status, error);
}

// Folders that this leaves empty go too, so that their names can be keys.
static bool remove_key(int root, const char *key, struct error *error) {
    autofree char *path = text_copy(key);
    for (int flags = 0;; flags = AT_REMOVEDIR) {
        char name[NAME_MAX + 1], *slash = strrchr(path, '/');
        autoclose int parent = tree_open_parent(root, path, false, name, error);
        if (parent < 0)
            return flags || error->code == STORE_NOT_FOUND || is_below_a_file(root, key);
        if (unlinkat(parent, name, flags) != 0)
            return flags || errno == ENOENT || errno == EISDIR ||
                   store_fail_errno(error, "cannot delete %s", key);
        if (!slash)
            return true;
        *slash = '\0';
    }
}

static bool remove_keys(struct object_store *store, const struct texts *keys, struct error *error) {
    FOR_EACH (key, *keys)
        if (!remove_key(folder_of(store)->root, *key, error))
            return false;
    return true;
}

static bool move_item(struct folder_store *folder, const struct object_item *item,
                      enum object_direction direction, int root, struct file_object *file,
                      struct error *error) {
    struct stat status;
    autoclose int source =
        direction == OBJECT_UPLOAD
            ? item->descriptor
            : open_object(folder, direction == OBJECT_COPY ? item->source : item->key, &status, error);
    if (direction != OBJECT_UPLOAD && source < 0)
        return false;
    int64_t size = direction == OBJECT_COPY ? status.st_size : item->size;
    bool may_grow = direction == OBJECT_UPLOAD && item->may_grow;
    autotemp temp = {0};
    file->object.size = size;
    if (!tree_has_size(source, size, may_grow, &status, error) ||
        !temp_file_open(&temp, root, direction == OBJECT_DOWNLOAD ? item->path : item->key, 0666, error) ||
        !temp_file_reserve(&temp, size, error) || !pass_on(folder, source, size, write_temp, &temp, error) ||
        (!may_grow && !tree_is_unchanged(source, &status, error)) ||
        !sum_file(folder, file, temp.descriptor, error) ||
        !(direction == OBJECT_DOWNLOAD ? temp_file_commit(&temp, tree_modified(&status), error)
                                       : commit(folder, &temp, item->if_etag, &status, error)))
        return error_wrap(error, "cannot copy %s", item->key);
    read_status(file, item->key, &status);
    file->object.checksum = file->checksum;
    return true;
}

static bool transfer(struct object_store *store, enum object_direction direction,
                     const struct object_batch *batch, struct error *error) {
    struct folder_store *folder = folder_of(store);
    folder->moved = 0;
    while (store_report(&folder->observer, folder->moved, error)) {
        struct object_item item = {.descriptor = -1};
        if (!batch->next(batch->context, &item, error))
            break;
        if (!item.key)
            return true;
        struct file_object file = {{item.key}};
        bool is_done = move_item(folder, &item, direction,
                                 direction == OBJECT_DOWNLOAD ? batch->root : folder->root, &file, error);
        if (!object_batch_end_item(batch, item.tag, &file.object, is_done, error))
            break;
    }
    return false;
}

static void observe(struct object_store *store, const struct store_observer *observer) {
    folder_of(store)->observer = observer ? *observer : (struct store_observer){0};
}

static void close_store(struct object_store *store) {
    close_descriptor(&folder_of(store)->root);
    free(store);
}

struct object_store *folder_store_open(int root) {
    static const struct object_store_operations operations = {
        list, describe, get, put, stream, remove_keys, transfer, observe, close_store};
    struct folder_store *folder = allocate(sizeof *folder);
    *folder = (struct folder_store){{&operations}, fcntl(root, F_DUPFD_CLOEXEC, 0)};
    return &folder->store;
}
