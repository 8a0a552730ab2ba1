// Gives a new pod or workspace the $RESULT_DIR that the one before it stored. The command then finds what a
// restart in place would leave it: a file that it appends to has its rows, and one that it deletes is known.
#include "../agent_files.h"
#include "round.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RESTORED_NOTE "restored"
#define EARLIER_LEDGER NOTES_FOLDER "/uploads" // a workspace that has one was not lost

struct restoring {
    struct round *round;
    bool has_list;
    struct path_table sizes; // of the objects
    int64_t cursor;
    struct texts paths; // by tag; NULL once done
    char *key;
};

static bool inherit(void *context, struct result_entry *entry, struct error *error) {
    struct round *round = context;
    struct result_entry known;
    if (path_is_within(entry->path, NOTES_FOLDER) || path_is_within(entry->path, CHECKPOINTS_FOLDER) ||
        ledger_find(round->ledger, entry->path, &known))
        return true;
    entry->origin = entry->origin == FROM_RESULTS ? FROM_RESULTS : FROM_LOST_SCRATCH;
    entry->state = entry->origin == FROM_RESULTS ? RESULT_PENDING : RESULT_STORED;
    entry->version = 0;
    return ledger_put(round->ledger, entry, error);
}

// An earlier version kept no list. Of its results, a pod can claim only its own folder.
static bool is_unlisted_result(const struct restoring *restoring, const char *key) {
    const struct round *round = restoring->round;
    return !restoring->has_list && result_path_is_valid(key) && strlen(key) < PATH_MAX &&
           !path_is_within(key, round->workdir) &&
           (round->storage->setup->has_workspace || path_is_within(key, round->owner));
}

static bool note_object(void *context, const struct object *object, struct error *error) {
    struct restoring *restoring = context;
    path_table_add(&restoring->sizes, object->key)->value = (uint64_t)object->size;
    if (!is_unlisted_result(restoring, object->key))
        return true;
    struct result_entry entry = {RESULT_PENDING, FROM_RESULTS, PLACE_PLAIN,
                                 S_IFREG | 0644, object->size, object->modified};
    snprintf(entry.path, sizeof entry.path, "%s", object->key);
    return inherit(restoring->round, &entry, error);
}

static bool is_absent(const struct round *round, const struct result_entry *entry) {
    struct stat status;
    struct error cause;
    return entry->origin == FROM_RESULTS && !tree_stat(round->results, entry->path, &status, &cause) &&
           cause.code == STORE_NOT_FOUND;
}

// A pod's own version is in its folder of conflicts if that has one.
static bool next_missing(struct restoring *restoring, struct result_entry *entry, int64_t *size) {
    struct round *round = restoring->round;
    while (ledger_next(round->ledger, &restoring->cursor, entry)) {
        if (!S_ISREG(entry->mode) || !is_absent(round, entry))
            continue;
        free(restoring->key);
        restoring->key = conflict_key(round->owner, entry->path);
        if (!path_table_find(&restoring->sizes, restoring->key))
            text_replace(&restoring->key, entry->path);
        const struct path_slot *object = path_table_find(&restoring->sizes, restoring->key);
        if (object) {
            *size = (int64_t)object->value;
            return true;
        }
    }
    return false;
}

static bool next_download(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct restoring *restoring = context;
    struct result_entry entry;
    int64_t size;
    if (!next_missing(restoring, &entry, &size))
        return true;
    texts_append(&restoring->paths, entry.path);
    size_t tag = restoring->paths.count - 1;
    *item = (struct object_item){restoring->key, size, tag, .path = restoring->paths.items[tag]};
    return true;
}

static bool on_downloaded(void *context, size_t tag, const struct object *object, struct error *error) {
    struct restoring *restoring = context;
    struct round *round = restoring->round;
    autofree char *path = STEAL(restoring->paths.items[tag]);
    struct result_entry entry;
    struct stat status;
    if (!ledger_find(round->ledger, path, &entry))
        return true;
    if (entry.size != object->size)
        entry.modified = object->modified;
    entry_apply(round, &entry);
    if (!tree_stat(round->results, path, &status, error))
        return false;
    entry.state = RESULT_STORED;
    entry.place = text_equal(object->key, path) ? PLACE_PLAIN : PLACE_CONFLICTS;
    entry.size = entry.sent_size = object->size;
    entry.version = file_version(&status);
    entry.etag = result_hash(object->etag);
    return ledger_put(round->ledger, &entry, error);
}

