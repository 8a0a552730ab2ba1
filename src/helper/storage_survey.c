// Looks at what is in $CHECKPOINT_DIR.
#include "storage_manifests.h"

#include <stdlib.h>
#include <string.h>

static int compare_age(const void *a, const void *b) {
    const struct checkpoint *left = a, *right = b;
    return left->time != right->time ? (left->time < right->time ? -1 : 1)
                                     : strverscmp(left->name, right->name);
}

static void keep_newest(struct checkpoints *folders) {
    if (folders->count > 1)
        qsort(folders->items, folders->count, sizeof *folders->items, compare_age);
    size_t kept = 0;
    for (size_t i = 0; i < folders->count; i++) {
        if (folders->count - i > SURVEYED_FOLDER_LIMIT)
            free(folders->items[i].name);
        else
            folders->items[kept++] = folders->items[i];
    }
    folders->count = kept;
}

// The walk is depth first, so the files of one subfolder come together.
static struct checkpoint *folder_of(struct checkpoints *folders, const char *path) {
    autofree char *name = text_copy_bytes(path, strcspn(path, "/"));
    if (folders->count > 0 && text_equal(folders->items[folders->count - 1].name, name))
        return &folders->items[folders->count - 1];
    if (folders->count >= 10 * SURVEYED_FOLDER_LIMIT)
        keep_newest(folders);
    struct checkpoint *folder = LIST_APPEND(*folders);
    *folder = (struct checkpoint){.name = STEAL(name), .begun = INT64_MAX};
    return folder;
}

static int64_t fingerprint_entry(const struct tree_entry *entry) {
    uint64_t mixed = (fingerprint_text(entry->path) | 1) * fingerprint_file(&entry->status);
    return (int64_t)(mixed >> 12); // small enough for any reader of JSON
}

static void count_file(struct survey *survey, const struct tree_entry *entry) {
    int64_t fingerprint = fingerprint_entry(entry);
    survey->fingerprint ^= fingerprint;
    const char *slash = strchr(entry->path, '/');
    if (!slash)
        return;
    struct checkpoint *folder = folder_of(&survey->folders, entry->path);
    int64_t time = tree_modified(&entry->status);
    folder->files++;
    folder->bytes += entry->status.st_size;
    folder->begun = LESSER(folder->begun, time);
    folder->time = GREATER(folder->time, time);
    folder->fingerprint ^= fingerprint;
    if (text_equal(slash + 1, FINISHED_MARKER))
        folder->marked = time;
}

bool survey_take(struct storage *storage, struct survey *survey, struct error *error) {
    autofree char *path = text_format("%s/" CHECKPOINTS_FOLDER, storage->setup->result_dir);
    autoclose int root = open_folder_safely(path, false, error);
    struct stat status;
    // The command may have removed the folder, or put a link in its place.
    if (root < 0 || fstat(root, &status) != 0)
        return true;
    survey->changed = tree_modified(&status);
    autowalk *walk = tree_walk_open(root, "", error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, error);) {
        if (!entry) {
            keep_newest(&survey->folders);
            return true;
        }
        survey->changed = GREATER(survey->changed, tree_modified(&entry->status));
        if (S_ISDIR(entry->status.st_mode) && !is_readable(entry)) {
            survey->fingerprint ^= fingerprint_entry(entry);
            tree_walk_skip(walk);
        }
        if (S_ISREG(entry->status.st_mode))
            count_file(survey, entry);
        if (!watch_goes_on(storage, error))
            return false;
    }
    return false;
}

void survey_free(struct survey *survey) {
    checkpoints_free(&survey->folders);
}
