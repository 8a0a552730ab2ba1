// Results belong to a rank, and not to a pod. One that comes to another rank lets go of what it has stored
// for the last, and is then given the new rank's as a new pod would be.
//
// Its working folder stays, since a script may take a folder as a sign that its download or clone is done.
// What is there counts as loaded code from then on, and so is stored again only if it changes.
#include "steps.h"

#include <ffdl/helper/results.h>

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define HOLDER_FILE "rank" // says whose results the pod has

static void remove_if_empty(const struct round *round, const char *path) {
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(round->results, path, false, name, &(struct error){0});
    if (parent >= 0 && !text_equal(path, round->owner))
        unlinkat(parent, name, AT_REMOVEDIR);
}

// Logs go from the working folder too, since the command would append the new rank's rows to them.
static bool remove_stored_files(struct round *round, struct error *error) {
    autotexts folders = {0};
    struct result_entry entry;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);) {
        bool is_copy = round->store && (entry.origin == FROM_LOST_RESULTS ||
                                        (entry.origin == FROM_RESULTS && entry.state == RESULT_STORED));
        if (is_copy && S_ISDIR(entry.mode))
            texts_append(&folders, entry.path);
        else if (is_copy && !tree_remove(round->results, entry.path, error))
            return false;
        else if (entry.origin == FROM_WORKDIR && entry.state == RESULT_STORED && S_ISREG(entry.mode) &&
                 is_log_name(entry.path) && path_is_clean(entry.text))
            tree_remove(round->scratch, entry.text, &(struct error){0});
    }
    for (size_t i = folders.count; i-- > 0;)
        remove_if_empty(round, folders.items[i]);
    return true;
}

// Logs of a time when the job had no store must not pass for those of the pod that has the rank next.
static bool set_logs_aside(struct round *round, const char *former, struct error *error) {
    autofree char *own = path_join(round->owner, EARLIER_FOLDER);
    autowalk *walk = tree_walk_open(round->results, former);
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        tree_walk_skip(walk);
        if (text_equal(entry->path, own) || is_excluded(round, FROM_RESULTS, entry->path, entry))
            continue;
        char name[NAME_MAX + 1];
        autofree char *path = text_format("%s/%" PRId64 "/%s", own, round->attempt, entry->path);
        autoclose int parent = tree_open_parent(round->results, path, true, name, error);
        if (parent < 0)
            return false;
        if (renameat(entry->folder, entry->name, parent, name) != 0)
            return store_fail(error, STORE_FILE_ERROR, "cannot move %s to %s", entry->path, path);
    }
    remove_if_empty(round, former);
    return true;
}

static bool note_holder(struct storage *storage, const char *member, bool is_leaving, struct error *error) {
    return metadata_write(storage, METADATA_IN_POD, HOLDER_FILE,
                          JSON_OBJECT({"member", json_text(member)}, {"isLeaving", json_flag(is_leaving)}),
                          error);
}

// The note comes first: with its index and without its files, the pod would take them for deleted.
static bool leave(struct storage *storage, int64_t attempt, const char *former, struct error *error) {
    autoround round = {0};
    if (!round_open(&round, storage, attempt, UPLOAD_PERIODIC, error))
        return storage->setup->results.kind == SOURCE_VOLUME && error->code == STORE_FILE_ERROR;
    bool keeps_logs =
        !source_is_bucket(&storage->setup->results) || (!round.store && text_equal(former, round.owner));
    storage->upload_state = (struct upload_state){0};
    return note_holder(storage, former, true, error) && round_open_index(&round, error) &&
           remove_stored_files(&round, error) && (keeps_logs || set_logs_aside(&round, former, error)) &&
           round_drop_index(&round, error) && code_forget(&round, error) &&
           metadata_remove_in_pod(storage, RESTORED_FILE, error);
}

// A workspace has one list for all its pods.
bool results_change_rank(struct storage *storage, int64_t attempt, bool was_in_last, struct error *error) {
    const struct helper_setup *setup = storage->setup;
    if (!setup->takes_ranks || setup->has_workspace || setup->results.kind == SOURCE_UNSET)
        return true;
    autojson *holder = NULL;
    if (!metadata_read(storage, METADATA_IN_POD, HOLDER_FILE, &holder, error))
        return false;
    const char *former = json_text_at(holder, "member");
    if (was_in_last && text_equal(former, storage->member) && !json_flag_at(holder, "isLeaving"))
        return true;
    return (!former || leave(storage, attempt, former, error)) &&
           note_holder(storage, storage->member, false, error);
}
