// A record is changed in place. One whose text changes is forgotten, and written anew at the end.
#include <ffdl/helper/results/round/upload_index.h>
#include <ffdl/helper/storage/session/path_table.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define HEADER_SIZE ((int64_t)sizeof RESULT_LIST_HEADER - 1)
#define WASTE_ALLOWED 100 // forgotten records
#define USUAL_RECORD_SIZE 512

struct upload_index {
    int file;
    int64_t end;
    struct path_table offsets;
    size_t forgotten;
};

// Gives the record's length, or 0 if there is no sound record.
static int64_t read_record(const struct upload_index *uploads, int64_t offset, struct result_entry *entry) {
    char record[RESULT_RECORD_LIMIT];
    for (size_t wanted = USUAL_RECORD_SIZE;; wanted = sizeof record) {
        ssize_t length = pread(uploads->file, record, wanted, offset);
        size_t used = result_entry_parse(entry, record, (size_t)GREATER(length, 0));
        if (used > 0 || wanted == sizeof record)
            return (int64_t)used;
    }
}

static bool write_failed(struct error *error) {
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    error_from_errno(error, "cannot write the list of stored files");
    error->code = is_full ? STORE_DISK_FULL : STORE_FILE_ERROR;
    return false;
}

static bool write_at(int file, int64_t offset, const void *data, size_t length, struct error *error) {
    return (lseek(file, offset, SEEK_SET) == offset && file_write_all(file, data, length)) ||
           write_failed(error);
}

static bool start(struct upload_index *uploads, struct error *error) {
    uploads->end = HEADER_SIZE;
    return write_at(uploads->file, 0, RESULT_LIST_HEADER, HEADER_SIZE, error);
}

static bool load(struct upload_index *uploads, struct error *error) {
    char header[sizeof RESULT_LIST_HEADER] = "";
    if (pread(uploads->file, header, HEADER_SIZE, 0) == HEADER_SIZE &&
        text_equal(header, RESULT_LIST_HEADER)) {
        struct result_entry entry;
        uploads->end = HEADER_SIZE;
        for (int64_t length; (length = read_record(uploads, uploads->end, &entry)) > 0;
             uploads->end += length) {
            path_table_add(&uploads->offsets, entry.path)->value = (uint64_t)uploads->end;
            uploads->forgotten += entry.state == RESULT_FORGOTTEN;
        }
    } else if (!start(uploads, error)) {
        return false;
    }
    return ftruncate(uploads->file, uploads->end) == 0 || write_failed(error);
}

static bool compact(struct upload_index *uploads, int folder, const char *name, struct error *error) {
    autotemp temp = {0};
    if (!temp_file_open(&temp, folder, name, 0666, error))
        return false;
    autouploads *fresh = allocate(sizeof *fresh);
    fresh->file = fcntl(temp.descriptor, F_DUPFD_CLOEXEC, 0);
    if (!start(fresh, error))
        return false;
    struct result_entry entry;
    for (int64_t cursor = 0; upload_index_next(uploads, &cursor, &entry);)
        if (!upload_index_put(fresh, &entry, error))
            return false;
    if (!temp_file_commit(&temp, 0, error))
        return false;
    struct upload_index old = *uploads;
    *uploads = *fresh;
    *fresh = old;
    return true;
}

struct upload_index *upload_index_open(int folder, const char *name, struct error *error) {
    autouploads *uploads = allocate(sizeof *uploads);
    uploads->file = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (uploads->file < 0) {
        write_failed(error);
        return NULL;
    }
    if (!load(uploads, error))
        return NULL;
    bool is_wasteful = uploads->forgotten > GREATER(WASTE_ALLOWED, uploads->offsets.count / 2);
    return !is_wasteful || compact(uploads, folder, name, error) ? STEAL(uploads) : NULL;
}

void upload_index_close(struct upload_index **uploads) {
    if (!*uploads)
        return;
    close_descriptor(&(*uploads)->file);
    path_table_free(&(*uploads)->offsets);
    free(STEAL(*uploads));
}

int upload_index_descriptor(const struct upload_index *uploads) {
    return uploads->file;
}

bool upload_index_find(struct upload_index *uploads, const char *path, struct result_entry *entry) {
    const struct path_slot *slot = path_table_find(&uploads->offsets, path);
    return slot && read_record(uploads, (int64_t)slot->value, entry) > 0 && entry->state != RESULT_FORGOTTEN;
}

bool upload_index_put(struct upload_index *uploads, const struct result_entry *entry, struct error *error) {
    if (!path_is_clean(entry->path))
        return store_fail(error, STORE_INVALID, "the path leads out of its folder: %s", entry->path);
    char record[RESULT_RECORD_LIMIT];
    size_t length = result_entry_format(record, entry);
    const struct path_slot *known = path_table_find(&uploads->offsets, entry->path);
    struct result_entry old;
    int64_t old_offset =
        known && read_record(uploads, (int64_t)known->value, &old) ? (int64_t)known->value : 0;
    if (old_offset && text_equal(old.text, entry->text))
        return write_at(uploads->file, old_offset, record, RESULT_HEAD_SIZE, error);
    if (!write_at(uploads->file, uploads->end, record, length, error))
        return false;
    path_table_add(&uploads->offsets, entry->path)->value = (uint64_t)uploads->end;
    uploads->end += (int64_t)length;
    return !old_offset || write_at(uploads->file, old_offset, &(char){RESULT_FORGOTTEN}, 1, error);
}

bool upload_index_next(struct upload_index *uploads, int64_t *cursor, struct result_entry *entry) {
    *cursor = GREATER(*cursor, HEADER_SIZE);
    for (int64_t length; *cursor < uploads->end && (length = read_record(uploads, *cursor, entry)) > 0;) {
        uint64_t offset = (uint64_t)*cursor;
        *cursor += length;
        const struct path_slot *slot = path_table_find(&uploads->offsets, entry->path);
        if (entry->state != RESULT_FORGOTTEN && slot && slot->value == offset)
            return true;
    }
    return false;
}

void upload_index_mark(struct upload_index *uploads, const char *path) {
    struct path_slot *slot = path_table_find(&uploads->offsets, path);
    if (slot)
        slot->is_marked = true;
}

bool upload_index_is_marked(const struct upload_index *uploads, const char *path) {
    const struct path_slot *slot = path_table_find(&uploads->offsets, path);
    return slot && slot->is_marked;
}
