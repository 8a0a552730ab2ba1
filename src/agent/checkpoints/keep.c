// Keeping a save while training goes on. Hard links are quick, and outlast deleting and renaming. Copies
// follow, since only they outlast a rewriting in place.
#include "snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LEAST_BUDGET ((int64_t)(64 * MIB))
#define SAVES_LEFT_FREE 2
#define TEMP_FOLDER_NAME ".drafts"

static bool fail_for_room(struct file_call *call, int64_t bytes) {
    autofree char *size = text_from_bytes_count(bytes);
    return call_fail(call, ENOSPC,
                     "the volume has no room for a copy of this save (%s) and for %d more saves", size,
                     SAVES_LEFT_FREE);
}

// ---- FILES_LINK

// A file system may have no hard links, and Linux refuses one to another user's file.
static bool link_or_copy(struct file_call *call, struct taking *taking, const struct node *node,
                         const char *to, struct index_entry *entry) {
    if (S_ISLNK(node->found.st_mode))
        return copy_symlink(call, node->path, to, &node->found);
    if (linkat(node->parent, node->name, AT_FDCWD, to, 0) == 0 ||
        snapshot_share(taking->earlier, below_results(call, node->path), &node->found, to))
        return true;
    taking->copied_bytes += entry->size;
    if (!has_room(taking->snapshot->folder, entry->size + SAVES_LEFT_FREE * taking->copied_bytes))
        return fail_for_room(call, taking->copied_bytes);
    struct stat after;
    return copy_file(call, node->path, to, &node->found) &&
           (is_log_name(node->name) || (lstat(node->path, &after) == 0 && entry_matches(entry, &after)) ||
            call_fail(call, ESTALE, "%s changed while it was copied", node->path));
}

bool files_link(struct file_call *call) {
    autosnapshot snapshot = snapshot_named(call, call->request->number, LINKED);
    autosnapshot earlier = snapshot_earlier(call);
    if (snapshot_take(call, &(struct taking){&snapshot, &earlier, link_or_copy}))
        return true;
    if (call->error.code == ENOENT)
        call->error.code = ESTALE; // a file was deleted under us
    if (is_out_of_room(&call->error))
        call->error.code = ENOSPC;
    snapshot_remove(&(struct file_call){call->request, call->socket}, snapshot.folder);
    return false;
}

// ---- FILES_COPY. No copy takes its place until all are made, so that running out of room leaves none.

enum treatment {
    STAYS_LINKED,
    MAY_KEEP_COPY, // it is as it was, and `earlier` has its own copy
    NEEDS_COPY,
};

struct plan {
    struct snapshot *snapshot;
    const struct snapshot *earlier;
    uint8_t *treatments; // one for each entry of the index
    int64_t save_bytes;
    bool has_room;
    char *temp_folder;
};

// What a node of the snapshot is to the plan; `entry` is NULL unless it is a link that a copy could replace.
struct subject {
    struct index_entry *entry;
    uint8_t *treatment;
};

static struct subject subject_of(const struct plan *plan, const struct node *node) {
    const struct index *index = &plan->snapshot->index;
    struct index_entry *entry = index_find(index, node->below);
    if (!entry || !S_ISREG(node->found.st_mode) || is_log_name(node->name) ||
        entry->live_inode != node->found.st_ino)
        return (struct subject){0};
    return (struct subject){entry, &plan->treatments[entry - index->items]};
}

static bool classify(struct walk *walk, const struct node *node) {
    struct plan *plan = walk->context;
    struct subject file = subject_of(plan, node);
    if (!file.entry)
        return true;
    const struct index_entry *before = index_find(&plan->earlier->index, node->below);
    bool is_changed = !before || before->size != file.entry->size || before->modified != file.entry->modified;
    file.entry->is_rewritten =
        before && (before->is_rewritten || (is_changed && before->live_inode == file.entry->live_inode));
    if (is_changed) {
        *file.treatment = NEEDS_COPY;
        plan->save_bytes += file.entry->size;
        return true;
    }
    autofree char *path = snapshot_path(plan->earlier, node->below);
    struct stat held;
    if (lstat(path, &held) == 0 && held.st_ino != node->found.st_ino)
        *file.treatment = MAY_KEEP_COPY;
    return true;
}

struct candidate {
    int64_t modified;
    size_t position;
};

static int newest_first(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    return (a->modified < b->modified) - (a->modified > b->modified);
}

// Else a job that keeps all its checkpoints would hold each twice. A file that the command is known to
// rewrite keeps its copy whatever its size, or a small save would leave it to be torn by the next large one.
static void apply_budget(struct plan *plan) {
    const struct index *index = &plan->snapshot->index;
    LIST_OF(struct candidate) candidates = {0};
    for (size_t i = 0; i < index->count; i++)
        if (plan->treatments[i] == MAY_KEEP_COPY && !index->items[i].is_rewritten)
            *LIST_APPEND(candidates) = (struct candidate){index->items[i].modified, i};
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, newest_first);
    int64_t budget = GREATER(LEAST_BUDGET, plan->save_bytes);
    FOR_EACH (candidate, candidates) {
        int64_t size = index->items[candidate->position].size;
        if (size <= budget)
            budget -= size;
        else
            plan->treatments[candidate->position] = STAYS_LINKED;
    }
    free(candidates.items);
}

