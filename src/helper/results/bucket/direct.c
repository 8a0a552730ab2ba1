// Sends a large file straight to its name, so that the store need not write it twice. It is fenced as a copy
// in parts is: an empty object among the staged ones stands for the source. So a later attempt aborts the
// upload, and one that begins after that finds its guard gone.
#include <ffdl/helper/results/bucket.h>

#include <string.h>

struct direct {
    struct round *round;
    struct result_entry *entry;
};

static bool on_stored(void *context, const struct object *object, struct error *error) {
    const struct direct *direct = context;
    direct->entry->attempt = direct->round->attempt;
    direct->entry->sent_size = object->size;
    direct->entry->sent_time = time_now();
    direct->round->storage->earlier_bytes += object->size;
    return note_named(direct->round, direct->entry, object, error);
}

// It ends as the staged key does, by which a later attempt knows the name. But no copy can take it for that.
static char *guard_key(const struct round *round, const char *path) {
    autofree char *folder = staging_folder(round->owner, round->attempt);
    autofree char *staged = staging_key(round->owner, round->attempt, path);
    return text_format("%sguards/%s", folder, basename(staged));
}

// Where pods may write one path, the last to finish can need each one's staged copy.
bool send_directly(struct round *round, struct result_entry *entry, struct error *error) {
    if (!round->store->guards_uploads || entry->size < OBJECT_LEAST_GUARDED ||
        may_be_contested(round, entry) || entry->location == LOCATION_CONFLICTS ||
        is_appended_to(entry->path))
        return true;
    struct stat status;
    autoclose int file = open_to_send(round, entry, &status);
    if (file < 0 || status.st_size < OBJECT_LEAST_GUARDED)
        return true;
    autofree char *guard = guard_key(round, entry->path), *label = round_label(round);
    struct holder holder;
    if (STORE_CALL(round->store, put, guard, "", 0, NULL, error) &&
        find_holder(round, entry->path, &holder, error)) {
        struct object_item item = {entry->path,
                                   status.st_size,
                                   .if_etag = holder.etag,
                                   .label = label,
                                   .descriptor = file,
                                   .extends = may_extend_stored(entry, status.st_size) ? entry->path : NULL,
                                   .guard = guard};
        if (!fence_holds(round, error))
            return false;
        if (object_store_transfer_one(round->store, OBJECT_UPLOAD, item, on_stored,
                                      &(struct direct){round, entry}, error))
            return remove_own(round, &(struct texts){&guard, 1}, error);
    }
    return store_failure_is_local(error) && fence_holds(round, error) &&
           remove_own(round, &(struct texts){&guard, 1}, error);
}
