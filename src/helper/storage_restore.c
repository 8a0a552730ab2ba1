// Fills $CHECKPOINT_DIR before an attempt: from the results bucket, or once from checkpoint.from.
#include "storage_private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define SEED_NOTE "seeded"
#define STAGED_SEED "seed" // among the notes

static bool has_seed(const struct storage *storage) {
    return place_is_set(&storage->setup->checkpoint_from);
}

static bool place_seed(struct storage *storage, int results, const char *folder, struct error *error) {
    const struct place *from = &storage->setup->checkpoint_from;
    autofree char *what = text_format("checkpoints from %s", place_name(from));
    autoclose int to = tree_open_folder(results, folder, true, error);
    struct placing placing = {.input = "checkpoint", .what = what, .from = from, .to = to};
    return (to >= 0 && place_files(storage, &placing, error)) ||
           place_explain(from, "load checkpoint.from", error);
}

// ---- $RESULT_DIR is a volume, which other pods may share

// The lock only saves the others a download, so a volume that has no locks does without.
static bool await_turn(struct storage *storage, int lock, struct error *error) {
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        if (!watch_pause(storage, 100, error))
            return false;
    return true;
}

// A rename replaces a folder only if it is empty, so one pod's download becomes the seed, and it is whole.
static bool stage_seed(struct storage *storage, int notes, struct error *error) {
    autofree char *own = text_format(STAGED_SEED "-%s", storage->member);
    if (!place_seed(storage, notes, own, error))
        return false;
    if (renameat(notes, own, notes, STAGED_SEED) != 0 && errno != ENOTEMPTY && errno != EEXIST)
        return store_fail(error, STORE_FILE_ERROR, "cannot rename %s: %s", own, strerror(errno));
    return tree_remove(notes, own, error);
}

// Any pod may finish this for one that died, or do it alongside: no command starts until all are done.
static bool move_seed(struct storage *storage, int results, int notes, struct error *error) {
    autoclose int to = tree_open_folder(results, CHECKPOINTS_FOLDER, true, error);
    autowalk *walk = to < 0 ? NULL : tree_walk_open(notes, STAGED_SEED, error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, error);) {
        if (!entry)
            return true;
        tree_walk_skip(walk);
        if (renameat(entry->folder, entry->name, to, entry->name) == 0 || errno == ENOENT)
            continue;
        if (errno != ENOTEMPTY && errno != EEXIST)
            return store_fail(error, STORE_FILE_ERROR, "cannot put checkpoint.from in %s/%s: %s",
                              storage->setup->result_dir, CHECKPOINTS_FOLDER, strerror(errno));
        if (!tree_remove(notes, entry->path, error))
            return false;
    }
    return false;
}

static bool install_seed(struct storage *storage, int results, int notes, struct error *error) {
    // In this order, or another pod's first move could pass for checkpoints that were there before.
    bool is_occupied = !tree_is_empty(results, CHECKPOINTS_FOLDER);
    struct stat status;
    bool is_staged = tree_stat(notes, STAGED_SEED, &status, error);
    if (is_occupied && !is_staged)
        return true;
    return (is_staged || stage_seed(storage, notes, error)) && move_seed(storage, results, notes, error);
}

// Every pod tries, because a hostPath or an emptyDir is not the same folder for all.
static bool seed_volume(struct storage *storage, struct error *error) {
    autoclose int results = open_results_folder(storage, error);
    autoclose int notes = results < 0 ? -1 : tree_open_folder(results, NOTES_FOLDER, true, error);
    if (notes < 0)
        return false;
    autoclose int lock = openat(notes, "seed.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    autojson *note = NULL;
    if (!await_turn(storage, lock, error) || !note_read(storage, NOTE_ON_VOLUME, SEED_NOTE, &note, error))
        return false;
    return note || (install_seed(storage, results, notes, error) &&
                    note_write(storage, NOTE_ON_VOLUME, SEED_NOTE,
                               JSON_OBJECT({"by", json_text(storage->member)}), error));
}

bool checkpoints_prepare(struct storage *storage, struct error *error) {
    return has_private_results(storage) || !has_seed(storage) || seed_volume(storage, error);
}