static char *temp_path_of(const struct plan *plan, const struct index_entry *entry) {
    return text_format("%s/%zu", plan->temp_folder, (size_t)(entry - plan->snapshot->index.items));
}

// The live file as FILES_LINK saw it, before the link itself changed its ctime.
static struct stat as_indexed(const struct index_entry *entry, const struct stat *linked) {
    struct stat then = *linked;
    then.st_mode = entry->mode;
    then.st_ctim = (struct timespec){entry->live_changed / 1000000000, entry->live_changed % 1000000000};
    return then;
}

static bool is_untouched(struct file_call *call, const struct node *node, const struct index_entry *entry) {
    struct stat now;
    refresh_attributes(node->parent, node->name);
    return (lstat(node->path, &now) == 0 && entry_matches(entry, &now)) ||
           call_fail(call, ESTALE, "%s has been rewritten in place", node->below + 1);
}

static bool make_copy(struct walk *walk, const struct node *node) {
    const struct plan *plan = walk->context;
    struct subject file = subject_of(plan, node);
    if (!file.entry || *file.treatment == STAYS_LINKED)
        return true;
    autofree char *temp = temp_path_of(plan, file.entry);
    struct stat then = as_indexed(file.entry, &node->found);
    if (*file.treatment == MAY_KEEP_COPY && snapshot_share(plan->earlier, node->below, &then, temp))
        return true;
    if (!plan->has_room)
        return true;
    if (file.entry->size >= (int64_t)MIB &&
        !has_room(plan->temp_folder, file.entry->size + SAVES_LEFT_FREE * plan->save_bytes))
        return fail_for_room(walk->call, plan->save_bytes);
    return is_untouched(walk->call, node, file.entry) && copy_file(walk->call, node->path, temp, &then) &&
           is_untouched(walk->call, node, file.entry);
}

static bool make_copies(struct file_call *call, struct plan *plan) {
    return remove_tree(call, plan->temp_folder) && folder_create(plan->temp_folder, 0700, &call->error) &&
           walk_beneath(&(struct walk){call, make_copy, .context = plan}, plan->snapshot->folder);
}

// Dropping the link changes the live file's ctime once more, so that is noted afterwards.
static bool replace_link_with_copy(struct walk *walk, const struct node *node) {
    const struct plan *plan = walk->context;
    make_writable(node);
    struct subject file = subject_of(plan, node);
    if (!file.entry || *file.treatment == STAYS_LINKED)
        return true;
    autofree char *temp = temp_path_of(plan, file.entry);
    if (rename(temp, node->path) != 0)
        return errno == ENOENT || error_from_errno(&walk->call->error, "cannot replace %s", node->path);
    autofree char *path = live_path(walk->call, node->below);
    struct stat live;
    if (lstat(path, &live) == 0 && live.st_ino == file.entry->live_inode && entry_matches(file.entry, &live))
        entry_note_live(file.entry, &live);
    return true;
}

// A snapshot is most needed after its node has died. One call flushes the copies and the linked files alike.
static bool flush(struct file_call *call, const char *folder) {
    autoclose int top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (top >= 0 && syncfs(top) == 0) || error_from_errno(&call->error, "cannot flush %s", folder);
}

static bool carry_out(struct file_call *call, struct plan *plan) {
    struct snapshot *snapshot = plan->snapshot;
    if (!walk_beneath(&(struct walk){call, classify, .context = plan}, snapshot->folder) ||
        !remove_tree(call, plan->temp_folder))
        return false;
    apply_budget(plan);
    plan->has_room = has_room(snapshot->folder, (1 + SAVES_LEFT_FREE) * plan->save_bytes);
    bool is_copied = make_copies(call, plan);
    if (!is_copied && is_out_of_room(&call->error)) {
        plan->has_room = false;
        is_copied = make_copies(call, plan);
    }
    return is_copied &&
           walk_beneath(&(struct walk){call, replace_link_with_copy, .context = plan}, snapshot->folder) &&
           remove_tree(call, plan->temp_folder) && index_write(call, &snapshot->index, snapshot->folder) &&
           flush(call, snapshot->folder) && snapshot_verify(call, snapshot) &&
           snapshot_finish(call, snapshot);
}

bool files_copy(struct file_call *call) {
    autosnapshot snapshot = snapshot_named(call, call->request->number, LINKED);
    autosnapshot finished = snapshot_named(call, call->request->number, FINISHED);
    if (!index_read(call, &snapshot.index, snapshot.folder))
        return call->error.code == ENOENT && index_read(call, &finished.index, finished.folder);
    autosnapshot earlier = snapshot_earlier(call);
    autofree uint8_t *treatments = allocate(snapshot.index.count + 1);
    autofree char *temp_folder = text_join(snapshot.folder, '/', TEMP_FOLDER_NAME);
    struct plan plan = {&snapshot, &earlier, treatments, .temp_folder = temp_folder};
    if (carry_out(call, &plan))
        return plan.has_room || fail_for_room(call, plan.save_bytes);
    if (is_out_of_room(&call->error))
        call->error.code = EIO; // ENOSPC would say that it is finished
    remove_tree(&(struct file_call){call->request, -1}, temp_folder);
    return false;
}
