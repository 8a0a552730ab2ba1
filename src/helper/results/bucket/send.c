// Uploads the files that are pending, some at a time, and passes deletions on.
#include <ffdl/helper/results/bucket.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define FILES_AT_ONCE 500
#define KEPT_STAGED_LIMIT 1000
#define BYTES_AT_ONCE ((int64_t)(1024 * MIB))

struct sending {
    struct round *round;
    char *label, *scratch;
    int64_t cursor;
    bool is_at_end;
    size_t count; // of all files so far

    LIST_OF(struct staged) files;
    int64_t bytes;
    char *key, *extends;
};

static bool is_staged(const struct round *round, const struct result_entry *entry) {
    return entry->state == RESULT_STAGED && entry->attempt == round->attempt;
}

static bool next_pending(struct sending *sending, struct result_entry *entry) {
    struct round *round = sending->round;
    while (upload_index_next(round->uploads, &sending->cursor, entry))
        if (entry->state != RESULT_STORED && is_in_turn(round, entry) &&
            upload_index_is_marked(round->uploads, entry->path))
            return true;
    sending->is_at_end = true;
    return false;
}

static bool is_valid_key(const struct round *round, const char *path) {
    autofree char *prefix = folder_prefix(round->storage->setup->results.path);
    autofree char *plain = text_format("%s%s", prefix, path);
    for (char *at = plain; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = ' ';
    autofree char *printable = text_printable(plain, strlen(plain), OBJECT_KEY_LIMIT);
    return text_equal(plain, printable);
}

// One file that cannot be stored must not keep the others from the bucket.
int open_to_send(struct round *round, const struct result_entry *entry, struct stat *status) {
    if (!is_valid_key(round, entry->path)) {
        leave_out(round, entry->origin, STORE_INVALID, entry->path,
                  "needs another name: a key is at most 1024 bytes of UTF-8");
        return -1;
    }
    struct error error;
    int file = entry->origin == FROM_RESULTS ? tree_open_file(round->results, entry->path, status, &error)
                                             : tree_open_file(round->scratch, entry->text, status, &error);
    // A write through mmap moves a file's time only if its page is clean, so the pages are cleaned first.
    bool may_be_written =
        !round->is_last || (round->storage->setup->has_workspace && runs_command(round->storage));
    if (file >= 0 && may_be_written)
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
    if (file < 0 && error.code == STORE_NOT_FOUND) // which holds back the deletion of what it was to replace
        leave_out(round, entry->origin, STORE_CHANGED, entry->path,
                  "was deleted before it could be uploaded");
    else if (file < 0)
        leave_out_unreadable(round, entry->origin, entry->path);
    return file;
}

bool may_extend_stored(const struct result_entry *entry, int64_t size) {
    return entry->etag && entry->sent_size >= OBJECT_LEAST_EXTENDED && size >= entry->sent_size;
}

static bool next_upload(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct sending *sending = context;
    struct round *round = sending->round;
    struct result_entry entry;
    while (sending->files.count < FILES_AT_ONCE && sending->bytes < BYTES_AT_ONCE &&
           next_pending(sending, &entry)) {
        struct stat status;
        int file = is_staged(round, &entry) ? -1 : open_to_send(round, &entry, &status);
        // It counts as done until it is staged.
        if (file >= 0 || is_staged(round, &entry))
            *LIST_APPEND(sending->files) = (struct staged){text_copy(entry.path), .is_done = file >= 0};
        if (file < 0)
            continue;
        sending->bytes += status.st_size;
        free(sending->key);
        free(sending->extends);
        sending->key = staging_key(round->owner, round->attempt, entry.path);
        sending->extends = entry.location == LOCATION_CONFLICTS ? conflict_key(round->owner, entry.path)
                                                                : text_copy(entry.path);
        *item = (struct object_item){.key = sending->key,
                                     .size = status.st_size,
                                     .tag = sending->files.count - 1,
                                     .label = sending->label,
                                     .descriptor = file,
                                     .may_grow = is_appended_to(entry.path),
                                     .extends =
                                         may_extend_stored(&entry, status.st_size) ? sending->extends : NULL,
                                     .scratch = sending->scratch};
        break;
    }
    return true;
}

// The index keeps the version that the scan saw, so a file that has changed since is sent again next time.
static bool on_staged(void *context, size_t tag, const struct object *object, struct error *error) {
    struct sending *sending = context;
    struct staged *file = &sending->files.items[tag];
    struct result_entry entry;
    if (!upload_index_find(sending->round->uploads, file->path, &entry))
        return true;
    file->is_done = false;
    file->etag = text_copy(object->etag);
    file->checksum = text_copy(object->checksum);
    file->size = object->size;
    entry.state = RESULT_STAGED;
    entry.attempt = sending->round->attempt;
    entry.sent_size = object->size;
    entry.sent_time = time_now();
    return upload_index_put(sending->round->uploads, &entry, error);
}

static bool on_not_staged(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)object;
    struct sending *sending = context;
    enum result_origin origin = sending->round->is_at_workdir ? FROM_WORKDIR : FROM_RESULTS;
    const char *path = sending->files.items[tag].path;
    if (error->code == STORE_CHANGED)
        leave_out(sending->round, origin, STORE_CHANGED, path,
                  "keeps changing. Let the command wait for the processes that it starts");
    else
        leave_out(sending->round, origin, error->code, path, "cannot be stored: %s", error->message);
    return true;
}

