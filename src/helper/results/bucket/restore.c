// Gives a new pod or workspace the $RESULT_DIR that the one before it stored. The command then finds what a
// restart in place would leave it: a file that it appends to has its rows, and one that it deletes is known.
// Training waits for this, so only a budget's worth of files comes back.
#include <ffdl/helper/agent/files.h>
#include <ffdl/helper/results/bucket.h>
#include <ffdl/helper/results/round/scratch.h>

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define EARLIER_INDEX METADATA_FOLDER "/uploads" // a workspace that has one was not lost
#define BUDGET ((int64_t)(1024 * MIB))           // and at most half of the free space
#define LEAST_COST ((int64_t)(64 * KIB))         // of a file, for its request
#define SIZE_CLASSES 64

struct restoring {
    struct round *round;
    bool has_list;
    struct path_table sizes;              // of the objects
    int64_t allowances[2 * SIZE_CLASSES]; // what each class of files may still cost
    int64_t cursor;
    struct texts paths; // by tag; NULL once done
    char *key;
    size_t passed_over;
};

static bool inherit(void *context, struct result_entry *entry, struct error *error) {
    struct round *round = context;
    struct result_entry known;
    if (path_is_within(entry->path, METADATA_FOLDER) || path_is_within(entry->path, CHECKPOINTS_FOLDER) ||
        upload_index_find(round->uploads, entry->path, &known))
        return true;
    bool is_result = entry->origin == FROM_RESULTS || entry->origin == FROM_LOST_RESULTS;
    entry->origin = is_result ? FROM_LOST_RESULTS : FROM_LOST_SCRATCH;
    entry->state = is_result && entry->state != RESULT_STORED ? RESULT_PENDING : RESULT_STORED;
    entry->version = 0;
    return upload_index_put(round->uploads, entry, error);
}

// An earlier version kept no list. Of its results, a pod can claim only its own folder.
static bool is_unlisted_result(const struct restoring *restoring, const char *key) {
    const struct round *round = restoring->round;
    return !restoring->has_list && path_is_clean(key) && strlen(key) < PATH_MAX &&
           !path_is_within(key, round->workdir) &&
           (round->storage->setup->has_workspace || path_is_within(key, round->owner));
}

static bool note_object(void *context, const struct object *object, struct error *error) {
    struct restoring *restoring = context;
    path_table_add(&restoring->sizes, object->key)->value = (uint64_t)object->size;
    if (!is_unlisted_result(restoring, object->key))
        return true;
    struct result_entry entry = {RESULT_PENDING, FROM_RESULTS, LOCATION_PLAIN,
                                 S_IFREG | 0644, object->size, object->modified};
    snprintf(entry.path, sizeof entry.path, "%s", object->key);
    return inherit(restoring->round, &entry, error);
}

static bool is_absent(const struct round *round, const struct result_entry *entry) {
    struct stat status;
    struct error cause;
    return entry->origin == FROM_LOST_RESULTS && !tree_stat(round->results, entry->path, &status, &cause) &&
           cause.code == STORE_NOT_FOUND;
}

// A pod's own version is in its folder of conflicts if that has one.
static bool next_missing(struct restoring *restoring, struct result_entry *entry, int64_t *size) {
    struct round *round = restoring->round;
    while (upload_index_next(round->uploads, &restoring->cursor, entry)) {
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

// Logs come first, and then the smallest files, by powers of two.
static int64_t *allowance_of(struct restoring *restoring, const char *path, int64_t cost) {
    return &restoring->allowances[(is_appended_to(path) ? 0 : SIZE_CLASSES) + 63 -
                                  __builtin_clzll((uint64_t)cost)];
}

// Gives the most bytes that will be fetched.
static int64_t share_out_budget(struct restoring *restoring) {
    struct round *round = restoring->round;
    struct result_entry entry;
    int64_t left = BUDGET, bytes = 0;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);)
        left -= entry.version ? GREATER(entry.size, LEAST_COST) : 0; // fetched by an earlier try
    struct statvfs disk;
    if (fstatvfs(round->results, &disk) == 0 && disk.f_blocks > 0)
        left = LESSER(left, (int64_t)(disk.f_bavail * disk.f_frsize / 2));
    left = GREATER(left, 0);
    int64_t budget = left;
    for (int64_t size; next_missing(restoring, &entry, &size);) {
        int64_t cost = GREATER(size, LEAST_COST);
        if (cost > budget)
            continue;
        *allowance_of(restoring, entry.path, cost) += cost;
        bytes += size;
    }
    restoring->cursor = 0;
    for (size_t i = 0; i < COUNT_OF(restoring->allowances); i++)
        left -= restoring->allowances[i] = LESSER(restoring->allowances[i], left);
    return LESSER(bytes, budget);
}

static bool next_affordable(struct restoring *restoring, struct result_entry *entry, int64_t *size) {
    while (next_missing(restoring, entry, size)) {
        int64_t cost = GREATER(*size, LEAST_COST), *allowance = allowance_of(restoring, entry->path, cost);
        if (cost <= *allowance) {
            *allowance -= cost;
            return true;
        }
        restoring->passed_over++;
    }
    return false;
}

static bool next_download(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct restoring *restoring = context;
    struct result_entry entry;
    int64_t size;
    if (!next_affordable(restoring, &entry, &size))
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
    if (!upload_index_find(round->uploads, path, &entry))
        return true;
    if (entry.size != object->size)
        entry.modified = object->modified;
    entry_apply(round, &entry);
    if (!tree_stat(round->results, path, &status, error))
        return false;
    entry.state = RESULT_STORED;
    entry.location = text_equal(object->key, path) ? LOCATION_PLAIN : LOCATION_CONFLICTS;
    entry.size = entry.sent_size = object->size;
    entry.version = file_version(&status);
    entry.etag = fingerprint_text(object->etag);
    return upload_index_put(round->uploads, &entry, error);
}

