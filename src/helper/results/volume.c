// Results on a volume are there already. This adds what would go with the pod: the working folder, and what
// links lead to in the scratch.
//
// Such a link moves to a slot below .ffdl/links, and its content takes its place. The next attempt gets the
// link back, while the content waits in the slot.
#include "steps.h"

#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define SLOTS_FOLDER METADATA_FOLDER "/links"
#define SLOT_PATH "path"
#define SLOT_LINK "link"
#define SLOT_CONTENT "content"

// The pods of a job take turns, where the volume has locks.
static int take_turn(struct round *round, struct error *error) {
    struct error ignored;
    autoclose int metadata = tree_open_folder(round->results, METADATA_FOLDER, true, &ignored);
    int lock = openat(metadata, "results.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           storage_pause(round->storage, 50, error))
        continue;
    return lock;
}

struct slot {
    int folder;
    char *path;
    int parent; // of the path
    char name[NAME_MAX + 1];
};

static void slot_close(struct slot *slot) {
    close_descriptor(&slot->folder);
    close_descriptor(&slot->parent);
    free(slot->path);
}

static bool slot_open(struct slot *slot, const struct round *round, const struct tree_entry *entry) {
    struct error ignored;
    autobuffer path = {0};
    *slot = (struct slot){tree_open_folder(entry->folder, entry->name, false, &ignored), .parent = -1};
    if (!tree_read(slot->folder, SLOT_PATH, &path, PATH_MAX - 1, &ignored) || !path_is_clean(path.data))
        return false;
    slot->path = text_copy(path.data);
    slot->parent = tree_open_parent(round->results, slot->path, false, slot->name, &ignored);
    return slot->parent >= 0;
}

static bool has_link(int folder, const char *name, char target[PATH_MAX]) {
    struct error ignored;
    return tree_read_link(folder, name, target, PATH_MAX, &ignored);
}

static bool each_slot(struct round *round, bool (*visit)(struct round *, struct slot *, struct error *),
                      struct error *error) {
    autowalk *walk = tree_walk_open(round->results, SLOTS_FOLDER);
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        tree_walk_skip(walk);
        CLEANUP(slot_close) struct slot slot;
        if (slot_open(&slot, round, entry) && !visit(round, &slot, error))
            return false;
    }
    return true;
}

static bool give_link_back(struct round *round, struct slot *slot, struct error *error) {
    (void)round, (void)error;
    char target[PATH_MAX];
    if (has_link(slot->folder, SLOT_LINK, target) &&
        (renameat(slot->parent, slot->name, slot->folder, SLOT_CONTENT) == 0 || errno == ENOENT))
        renameat(slot->folder, SLOT_LINK, slot->parent, slot->name);
    return true;
}

bool volume_prepare(struct round *round, struct error *error) {
    bool has_workdir = round->attempt > 1 && !tree_is_empty(round->results, round->workdir);
    if (!has_workdir && tree_is_empty(round->results, SLOTS_FOLDER))
        return true;
    __attribute__((unused)) autoclose int lock = take_turn(round, error);
    if (!storage_goes_on(round->storage, error) || !each_slot(round, give_link_back, error))
        return false;
    // With no upload index, the working folder is not stored either.
    return !has_workdir || !round_open_index(round, error) ||
           (inherit_logs_on_volume(round, error) && restore_logs(round, error));
}

static enum link_end resolve(const struct round *round, const char *path, const char *target,
                             char end[PATH_MAX], bool *crosses_scratch) {
    autofree char *seen = path_join(round->view.result_dir, path);
    return link_resolve(round, seen, target, end, crosses_scratch);
}

static void claim_link(struct round *round, const struct tree_entry *entry) {
    char target[PATH_MAX], end[PATH_MAX];
    bool crosses_scratch = false, is_claimed = true;
    enum link_end kind = has_link(entry->folder, entry->name, target)
                             ? resolve(round, entry->path, target, end, &crosses_scratch)
                             : LINK_ELSEWHERE;
    struct stat status;
    struct error error;
    if (kind == LINK_IN_RESULTS && crosses_scratch) {
        autofree char *direct = relative_target(entry->path, end);
        is_claimed = tree_link(round->results, entry->path, direct, &error);
    } else if (kind == LINK_IN_SCRATCH && tree_stat(round->scratch, end, &status, &error) &&
               (S_ISREG(status.st_mode) || !tree_is_empty(round->scratch, end))) {
        autofree char *record =
            text_format(SLOTS_FOLDER "/%016" PRIx64 "/" SLOT_PATH, fingerprint_text(entry->path));
        is_claimed = tree_write(round->results, record, entry->path, strlen(entry->path), &error);
    }
    if (!is_claimed)
        leave_out(round, FROM_LINK, STORE_FILE_ERROR, entry->path, "is a link into the pod: %s",
                  error.message);
}

static bool find_links(struct round *round, struct error *error) {
    autowalk *walk = tree_walk_open(round->results, "");
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        mode_t mode = entry->status.st_mode;
        if (is_excluded(round, FROM_RESULTS, entry->path, entry) || text_equal(entry->path, round->workdir) ||
            text_equal(entry->path, LINKED_PATHS_FOLDER) ||
            (S_ISDIR(mode) && (!is_readable(entry) || path_depth(entry->path) >= TREE_DEPTH_LIMIT)))
            tree_walk_skip(walk);
        else if (S_ISLNK(mode))
            claim_link(round, entry);
        if (!storage_goes_on(round->storage, error))
            return false;
    }
    return true;
}

