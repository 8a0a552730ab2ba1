// Gives a new working folder the logs that the one before it stored, so that the command can append to them.
// No folder is made for one: a script may take a folder as a sign that its download or clone is done.
#include <ffdl/helper/results/round/scratch.h>

#include <string.h>
#include <sys/statvfs.h>

#define BUDGET ((int64_t)(256 * MIB))    // and at most half of the free space
#define LEAST_COST ((int64_t)(64 * KIB)) // of a file, for its request

struct logs {
    struct round *round;
    int64_t cursor, budget;
    struct result_entry entry;
};

// On a volume no list tells of them.
bool inherit_logs_on_volume(struct round *round, struct error *error) {
    struct result_entry entry;
    autowalk *walk = tree_walk_open(round->results, round->workdir);
    for (const struct tree_entry *found; (found = tree_walk_next(walk));) {
        const struct stat *status = &found->status;
        if (is_excluded(round, FROM_WORKDIR, found->path, found) ||
            (S_ISDIR(status->st_mode) && !is_readable(found))) {
            tree_walk_skip(walk);
        } else if (S_ISREG(status->st_mode) && is_log_name(found->path) &&
                   !upload_index_find(round->uploads, found->path, &entry)) {
            entry =
                (struct result_entry){RESULT_STORED,   FROM_LOST_SCRATCH,
                                      LOCATION_PLAIN,  S_IFREG | own_mode(found->folder, found->name, status),
                                      status->st_size, GREATER(tree_modified(status), 0)};
            snprintf(entry.path, sizeof entry.path, "%s", found->path);
            if (!upload_index_put(round->uploads, &entry, error))
                return false;
        }
        if (!storage_goes_on(round->storage, error))
            return false;
    }
    return true;
}

// Sets the entry's path in the scratch.
static bool find_scratch_path(const struct round *round, struct result_entry *entry) {
    const char *inner = entry->path + strlen(round->workdir);
    return snprintf(entry->text, sizeof entry->text, "%s%s", round->view.work_dir, inner) <
           (int)sizeof entry->text;
}

static bool is_vacant(const struct round *round, const char *path) {
    struct stat status;
    struct error cause;
    autofree char *folder = path_parent(path);
    return tree_stat(round->scratch, folder, &status, &cause) && S_ISDIR(status.st_mode) &&
           is_private_scratch(round, folder) && !tree_stat(round->scratch, path, &status, &cause) &&
           cause.code == STORE_NOT_FOUND;
}

static bool next_log(struct logs *logs) {
    struct round *round = logs->round;
    struct result_entry *entry = &logs->entry;
    autofree char *folder = text_format("%s/", round->workdir);
    while (upload_index_next(round->uploads, &logs->cursor, entry)) {
        int64_t cost = GREATER(entry->size, LEAST_COST);
        if (entry->origin == FROM_LOST_SCRATCH && S_ISREG(entry->mode) && is_log_name(entry->path) &&
            text_starts_with(entry->path, folder) && cost <= logs->budget &&
            find_scratch_path(round, entry) && is_vacant(round, entry->text)) {
            logs->budget -= cost;
            return true;
        }
    }
    return false;
}

// With no version, it is stored again when the command ends.
static bool note_arrival(struct round *round, struct result_entry *entry, struct error *error) {
    entry_apply_in_scratch(round, entry);
    entry->origin = FROM_WORKDIR;
    return upload_index_put(round->uploads, entry, error);
}

static bool pass_over(const char *path, const struct error *error) {
    if (error->code == STORE_CANCELLED || error->code == STORE_OUTAGE)
        return false;
    log_warning("an earlier log cannot be put back", "path", path, "cause", error->message);
    return true;
}

static bool next_download(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct logs *logs = context;
    if (next_log(logs))
        *item = (struct object_item){logs->entry.path, logs->entry.size, .path = logs->entry.text};
    return true;
}

static bool on_downloaded(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)tag;
    struct round *round = ((struct logs *)context)->round;
    struct result_entry entry;
    return !upload_index_find(round->uploads, object->key, &entry) || !find_scratch_path(round, &entry) ||
           note_arrival(round, &entry, error);
}

static bool on_not_downloaded(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)context, (void)tag;
    return pass_over(object->key, error);
}

bool restore_logs(struct round *round, struct error *error) {
    if (!round->view.work_dir)
        return true;
    struct logs logs = {round, .budget = BUDGET};
    struct statvfs disk;
    if (fstatvfs(round->scratch, &disk) == 0 && disk.f_blocks > 0)
        logs.budget = LESSER(BUDGET, (int64_t)(disk.f_bavail * disk.f_frsize / 2));
    struct object_batch batch = {next_download, on_downloaded, on_not_downloaded, &logs, round->scratch};
    if (round->store)
        return STORE_CALL(round->store, transfer, OBJECT_DOWNLOAD, &batch, error) ||
               error->code == STORE_DISK_FULL;
    for (struct result_entry *entry = &logs.entry; next_log(&logs);) {
        bool is_copied = tree_copy_file(round->results, entry->path, round->scratch, entry->text,
                                        &round->storage->progress, error);
        if (is_copied ? !note_arrival(round, entry, error) : !pass_over(entry->path, error))
            return false;
    }
    return true;
}