// An old object may be in the way of a newer one, or the disk be full. The file stays in the bucket.
static bool on_not_downloaded(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)context, (void)tag;
    if (error->code != STORE_FILE_ERROR && error->code != STORE_INVALID && error->code != STORE_DISK_FULL)
        return false;
    log_warning("an earlier result cannot be put back", "key", object->key, "cause", error->message);
    return true;
}

static bool fetch_files(struct restoring *restoring, struct error *error) {
    struct round *round = restoring->round;
    int64_t bytes = share_out_budget(restoring);
    autofree char *what =
        text_format("earlier results from %s", source_name(&round->storage->setup->results));
    if (bytes > 0)
        storage_announce(round->storage, what, bytes);
    struct object_batch batch = {next_download, on_downloaded, on_not_downloaded, restoring, round->results};
    bool is_fetched = STORE_CALL(round->store, transfer, OBJECT_DOWNLOAD, &batch, error);
    if (!is_fetched && error->code != STORE_DISK_FULL)
        return false;
    if (!is_fetched || restoring->passed_over > 0)
        log_warning("some earlier results stay in the bucket alone", "cause",
                    is_fetched ? "a new pod gets back at most 1 GiB, and half of its free space"
                               : error->message);
    return true;
}

// After the files, since nothing is written through a link.
static void make_the_rest(struct round *round) {
    struct result_entry entry;
    struct error ignored;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);) {
        if (S_ISLNK(entry.mode) && is_absent(round, &entry))
            tree_link(round->results, entry.path, entry.text, &ignored);
        else if (S_ISDIR(entry.mode) && is_absent(round, &entry))
            tree_make_folder(round->results, entry.path, &ignored);
    }
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);)
        if (S_ISDIR(entry.mode) && entry.origin == FROM_LOST_RESULTS)
            entry_apply(round, &entry);
}

static bool hand_over(struct round *round, struct error *error) {
    struct storage *storage = round->storage;
    struct stat status;
    if (!storage->options.run_dir || (fstat(round->results, &status) == 0 && status.st_uid == geteuid()))
        return true;
    autofree struct file_request *request = allocate(sizeof *request);
    request->operation = FILES_ADOPT;
    request->helper_uid = geteuid();
    snprintf(request->result_dir, sizeof request->result_dir, "%s", storage->setup->result_dir);
    struct agent_files_listener listener = {.observer = &storage->progress};
    if (!agent_files_call(storage->options.run_dir, request, &listener, error))
        log_warning("earlier results stay the helper's, though the command can write them", "cause",
                    error->message);
    return storage_goes_on(storage, error);
}

// Only from here on does a file that is missing count as deleted. Handing it over has changed its version.
static bool note_arrivals(struct round *round, struct error *error) {
    struct result_entry entry;
    struct stat status;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);) {
        if (entry.origin != FROM_LOST_RESULTS || !tree_stat(round->results, entry.path, &status, error) ||
            (status.st_mode & S_IFMT) != (entry.mode & S_IFMT))
            continue;
        entry.origin = FROM_RESULTS;
        entry.version = entry.version ? file_version(&status) : 0;
        if (!upload_index_put(round->uploads, &entry, error))
            return false;
    }
    return true;
}

static bool inherit_list(struct round *round, bool *has_list, struct error *error) {
    autolists lists = {0};
    if (!result_lists_find(round->store, &lists, error))
        return false;
    FOR_EACH (list, lists)
        if ((*has_list = text_equal(list->member, round->owner)))
            return result_list_read(round->store, list, inherit, round, error);
    return true;
}

// The store pod's list replaces the last one, which a restore that was cut short may not have read.
bool inherit_unless_restored(struct round *round, struct error *error) {
    autojson *metadata = NULL;
    return metadata_read(round->storage, METADATA_ON_VOLUME, RESTORED_FILE, &metadata, error) &&
           (metadata || inherit_list(round, &(bool){false}, error));
}

static bool restore(struct round *round, struct error *error) {
    struct restoring restoring = {round};
    bool is_restored = fence_begin(round, error) && inherit_list(round, &restoring.has_list, error) &&
                       list_own_objects(round, note_object, &restoring, error) &&
                       fetch_files(&restoring, error) && restore_logs(round, error);
    if (is_restored)
        make_the_rest(round);
    is_restored = is_restored && hand_over(round, error) && note_arrivals(round, error);
    path_table_free(&restoring.sizes);
    texts_free(&restoring.paths);
    free(restoring.key);
    return is_restored;
}

bool restore_results(struct round *round, struct error *error) {
    struct storage *storage = round->storage;
    enum metadata_area area = storage->setup->has_workspace ? METADATA_ON_VOLUME : METADATA_IN_POD;
    autojson *metadata = NULL;
    if (!metadata_read(storage, area, RESTORED_FILE, &metadata, error))
        return false;
    if (metadata)
        return true;
    struct stat status;
    bool has_nothing_to_fetch =
        round->attempt == 1 || !round->store || tree_stat(round->results, EARLIER_INDEX, &status, error);
    return (has_nothing_to_fetch || restore(round, error)) &&
           metadata_write(storage, area, RESTORED_FILE,
                          JSON_OBJECT({"attempt", json_integer(round->attempt)}), error);
}
