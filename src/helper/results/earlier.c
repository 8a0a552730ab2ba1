// What an earlier pod or workspace stored and this disk has never held. The store has the only copy.
#include "steps.h"

#include <inttypes.h>

bool has_inherited_files(struct round *round, const char *path) {
    struct result_entry entry;
    struct stat status;
    struct error ignored;
    // On a volume, a new pod's upload index starts empty.
    if (!upload_index_find(round->uploads, path, &entry))
        return !round->store && tree_stat(round->results, path, &status, &ignored) &&
               !S_ISLNK(status.st_mode);
    if (S_ISLNK(entry.mode))
        return false;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);)
        if (is_inherited(&entry) && path_is_within(entry.path, path))
            return true;
    return false;
}

static bool copy_object_aside(struct round *round, const struct result_entry *entry, const char *copy,
                              bool *exists, struct error *error) {
    autofree char *key = conflict_key(round->owner, entry->path);
    struct holder holder = {0};
    if (entry->location == LOCATION_CONFLICTS && !find_holder(round, key, &holder, error))
        return false;
    if (!holder.exists) {
        text_replace(&key, entry->path);
        if (!find_holder(round, key, &holder, error))
            return false;
    }
    *exists = holder.exists && (!holder.attempt || text_equal(holder.member, round->owner));
    return !*exists || copy_fenced(round, key, &holder, copy, NULL, error);
}

static bool copy_file_aside(struct round *round, const struct result_entry *entry, const char *copy,
                            bool *exists, struct error *error) {
    *exists =
        tree_copy_file(round->results, entry->path, round->results, copy, &round->storage->progress, error);
    if (!*exists)
        return error->code == STORE_NOT_FOUND;
    struct result_entry copied = *entry;
    snprintf(copied.path, sizeof copied.path, "%s", copy);
    entry_apply(round, &copied);
    return true;
}

bool keep_earlier_version(struct round *round, const struct result_entry *entry, int64_t size,
                          struct error *error) {
    bool is_scratch_log = entry->origin == FROM_LOST_SCRATCH && is_log_name(entry->path);
    if ((entry->origin != FROM_LOST_RESULTS && !is_scratch_log) || !S_ISREG(entry->mode) ||
        entry->version) // it was fetched
        return true;
    autofree char *copy =
        text_format("%s/" EARLIER_FOLDER "/%" PRId64 "/%s", round->owner, round->attempt, entry->path);
    bool exists;
    if (!(round->store ? copy_object_aside : copy_file_aside)(round, entry, copy, &exists, error))
        return false;
    if (exists && (is_scratch_log || size < entry->size || is_appended_to(entry->path)))
        storage_warn(round->storage, REASON_RESULTS_INCOMPLETE,
                     "A new pod did not get %.300s back, and the command has begun it afresh. What it held "
                     "before is in %.400s. %s.",
                     entry->path, copy,
                     is_scratch_log ? "Write logs in $RESULT_DIR itself"
                                    : "Keep large files that a restart needs in $CHECKPOINT_DIR");
    return true;
}