// Each pod adds what it has at the link's end.
static bool replace_link(struct round *round, struct slot *slot, struct error *error) {
    char target[PATH_MAX], end[PATH_MAX];
    bool crosses_scratch;
    struct error ignored;
    bool is_in_place = has_link(slot->parent, slot->name, target);
    if ((!is_in_place && !has_link(slot->folder, SLOT_LINK, target)) ||
        resolve(round, slot->path, target, end, &crosses_scratch) != LINK_IN_SCRATCH) {
        tree_remove(slot->folder, "", &ignored); // the command has done away with the link
        return true;
    }
    if (is_in_place && renameat(slot->parent, slot->name, slot->folder, SLOT_LINK) != 0) {
        leave_out(round, FROM_LINK, STORE_FILE_ERROR, slot->path,
                  "is a link into the pod, and the helper cannot replace it: %s", strerror(errno));
        return true;
    }
    renameat(slot->folder, SLOT_CONTENT, slot->parent, slot->name);
    return scan_linked(round, slot->path, end, error);
}

static bool copy_entry(struct round *round, const struct result_entry *entry, struct error *error) {
    struct stat status;
    bool exists = tree_stat(round->results, entry->path, &status, error);
    bool is_same_kind = exists && (status.st_mode & S_IFMT) == (entry->mode & S_IFMT);
    if (exists && !is_same_kind && !tree_remove(round->results, entry->path, error))
        return false;
    if (S_ISLNK(entry->mode))
        return tree_link(round->results, entry->path, entry->text, error);
    if (S_ISDIR(entry->mode))
        return tree_make_folder(round->results, entry->path, error);
    // A duplicate that was dropped stays so.
    if (entry->state == RESULT_STORED && (is_same_kind || entry->origin == FROM_WORKDIR))
        return true;
    if (!tree_copy_file(round->scratch, entry->text, round->results, entry->path, &round->storage->progress,
                        error))
        return false;
    round->storage->earlier_bytes += entry->size;
    entry_apply(round, entry);
    return true;
}

static bool copy_entries(struct round *round, struct error *error) {
    struct result_entry entry;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);) {
        if (!upload_index_is_marked(round->uploads, entry.path) || !is_in_turn(round, &entry))
            continue;
        if (entry.state != RESULT_STORED && !attempt_is_latest(round->storage, round->attempt, error))
            return false;
        if (copy_entry(round, &entry, error)) {
            entry.state = RESULT_STORED;
            if (!upload_index_put(round->uploads, &entry, error))
                return false;
        } else if (error->code == STORE_CANCELLED) {
            return false;
        } else if (error->code != STORE_CHANGED || !round->storage->setup->has_workspace) {
            // In a workspace, the learner that is still writing will copy it.
            leave_out(round, entry.origin, error->code, entry.path, "cannot be stored: %s", error->message);
        }
    }
    return true;
}

// A folder goes only if it is empty, since other pods may have files in it.
static bool remove_deleted(struct round *round, struct error *error) {
    struct result_entry entry;
    for (bool has_removed = true; has_removed;) {
        has_removed = false;
        for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);) {
            struct stat status;
            struct error ignored;
            if (!is_deleted(round, &entry))
                continue;
            // What the command has put in place of a link is its own.
            bool is_our_copy = tree_stat(round->results, entry.path, &status, &ignored) &&
                               (status.st_mode & S_IFMT) == (entry.mode & S_IFMT) &&
                               (!S_ISREG(entry.mode) || tree_modified(&status) == entry.modified);
            if (is_our_copy && S_ISDIR(entry.mode) && !tree_is_empty(round->results, entry.path))
                continue;
            has_removed |= is_our_copy && tree_remove(round->results, entry.path, &ignored);
            entry.state = RESULT_FORGOTTEN;
            if (!upload_index_put(round->uploads, &entry, error))
                return false;
        }
    }
    return true;
}

// What the last scan found.
static bool copy_changes(struct round *round, struct error *error) {
    autofree char *what = text_format("files of the pod to %s", source_name(&round->storage->setup->results));
    if (round->has_pending)
        storage_announce(round->storage, what, 0);
    if (!copy_entries(round, error) || !remove_deleted(round, error))
        return false;
    struct result_entry entry;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);)
        if (S_ISDIR(entry.mode) && upload_index_is_marked(round->uploads, entry.path) &&
            is_in_turn(round, &entry))
            entry_apply(round, &entry);
    return true;
}

bool volume_store(struct round *round, struct error *error) {
    __attribute__((unused)) autoclose int lock = take_turn(round, error);
    bool takes_links = round->occasion != UPLOAD_WORKDIR;
    if (!attempt_is_latest(round->storage, round->attempt, error) ||
        (takes_links && !find_links(round, error)))
        return false;
    if (!round_open_index(round, error)) { // some volumes let only the learner's user write
        leave_out(round, FROM_WORKDIR, error->code, "", "cannot be stored: %s", error->message);
        return true;
    }
    if (takes_links && (!each_slot(round, replace_link, error) || !copy_changes(round, error)))
        return false;
    if (round->occasion == UPLOAD_BEFORE_RESTART)
        return true;
    if (!scan_workdir(round, error) || !put_receipt_first(round, copy_changes, error) ||
        !copy_changes(round, error))
        return tolerate_workdir_failure(round, error);
    return round->storage->setup->has_workspace || volume_drop_duplicates(round, error);
}
