// Brings the bucket up to date with the files of $RESULT_DIR that changed since the ledger was written.
#include "storage_private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DELETIONS_AT_ONCE 1000
#define GROWING_LOG_LIMIT 1000
#define CLOCK_TICK 20 // two writes this close can leave a file with one time
#define SNAPSHOT_NAME "storage-snapshot"

bool upload_open(struct upload *upload, struct storage *storage, const char *what, struct error *error) {
    *upload = (struct upload){.storage = storage, .what = what, .root = open_results_folder(storage, error)};
    return upload->root >= 0 && (upload->bucket = results_bucket(storage, error)) &&
           (upload->ledger = open_results_ledger(storage, upload->root, error));
}

void upload_close(struct upload *upload) {
    if (upload->storage)
        close_descriptor(&upload->root);
    ledger_close(&upload->ledger);
    free(upload->restless);
}

bool is_checkpoint_path(void *unused, const char *path) {
    (void)unused;
    return text_starts_with(path, CHECKPOINTS_FOLDER "/");
}

static void leave_out(struct upload *upload, enum store_failure failure, const char *path, const char *why) {
    if (!upload->left_out.code || upload->left_out.code == STORE_CHANGED)
        (void)store_fail(&upload->left_out, failure, "%s/%s %s", upload->storage->setup->result_dir, path,
                         why);
}

// The agent makes output readable before each round, so what is newer than that only waits for the next.
static void leave_out_unreadable(struct upload *upload, const char *path) {
    struct stat status;
    struct error ignored;
    bool may_wait = !upload->what && tree_stat(upload->root, path, &status, &ignored) &&
                    time_now() - tree_modified(&status) < storage_sync_interval(upload->storage);
    leave_out(upload, may_wait ? STORE_CHANGED : STORE_FILE_ERROR, path,
              "cannot be read by the helper. Make it readable to all, or set runAsUser in podTemplate");
}

static void warn_of_link(struct storage *storage, const char *path) {
    if (!storage->has_warned_of_links)
        log_warning("symlinks are not stored, and those among the checkpoints do not survive a restart",
                    "first", path);
    storage->has_warned_of_links = true;
}

// NFS answers a stat from its cache for up to a minute, but asks the server when a file is opened.
static struct stat current_status(const struct upload *upload, const struct tree_entry *entry) {
    if (!upload->what || !upload->storage->setup->has_workspace)
        return entry->status;
    struct stat status;
    struct error ignored;
    autoclose int file = tree_open_file(entry->folder, entry->name, &status, &ignored);
    return file >= 0 ? status : entry->status;
}

// Where times are whole seconds, as on Lustre, a new file can change again unseen. 0 has it sent once more.
static uint64_t version_to_record(const struct upload *upload, const struct stat *status) {
    bool may_change_unseen =
        status->st_mtim.tv_nsec == 0 && llabs(time_now() - tree_modified(status)) < SECONDS(2);
    return !upload->what && may_change_unseen ? 0 : fingerprint_file(status);
}

static bool scan_entry(struct upload *upload, struct tree_walk *walk, const struct tree_entry *entry,
                       enum ledger_state state, struct error *error) {
    if (S_ISDIR(entry->status.st_mode)) {
        bool is_ours = text_equal(entry->path, NOTES_FOLDER);
        bool is_hidden = !is_ours && !is_readable(entry) && errno != ENOENT;
        if (is_hidden)
            leave_out_unreadable(upload, entry->path);
        if (is_ours || is_hidden)
            tree_walk_skip(walk);
        upload->is_partly_hidden |= is_hidden;
        return true;
    }
    if (S_ISLNK(entry->status.st_mode))
        warn_of_link(upload->storage, entry->path);
    // An NFS client renames a file that is deleted while it is open.
    if (!S_ISREG(entry->status.st_mode) || is_draft(entry->name) || text_starts_with(entry->name, ".nfs0"))
        return true;
    struct stat status = current_status(upload, entry);
    if (!ledger_is_stored(upload->ledger, entry->path, &status) &&
        !ledger_put(upload->ledger, entry->path, state, version_to_record(upload, &status), 0, error))
        return false;
    ledger_mark(upload->ledger, entry->path);
    return true;
}

