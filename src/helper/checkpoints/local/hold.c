// Keeps a cut's bytes until they are uploaded. An open descriptor outlasts deletion and renaming. Only a file
// that the command writes over needs a copy, and the command never waits for that: if it is quicker, the cut
// is dropped.
#include <ffdl/helper/checkpoints/local/files.h>
#include <ffdl/helper/storage/session/paths.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 768
#define COPY_STEP (16 * MIB)
#define SMALL_COPY (16 * MIB)
#define HEADROOM_PERCENT 15 // below this, the kubelet evicts pods
#define EXTENDED_LOGS 256

static bool needs_upload(const struct entry *entry) {
    return S_ISREG(entry->mode) && !*entry->checksum;
}

static bool may_move(const struct checkpoints *self, const struct entry *entry) {
    return entry_is_log(entry) || live_files_is_exempt(&self->live, entry->path);
}

static bool is_intact(const struct checkpoints *self, const struct entry *entry, int file) {
    struct stat status;
    return fstat(file, &status) == 0 &&
           (may_move(self, entry)
                ? status.st_size >= entry->size
                : status.st_size == entry->size && time_in_nanoseconds(status.st_mtim) == entry->modified);
}

static bool outrun(const struct entry *entry, struct error *error) {
    return store_fail(error, STORE_CHANGED,
                      "%s changed while it was stored. Let the command wait for the processes "
                      "that it starts",
                      entry->path);
}

static int open_version(const struct checkpoints *self, const struct entry *entry, struct error *error) {
    struct stat status;
    int file = folders_open_file(&self->folders, entry->path, &status, error);
    if (file >= 0 && (may_move(self, entry) || version_of(entry->path, &status) == entry->version))
        return file;
    if (file >= 0 || error->code == STORE_NOT_FOUND)
        outrun(entry, error);
    close_descriptor(&file);
    return -1;
}

static bool has_room(int folder, int64_t size) {
    struct statvfs disk;
    return size <= (int64_t)SMALL_COPY ||
           (fstatvfs(folder, &disk) == 0 &&
            disk.f_bavail * disk.f_frsize >=
                (uint64_t)size + disk.f_blocks / 100 * HEADROOM_PERCENT * disk.f_frsize);
}

static bool copy_bytes(const struct checkpoints *self, struct entry *entry, int from, int to,
                       struct error *error) {
    off_t done = 0;
    if (ioctl(to, FICLONE, from) == 0)
        done = lseek(to, 0, SEEK_END);
    for (ssize_t count = 1; done < entry->size && count > 0;) {
        count = sendfile(to, from, &done, LESSER(COPY_STEP, (size_t)(entry->size - done)));
        if (count < 0)
            return store_fail(error, STORE_DISK_FULL, "cannot copy %s: %s", entry->path, strerror(errno));
        if (!goes_on(self, error))
            return false;
    }
    if (may_move(self, entry))
        entry->size = LESSER(entry->size, done);
    else if (!is_intact(self, entry, from))
        return outrun(entry, error);
    struct timespec modified = {entry->modified / 1000000000, entry->modified % 1000000000};
    futimens(to, (struct timespec[]){modified, modified});
    return true;
}