static void forget_files(struct sending *sending) {
    FOR_EACH (file, sending->files) {
        free(file->path);
        free(file->key);
        free(file->if_etag);
        free(file->etag);
        free(file->checksum);
    }
    free(STEAL(sending->files.items));
    sending->files.count = 0;
    sending->bytes = 0;
}

static bool send_some(struct sending *sending, struct error *error) {
    struct round *round = sending->round;
    struct object_batch batch = {next_upload, on_staged, on_not_staged, sending};
    if (!STORE_CALL(round->store, transfer, OBJECT_UPLOAD, &batch, error))
        return false;
    bool is_published = publish_staged(round, sending->files.items, sending->files.count, error);
    round->storage->earlier_bytes += sending->bytes;
    // Where a store ignores conditions, the last pod to finish may need these.
    sending->count += sending->files.count;
    bool keeps_staged = round->is_last && round->storage->upload_state.has_peers &&
                        !sending->round->is_at_workdir && sending->count <= KEPT_STAGED_LIMIT;
    if (!is_published || keeps_staged)
        return is_published;
    autotexts staged = {0};
    FOR_EACH (file, sending->files)
        *LIST_APPEND(staged) = staging_key(round->owner, round->attempt, file->path);
    return remove_own(round, &staged, error);
}

static void announce(struct sending *sending) {
    struct storage *storage = sending->round->storage;
    struct result_entry entry;
    int64_t bytes = 0;
    while (next_pending(sending, &entry))
        bytes += is_staged(sending->round, &entry) ? 0 : entry.size;
    sending->cursor = 0;
    sending->is_at_end = false;
    autofree char *what =
        text_format("%s to %s", sending->round->is_at_workdir ? "the working folder" : "results",
                    source_name(&storage->setup->results));
    if (bytes > 0)
        storage_announce(storage, what, bytes);
}

static bool send_large_files(struct sending *sending, struct error *error) {
    struct result_entry entry;
    while (next_pending(sending, &entry))
        if (!is_staged(sending->round, &entry) && !send_directly(sending->round, &entry, error))
            return false;
    sending->cursor = 0;
    sending->is_at_end = false;
    return true;
}

bool send_files(struct round *round, struct error *error) {
    struct sending sending = {round, round_label(round), staging_folder(round->owner, round->attempt),
                              .is_at_end = !round->has_pending};
    if (round->is_last && round->has_pending)
        announce(&sending);
    bool is_sent = sending.is_at_end || send_large_files(&sending, error);
    while (is_sent && !sending.is_at_end) {
        is_sent = send_some(&sending, error);
        forget_files(&sending);
    }
    free(sending.label);
    free(sending.scratch);
    free(sending.key);
    free(sending.extends);
    return is_sent;
}

// ---- Deletions

// Only what this pod wrote is deleted.
static bool add_keys(struct round *round, const struct result_entry *entry, struct texts *keys,
                     struct error *error) {
    if (entry->location == LOCATION_NONE || !is_valid_key(round, entry->path))
        return true;
    struct holder holder = {0};
    if (round->storage->upload_state.has_peers && entry->origin != FROM_WORKDIR) {
        autofree char *aside = conflict_key(round->owner, entry->path);
        if (is_valid_key(round, aside))
            texts_append(keys, aside);
        if (!find_holder(round, entry->path, &holder, error))
            return false;
    }
    if (!holder.attempt || text_equal(holder.member, round->owner))
        texts_append(keys, entry->path);
    return true;
}

static bool delete_paths(struct round *round, const struct texts *paths, const struct texts *keys,
                         struct error *error) {
    if (!remove_fenced(round, keys, error))
        return false;
    struct result_entry entry;
    FOR_EACH (path, *paths) {
        if (!upload_index_find(round->uploads, *path, &entry))
            continue;
        entry.state = upload_index_is_marked(round->uploads, *path) ? RESULT_STORED : RESULT_FORGOTTEN;
        entry.location = LOCATION_NONE;
        entry.etag = 0;
        round->storage->upload_state.is_list_current = false;
        if (!upload_index_put(round->uploads, &entry, error))
            return false;
    }
    return true;
}

bool pass_on_deletions(struct round *round, bool only_in_the_way, struct error *error) {
    struct result_entry entry;
    for (int64_t cursor = 0;;) {
        autotexts paths = {0};
        autotexts keys = {0};
        while (paths.count < FILES_AT_ONCE && upload_index_next(round->uploads, &cursor, &entry)) {
            if (!(only_in_the_way ? is_in_the_way(round, &entry) : is_deleted(round, &entry)))
                continue;
            texts_append(&paths, entry.path);
            // If the helper dies in between, a file that comes back unchanged must be sent again.
            entry.version = 0;
            if (!upload_index_put(round->uploads, &entry, error) || !add_keys(round, &entry, &keys, error))
                return false;
        }
        if (paths.count == 0)
            return true;
        if (!delete_paths(round, &paths, &keys, error))
            return false;
    }
}