bool upload_scan(struct upload *upload, const char *folder, enum ledger_state state, struct error *error) {
    autowalk *walk = tree_walk_open(upload->root, folder, error);
    if (!walk)
        return error->code == STORE_NOT_FOUND;
    for (const struct tree_entry *entry; tree_walk_next(walk, &entry, error);) {
        if (!entry)
            return watch_pause(upload->storage, CLOCK_TICK, error);
        if (!scan_entry(upload, walk, entry, state, error) || !watch_goes_on(upload->storage, error))
            return false;
    }
    return false;
}

struct sending {
    struct upload *upload;
    path_filter *filter;
    void *context;
    int64_t cursor;
    struct ledger_entry entry;
    char *key;
    struct texts growing_logs;
};

static bool next_pending(struct sending *sending) {
    const struct ledger_entry *entry = &sending->entry;
    while (ledger_next(sending->upload->ledger, &sending->cursor, &sending->entry))
        if (entry->state == LEDGER_PENDING && entry->is_marked &&
            (!sending->filter || sending->filter(sending->context, entry->path)))
            return true;
    return false;
}

static bool is_valid_key(const char *key) {
    autofree char *plain = text_copy(key);
    for (char *at = plain; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = ' ';
    autofree char *printable = text_printable(plain, strlen(plain), S3_KEY_LIMIT);
    return text_equal(plain, printable);
}

// One file that cannot be stored must not keep the others from the bucket.
static bool can_be_sent(struct upload *upload, const char *path, const char *key) {
    struct error error;
    autoclose int file = tree_open_file(upload->root, path, NULL, &error);
    // A write through mmap moves a file's time only if its page is clean, so the pages are cleaned first.
    bool may_be_written =
        !upload->what || (upload->storage->setup->has_workspace && runs_command(upload->storage));
    if (file >= 0 && may_be_written)
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
    if (file < 0 && error.code != STORE_NOT_FOUND)
        leave_out_unreadable(upload, path);
    else if (file < 0 && is_checkpoint_path(NULL, path)) // which holds back the deletion of older ones
        leave_out(upload, STORE_CHANGED, path, "was deleted before it could be uploaded");
    else if (file >= 0 && !is_valid_key(key))
        leave_out(upload, STORE_INVALID, path, "needs another name: a key is at most 1024 bytes of UTF-8");
    else
        return file >= 0;
    return false;
}

static bool next_upload(void *context, struct s3_object *object, struct error *error) {
    (void)error;
    struct sending *sending = context;
    while (!object->key && next_pending(sending)) {
        free(sending->key);
        sending->key = results_key(sending->upload->storage, sending->entry.path);
        if (can_be_sent(sending->upload, sending->entry.path, sending->key))
            *object = (struct s3_object){.key = sending->key, .path = sending->entry.path};
    }
    return true;
}

// The ledger keeps the version that the scan saw, so a file that has changed since is sent again next time.
static bool on_uploaded(void *context, const struct s3_object *object, struct error *error) {
    struct ledger *ledger = ((struct sending *)context)->upload->ledger;
    struct ledger_entry entry;
    return !ledger_find(ledger, object->path, &entry) ||
           ledger_put(ledger, object->path, LEDGER_STORED, entry.version, fingerprint_text(object->etag),
                      error);
}

static bool is_log(const char *path) {
    return (is_text_log(path) || text_contains(path, "tfevents")) && !is_checkpoint_path(NULL, path);
}

static bool on_changed(void *context, const struct s3_object *object, struct error *error) {
    (void)error;
    struct sending *sending = context;
    struct upload *upload = sending->upload;
    if (is_checkpoint_path(NULL, object->path) &&
        (!upload->restless || fingerprint_text(object->path) == upload->storage->restless_file))
        text_replace(&upload->restless, object->path);
    if (is_log(object->path) && sending->growing_logs.count < GROWING_LOG_LIMIT)
        texts_append(&sending->growing_logs, object->path);
    else
        leave_out(upload, STORE_CHANGED, object->path,
                  "keeps changing. Let the command wait for the processes that it starts");
    return true;
}

// Copies as much as the log held when it was opened.
static bool take_snapshot(struct upload *upload, const char *path, int state, struct error *error) {
    struct stat status;
    autoclose int log = tree_open_file(upload->root, path, &status, error);
    autodraft draft = {0};
    if (log < 0 || !tree_draft_open(&draft, state, SNAPSHOT_NAME, 0600, error))
        return false;
    char chunk[64 * KIB];
    for (int64_t left = status.st_size, length; left > 0; left -= length) {
        length = read(log, chunk, (size_t)LESSER(left, (int64_t)sizeof chunk));
        if (length <= 0)
            return store_fail(error, STORE_CHANGED, "%s shrank while it was read", path);
        if (!file_write_all(draft.descriptor, chunk, (size_t)length))
            return store_fail(error, STORE_DISK_FULL, "there is no room for a copy of %s", path);
        if (!watch_goes_on(upload->storage, error))
            return false;
    }
    return tree_draft_commit(&draft, 0, error);
}

static bool next_snapshot(void *context, struct s3_object *object, struct error *error) {
    (void)error;
    const char **key = context;
    *object = (struct s3_object){.key = STEAL(*key), .path = SNAPSHOT_NAME};
    return true;
}

// A busy log changes during every upload, so a copy of it is sent. It stays pending.
static bool send_growing_log(struct upload *upload, const char *path, struct error *error) {
    autoclose int state = open_state_folder(upload->storage, error);
    if (state < 0)
        return false;
    if (!take_snapshot(upload, path, state, error))
        return error->code == STORE_NOT_FOUND || error->code == STORE_CHANGED;
    autofree char *key = results_key(upload->storage, path);
    const char *unsent = key;
    struct s3_batch batch = {.root = state, .next = next_snapshot, .context = &unsent};
    return s3_upload(upload->bucket, &batch, error) && tree_remove(state, SNAPSHOT_NAME, error);
}

static void announce(struct sending *sending) {
    int64_t bytes = 0;
    struct stat status;
    struct error ignored;
    while (next_pending(sending))
        if (tree_stat(sending->upload->root, sending->entry.path, &status, &ignored))
            bytes += status.st_size;
    sending->cursor = 0;
    watch_transfer(sending->upload->storage, sending->upload->what, bytes);
}

bool upload_send(struct upload *upload, path_filter *filter, void *context, struct error *error) {
    struct sending sending = {.upload = upload, .filter = filter, .context = context};
    if (upload->what)
        announce(&sending);
    struct s3_batch batch = {.root = upload->root,
                             .next = next_upload,
                             .done = on_uploaded,
                             .changed = on_changed,
                             .context = &sending};
    bool is_sent = s3_upload(upload->bucket, &batch, error);
    for (size_t i = 0; is_sent && i < sending.growing_logs.count; i++)
        is_sent = send_growing_log(upload, sending.growing_logs.items[i], error);
    texts_free(&sending.growing_logs);
    free(sending.key);
    return is_sent;
}

bool upload_is_whole(const struct upload *upload, struct error *error) {
    if (upload->left_out.code)
        *error = upload->left_out;
    return !upload->left_out.code;
}

static bool delete_paths(struct upload *upload, const struct texts *paths, struct error *error) {
    autotexts keys = {0};
    for (size_t i = 0; i < paths->count; i++) {
        autofree char *key = results_key(upload->storage, paths->items[i]);
        texts_append(&keys, key);
        // If the helper dies in between, a file that comes back unchanged must be sent again.
        if (!ledger_put(upload->ledger, paths->items[i], LEDGER_PENDING, 0, 0, error))
            return false;
    }
    if (!s3_delete_all(upload->bucket, &keys, error)) {
        if (error->code != STORE_DENIED)
            return false;
        log_warning("deleted checkpoints stay in the bucket", "cause", error->message);
    }
    for (size_t i = 0; i < paths->count; i++)
        if (!ledger_put(upload->ledger, paths->items[i], LEDGER_FORGOTTEN, 0, 0, error))
            return false;
    return true;
}

static bool is_deleted(struct upload *upload, const struct ledger_entry *entry) {
    struct stat status;
    struct error ignored;
    return !entry->is_marked && is_checkpoint_path(NULL, entry->path) &&
           !(tree_stat(upload->root, entry->path, &status, &ignored) && S_ISREG(status.st_mode));
}

bool upload_deletions(struct upload *upload, path_filter *filter, void *context, struct error *error) {
    struct ledger_entry entry;
    for (int64_t cursor = 0; !upload->is_partly_hidden;) {
        autotexts paths = {0};
        while (paths.count < DELETIONS_AT_ONCE && ledger_next(upload->ledger, &cursor, &entry))
            if (is_deleted(upload, &entry) && (!filter || filter(context, entry.path)))
                texts_append(&paths, entry.path);
        if (paths.count == 0)
            break;
        if (!delete_paths(upload, &paths, error))
            return false;
    }
    return true;
}
