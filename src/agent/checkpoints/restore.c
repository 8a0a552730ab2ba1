// Going from one state to another between attempts, while nothing writes in the roots.
#include "snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SET_ASIDE_MARK ".set-aside"

// ---- FILES_SET_ASIDE. The index is written before anything moves, since moving changes the folders' times.

static bool share_or_leave_to_move(struct file_call *call, struct taking *taking, const struct node *node,
                                   const char *to, struct index_entry *entry) {
    const char *below = below_results(call, node->path);
    const struct index_entry *before = index_find(&taking->earlier->index, below);
    entry->is_rewritten = before && before->is_rewritten;
    if (!snapshot_share(taking->earlier, below, &node->found, to))
        entry->live_inode = 0; // it becomes the snapshot's own
    return true;
}

static bool move_node(struct walk *walk, const struct node *node) {
    const struct snapshot *snapshot = walk->context;
    const char *below = below_results(walk->call, node->path);
    const struct index_entry *entry = index_find(&snapshot->index, below);
    make_writable(node);
    if (!entry || entry->live_inode != 0 || S_ISDIR(node->found.st_mode))
        return true;
    autofree char *to = snapshot_path(snapshot, below);
    return renameat(node->parent, node->name, AT_FDCWD, to) == 0 ||
           error_from_errno(&walk->call->error, "cannot set %s aside", node->path);
}

static bool remove_if_empty(struct walk *walk, const struct node *node) {
    (void)walk;
    unlinkat(node->parent, node->name, AT_REMOVEDIR);
    return true;
}

static bool mark_as_set_aside(struct file_call *call, const struct snapshot *snapshot) {
    autofree char *path = text_join(snapshot->folder, '/', SET_ASIDE_MARK);
    autoclose int mark = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    return mark >= 0 || error_from_errno(&call->error, "cannot create %s", path);
}

bool files_set_aside(struct file_call *call) {
    autosnapshot finished = snapshot_named(call, call->request->number, FINISHED);
    if (snapshot_has(&finished, SET_ASIDE_MARK) && snapshot_has(&finished, INDEX_NAME))
        return index_read(call, &finished.index, finished.folder);
    autosnapshot snapshot = snapshot_named(call, call->request->number, MOVING);
    autosnapshot earlier = snapshot_earlier(call);
    bool is_indexed =
        snapshot_has(&snapshot, INDEX_NAME)
            ? index_read(call, &snapshot.index, snapshot.folder)
            : snapshot_take(call, &(struct taking){&snapshot, &earlier, share_or_leave_to_move});
    return is_indexed && mark_as_set_aside(call, &snapshot) &&
           walk_roots(&(struct walk){call, move_node, remove_if_empty, &snapshot}) &&
           snapshot_finish(call, &snapshot);
}

// ---- FILES_BRING_BACK. All that is wrong goes first, which makes room for what is missing.

static bool remove_if_wrong(struct walk *walk, const struct node *node) {
    const struct snapshot *snapshot = walk->context;
    const char *below = below_results(walk->call, node->path);
    const struct index_entry *entry = index_find(&snapshot->index, below);
    make_writable(node);
    bool is_right = S_ISDIR(node->found.st_mode) ? entry && S_ISDIR(entry->mode)
                                                 : snapshot_holds(snapshot, below, &node->found);
    return is_right || remove_tree(walk->call, node->path);
}

// With no room for a copy, a link still lets the job go on. It is then checked like any other link.
static bool restore_file(struct file_call *call, const struct node *node, const char *to,
                         const struct index_entry *entry) {
    bool was_linked = entry->live_inode == node->found.st_ino || is_log_name(node->name);
    bool is_cramped = entry->size >= (int64_t)MIB && !has_room(node->path, 2 * entry->size);
    if ((was_linked || is_cramped) && link(node->path, to) == 0)
        return true;
    return copy_file(call, node->path, to, &node->found) ||
           (is_out_of_room(&call->error) && link(node->path, to) == 0);
}

static struct index_entry *entry_of(const struct snapshot *snapshot, const struct node *node,
                                    const char **below) {
    *below = node->path + strlen(snapshot->folder);
    return index_find(&snapshot->index, *below);
}

static bool bring_node(struct walk *walk, const struct node *node) {
    struct file_call *call = walk->call;
    const char *below;
    struct index_entry *entry = entry_of(walk->context, node, &below);
    if (!entry)
        return true;
    autofree char *to = live_path(call, below);
    if (S_ISDIR(entry->mode))
        return make_folder_like(call, to, &node->found);
    if (S_ISLNK(entry->mode))
        return copy_symlink(call, node->path, to, &node->found);
    struct stat live;
    if (lstat(to, &live) != 0 && !restore_file(call, node, to, entry))
        return false;
    if (lstat(to, &live) == 0 && live.st_mode != entry->mode)
        chmod(to, entry->mode & ALLPERMS);
    if (lstat(to, &live) == 0)
        entry_note_live(entry, &live);
    return true;
}

static bool finish_folder(struct walk *walk, const struct node *node) {
    const char *below;
    const struct index_entry *entry = entry_of(walk->context, node, &below);
    autofree char *to = live_path(walk->call, below);
    return !entry || set_mode_and_time(walk->call, to, entry->mode, entry->modified);
}

static bool bring_root(struct file_call *call, struct snapshot *snapshot, const char *root) {
    const char *below = below_results(call, root);
    if (!walk_beneath(&(struct walk){call, remove_if_wrong, .context = snapshot, .is_fresh = true}, root))
        return false;
    if (!index_find(&snapshot->index, below)) {
        // The first root is ours to make. Any other is the command's, which may insist on making it.
        if (root != call->request->roots[0])
            rmdir(root);
        return true;
    }
    autofree char *top = snapshot_path(snapshot, below);
    return is_folder_or_missing(call, below) && folder_create(root, 0777, &call->error) &&
           walk_beneath(&(struct walk){call, bring_node, finish_folder, snapshot}, top);
}

bool files_bring_back(struct file_call *call) {
    autosnapshot snapshot = snapshot_named(call, call->request->number, FINISHED);
    bool is_named = call->request->number >= 0;
    if (is_named && !(index_read(call, &snapshot.index, snapshot.folder) && snapshot_verify(call, &snapshot)))
        return false;
    bool is_done = true;
    FOR_EACH_ROOT (root, call->request)
        is_done = is_done && bring_root(call, &snapshot, root);
    // So that the next restart knows these copies for right, and leaves them.
    if (is_named)
        index_write(&(struct file_call){call->request, -1}, &snapshot.index, snapshot.folder);
    return is_done;
}