// An old object may be in the way of a newer one. It stays in the bucket, and does not count as deleted.
static bool on_not_downloaded(void *context, size_t tag, const char *key, struct error *error) {
    struct restoring *restoring = context;
    struct result_entry entry;
    if ((error->code != STORE_FILE_ERROR && error->code != STORE_INVALID) ||
        !ledger_find(restoring->round->ledger, restoring->paths.items[tag], &entry))
        return false;
    log_warning("an earlier result cannot be put back", "key", key, "cause", error->message);
    entry.origin = FROM_LOST_SCRATCH;
    return ledger_put(restoring->round->ledger, &entry, error);
}

static bool fetch_files(struct restoring *restoring, struct error *error) {
    struct round *round = restoring->round;
    struct result_entry entry;
    int64_t bytes = 0;
    for (int64_t size; next_missing(restoring, &entry, &size);)
        bytes += size;
    restoring->cursor = 0;
    autofree char *what = text_format("earlier results from %s", place_name(&round->storage->setup->results));
    if (bytes > 0)
        watch_transfer(round->storage, what, bytes);
    struct object_batch batch = {next_download, on_downloaded, on_not_downloaded, restoring, round->results};
    return STORE_CALL(round->store, download, &batch, error);
}

// After the files, since nothing is written through a link.
static bool make_the_rest(struct round *round, struct error *error) {
    struct result_entry entry;
    for (int64_t cursor = 0; ledger_next(round->ledger, &cursor, &entry);) {
        if (S_ISREG(entry.mode) || !is_absent(round, &entry))
            continue;
        autoclose int folder =
            S_ISDIR(entry.mode) ? tree_open_folder(round->results, entry.path, true, error) : -1;
        bool is_made =
            S_ISDIR(entry.mode) ? folder >= 0 : tree_link(round->results, entry.path, entry.text, error);
        if (!is_made && error->code == STORE_DISK_FULL)
            return false;
    }
    for (int64_t cursor = 0; ledger_next(round->ledger, &cursor, &entry);)
        if (S_ISDIR(entry.mode) && entry.origin == FROM_RESULTS)
            entry_apply(round, &entry);
    return true;
}

static bool goes_on(void *storage) {
    return watch_goes_on(storage, &(struct error){0});
}

// That changes each file's version, and no command runs meanwhile.
static bool hand_over(struct round *round, struct error *error) {
    struct storage *storage = round->storage;
    struct stat status;
    if (!storage->options.run_dir || (fstat(round->results, &status) == 0 && status.st_uid == geteuid()))
        return true;
    autofree struct file_request *request = allocate(sizeof *request);
    request->operation = FILES_ADOPT;
    request->helper_uid = geteuid();
    snprintf(request->result_dir, sizeof request->result_dir, "%s", storage->setup->result_dir);
    struct agent_files_listener listener = {NULL, goes_on, storage};
    if (!agent_files_call(storage->options.run_dir, request, &listener, error))
        log_warning("earlier results stay the helper's, though the command can write them", "cause",
                    error->message);
    struct result_entry entry;
    for (int64_t cursor = 0; ledger_next(round->ledger, &cursor, &entry);) {
        if (entry.origin != FROM_RESULTS || entry.state != RESULT_STORED ||
            !tree_stat(round->results, entry.path, &status, error))
            continue;
        entry.version = file_version(&status);
        if (!ledger_put(round->ledger, &entry, error))
            return false;
    }
    return watch_goes_on(storage, error);
}

static bool restore(struct round *round, struct error *error) {
    autolists lists = {0};
    if (!fence_begin(round, error) || !result_lists_find(round->store, &lists, error))
        return false;
    struct restoring restoring = {round};
    FOR_EACH (list, lists) {
        if (!text_equal(list->member, round->owner))
            continue;
        restoring.has_list = true;
        if (!result_list_read(round->store, list, inherit, round, error))
            return false;
    }
    bool is_restored = STORE_CALL(round->store, list, "", note_object, &restoring, error) &&
                       fetch_files(&restoring, error) && make_the_rest(round, error) &&
                       hand_over(round, error);
    path_table_free(&restoring.sizes);
    texts_free(&restoring.paths);
    free(restoring.key);
    return is_restored;
}

bool restore_results(struct round *round, struct error *error) {
    struct storage *storage = round->storage;
    enum note_home home = storage->setup->has_workspace ? NOTE_ON_VOLUME : NOTE_IN_POD;
    autojson *note = NULL;
    if (!note_read(storage, home, RESTORED_NOTE, &note, error))
        return false;
    if (note)
        return true;
    struct stat status;
    bool has_nothing_to_fetch =
        round->attempt == 1 || tree_stat(round->results, EARLIER_LEDGER, &status, error);
    return (has_nothing_to_fetch || restore(round, error)) &&
           note_write(storage, home, RESTORED_NOTE, JSON_OBJECT({"attempt", json_integer(round->attempt)}),
                      error);
}