// With no room for it, the upload may still be quicker than the next save.
static bool replace_with_copy(const struct checkpoints *self, struct entry *entry, int *file,
                              struct error *error) {
    if (!has_room(self->history.scratch, entry->size))
        return true;
    int copy = openat(self->history.scratch, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (copy >= 0 && copy_bytes(self, entry, *file, copy, error)) {
        close_descriptor(file);
        *file = copy;
        return true;
    }
    bool is_tolerable = copy < 0 || error->code == STORE_DISK_FULL;
    close_descriptor(&copy);
    return is_tolerable;
}

// Every file of a cut that was outrun is copied the next time, if its path is used again.
static void expect_rewriting(struct checkpoints *self) {
    FOR_EACH (change, self->hold.changes) {
        struct entry *file = listing_find(&self->tracker.files, change->path);
        if (file && needs_upload(change) && !entry_is_log(change))
            file->is_rewritten = true;
    }
}

bool hold_files(struct checkpoints *self, struct error *error) {
    struct hold *hold = &self->hold;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    tracker_changes(&self->tracker, (int32_t)self->directive.committed, &hold->changes);
    rlim_t wanted = SPARE_DESCRIPTORS;
    FOR_EACH (entry, hold->changes)
        wanted += needs_upload(entry);
    // Those that get no descriptor are uploaded first, so they are at risk for the shortest time.
    FOR_EACH (entry, hold->changes) {
        int *file = LIST_APPEND(hold->descriptors);
        *file = -1;
        if (needs_upload(entry) && wanted-- < limit.rlim_cur &&
            (*file = open_version(self, entry, error)) < 0)
            return false;
    }
    FOR_EACH (file, hold->descriptors) {
        struct entry *entry = &hold->changes.items[file - hold->descriptors.items];
        bool needs_copy = entry->is_rewritten || live_files_is_exempt(&self->live, entry->path);
        if (*file >= 0 && needs_copy && !replace_with_copy(self, entry, file, error))
            return false;
    }
    return true;
}

void hold_release(struct hold *hold) {
    FOR_EACH (file, hold->descriptors)
        close_descriptor(file);
    free(hold->descriptors.items);
    listing_free(&hold->changes);
    record_clear(&part_type, &hold->part);
    *hold = (struct hold){0};
}

struct upload {
    struct checkpoints *self;
    size_t next;
    char *key;
    const char *scratch;
};

static char **last_key_of(struct checkpoints *self, const char *log) {
    for (size_t i = 0; i < self->logs.count; i += 2)
        if (text_equal(self->logs.items[i], log))
            return &self->logs.items[i + 1];
    return NULL;
}

// The log that was stored longest ago makes room.
void hold_note_log(struct checkpoints *self, const struct entry *entry) {
    if (!entry_is_log(entry) || entry->size < OBJECT_LEAST_EXTENDED)
        return;
    struct texts *logs = &self->logs;
    char **key = last_key_of(self, entry->path);
    if (key || logs->count == (size_t)2 * EXTENDED_LOGS) {
        char **pair = key ? key - 1 : logs->items;
        free(pair[0]);
        free(pair[1]);
        logs->count -= 2;
        memmove(pair, pair + 2, (size_t)(logs->items + logs->count - pair) * sizeof *pair);
    }
    texts_append(logs, entry->path);
    *LIST_APPEND(*logs) = entry_key(entry);
}

static bool next_upload(void *context, struct object_item *item, struct error *error) {
    struct upload *upload = context;
    struct checkpoints *self = upload->self;
    const struct hold *hold = &self->hold;
    while (upload->next < hold->changes.count && !needs_upload(&hold->changes.items[upload->next]))
        upload->next++;
    if (upload->next == hold->changes.count)
        return true;
    size_t index = upload->next++;
    const struct entry *entry = &hold->changes.items[index];
    int held = index < hold->descriptors.count ? hold->descriptors.items[index] : -1;
    int file = held >= 0 ? fcntl(held, F_DUPFD_CLOEXEC, 0) : open_version(self, entry, error);
    if (file < 0 && held < 0)
        return false;
    if (!is_intact(self, entry, file)) {
        close_descriptor(&file);
        return outrun(entry, error);
    }
    free(upload->key);
    upload->key = entry_key(entry);
    char **earlier = entry_is_log(entry) ? last_key_of(self, entry->path) : NULL;
    *item = (struct object_item){upload->key,
                                 entry->size,
                                 index,
                                 .descriptor = file,
                                 .may_grow = may_move(self, entry),
                                 .extends = earlier ? *earlier : NULL,
                                 .scratch = upload->scratch};
    return true;
}

// The tracker remembers it, so that a file is sent once however many cuts are dropped.
static bool on_uploaded(void *context, size_t index, const struct object *object, struct error *error) {
    (void)error;
    struct checkpoints *self = ((struct upload *)context)->self;
    struct entry *entry = &self->hold.changes.items[index];
    snprintf(entry->checksum, sizeof entry->checksum, "%s", text_or(object->checksum, object->etag));
    struct entry *file = listing_find(&self->tracker.files, entry->path);
    if (file && file->version == entry->version && file->cut == entry->cut && file->size == entry->size)
        memcpy(file->checksum, entry->checksum, sizeof file->checksum);
    if (index < self->hold.descriptors.count)
        close_descriptor(&self->hold.descriptors.items[index]);
    hold_note_log(self, entry);
    return true;
}

bool hold_upload(struct checkpoints *self, struct error *error) {
    autofree char *member =
        member_name(self->setup, rank_of(self->setup, self->options.ordinal, self->news.rank + 1));
    autofree char *scratch = staging_folder(member, self->tracker.attempt);
    struct upload upload = {self, .scratch = scratch};
    int64_t bytes = 0;
    FOR_EACH (entry, self->hold.changes)
        bytes += needs_upload(entry) ? entry->size : 0;
    self->host->announce(self->host->context, true, bytes);
    struct object_batch batch = {.next = next_upload, .done = on_uploaded, .context = &upload};
    struct throttling before = throttling_before(bytes);
    bool is_done = STORE_CALL(self->history.store, transfer, OBJECT_UPLOAD, &batch, error);
    warn_if_throttled(self, before,
                      !is_done && error->code == STORE_CHANGED ? THROTTLED_DROPPED_UPLOAD : THROTTLED_UPLOAD);
    free(upload.key);
    if (!is_done && (error->code == STORE_CHANGED || error->code == STORE_CANCELLED))
        expect_rewriting(self);
    return is_done;
}
