// Brings the upload index up to date with what is on the disk. Each folder is opened by itself, so that one
// which cannot be read ends nothing.
#include "steps.h"

#include <stdlib.h>
#include <string.h>

#define HIDDEN_LIMIT 100
#define WORKDIR_ENTRY_LIMIT 500000
#define TOP_FOLDER_ENTRY_LIMIT 100000 // so that an unpacked dataset leaves room for the model beside it
#define WORKDIR_GIB_LIMIT 500
#define DEPTH_LIMIT (TREE_DEPTH_LIMIT - 2) // leaves room for a pod's folder of conflicts

// A folder on the disk that stands for one in the results.
struct tree {
    enum result_origin origin;
    const char *path;
    const char *source; // in the scratch; NULL for $RESULT_DIR
    const struct tree *outer;
    int nesting;
};

static bool scan_entry(struct round *round, const struct tree *tree, const char *path, const char *source,
                       const struct tree_entry *found, struct error *error);

static void hide(struct round *round, const char *path) {
    if (round->hidden.count <= HIDDEN_LIMIT)
        texts_append(&round->hidden, round->hidden.count < HIDDEN_LIMIT ? path : "");
}

// Where times are whole seconds, as on Lustre, a new file can change again unseen. 0 has it sent once more.
static uint64_t version_to_record(const struct round *round, const struct stat *status) {
    bool may_change_unseen =
        status->st_ctim.tv_nsec == 0 && llabs(time_now() - SECONDS(status->st_ctim.tv_sec)) < SECONDS(2);
    return !round->is_last && may_change_unseen ? 0 : file_version(status);
}

// NFS answers a stat from its cache for up to a minute, but asks the server when a file is opened.
static struct stat current_status(const struct round *round, const struct tree_entry *found) {
    if (!round->is_last || !round->storage->setup->has_workspace || !S_ISREG(found->status.st_mode))
        return found->status;
    struct stat status;
    struct error ignored;
    autoclose int file = tree_open_file(found->folder, found->name, &status, &ignored);
    return file >= 0 ? status : found->status;
}

// A file that is too large leaves room for those after it. Weights may have any size, as results may.
static bool fits_in_workdir(struct round *round, const char *path, const struct stat *status) {
    int64_t size = S_ISREG(status->st_mode) && !holds_weights(path) ? status->st_size : 0;
    if (round->workdir_entries < WORKDIR_ENTRY_LIMIT && round->top_folder_entries < TOP_FOLDER_ENTRY_LIMIT &&
        size <= WORKDIR_GIB_LIMIT * 1024 * (int64_t)MIB - round->workdir_bytes) {
        round->workdir_entries++;
        round->top_folder_entries++;
        round->workdir_bytes += size;
        return true;
    }
    leave_out(round, FROM_WORKDIR, STORE_INVALID, path,
              "is beyond the limit of %d files below one folder, or of %d files and %d GiB in all",
              TOP_FOLDER_ENTRY_LIMIT, WORKDIR_ENTRY_LIMIT, WORKDIR_GIB_LIMIT);
    hide(round, path);
    return false;
}

// Not inlined, to keep its entry off the stack of the recursion.
__attribute__((noinline)) static bool record(struct round *round, enum result_origin origin, const char *path,
                                             const char *text, const struct tree_entry *found,
                                             struct error *error) {
    if (upload_index_is_marked(round->uploads, path) ||
        (origin == FROM_WORKDIR && !fits_in_workdir(round, path, &found->status)))
        return true;
    struct result_entry entry;
    if (!upload_index_find(round->uploads, path, &entry))
        entry = (struct result_entry){.location = LOCATION_NONE};
    struct stat status = current_status(round, found);
    bool is_file = S_ISREG(status.st_mode);
    if (is_file && !keep_earlier_version(round, &entry, status.st_size, error)) {
        if (error->code == STORE_CANCELLED || error->code == STORE_OUTAGE)
            return false;
        leave_out(round, origin, error->code == STORE_CONDITION_FAILED ? STORE_CHANGED : error->code, path,
                  "would replace an earlier version that cannot be kept: %s", error->message);
        return true;
    }
    bool is_same = entry.origin == origin && text_equal(entry.text, text);
    if (!is_same || entry.version != file_version(&status)) {
        int64_t mode = (status.st_mode & S_IFMT) | own_mode(found->folder, found->name, &status);
        round->storage->upload_state.is_list_current &= is_same && mode == entry.mode;
        round->has_changes = true;
        entry.state = is_file ? RESULT_PENDING : RESULT_STORED;
        entry.origin = origin;
        entry.location = is_file && entry.location == LOCATION_NONE ? LOCATION_PLAIN : entry.location;
        entry.mode = mode;
        entry.size = is_file ? status.st_size : 0;
        entry.modified = GREATER(tree_modified(&status), 0);
        entry.version = version_to_record(round, &status);
        snprintf(entry.path, sizeof entry.path, "%s", path);
        snprintf(entry.text, sizeof entry.text, "%s", text_or(text, ""));
        if (!upload_index_put(round->uploads, &entry, error))
            return false;
    }
    round->has_pending |= entry.state != RESULT_STORED;
    round->has_pending_weights |=
        entry.state != RESULT_STORED && origin == FROM_WORKDIR && holds_weights(path);
    upload_index_mark(round->uploads, path);
    return true;
}

static bool scan_folder(struct round *round, const struct tree *tree, const char *path, const char *source,
                        int parent, const char *name, struct error *error) {
    autowalk *walk = tree_walk_open(parent, name);
    for (const struct tree_entry *found; (found = tree_walk_next(walk));) {
        tree_walk_skip(walk);
        autofree char *inner = path_join(path, found->name);
        autofree char *inner_source = source ? path_join(source, found->name) : NULL;
        if (is_excluded(round, tree->origin, inner, found) ||
            (source && !is_private_scratch(round, inner_source)))
            continue;
        if (text_equal(path, round->workdir))
            round->top_folder_entries = 0;
        if (!scan_entry(round, tree, inner, inner_source, found, error) ||
            !storage_goes_on(round->storage, error))
            return false;
    }
    struct error cause;
    if (!tree_walk_check(walk, &cause) && cause.code != STORE_NOT_FOUND) {
        leave_out_unreadable(round, tree->origin, path);
        hide(round, path);
    }
    return true;
}

// What is stored anyway needs no second copy, and a link to a folder above itself would have no end.
static char *find_stored_path(const struct round *round, const struct tree *tree, const char *end,
                              const struct tree_entry *found) {
    for (; tree && tree->source; tree = tree->outer) {
        if (!path_is_within(end, tree->source))
            continue;
        autofree char *path = path_join(tree->path, end + strlen(tree->source));
        bool is_workdir = tree->origin == FROM_WORKDIR && !tree->outer;
        if (!is_workdir || S_ISDIR(found->status.st_mode) || !is_excluded(round, FROM_WORKDIR, path, found))
            return STEAL(path);
    }
    return NULL;
}

static int open_in_scratch(const struct round *round, const char *source, struct tree_entry *found,
                           struct error *error) {
    autofree char *above = path_parent(source);
    *found = (struct tree_entry){source, text_or(basename(source), ".")};
    bool exists = tree_stat(round->scratch, source, &found->status, error);
    return found->folder = exists ? tree_open_folder(round->scratch, above, false, error) : -1;
}

// In the helper's container, a volume that only the learner mounts is an empty folder.
static bool has_content(const struct tree_entry *found) {
    return S_ISREG(found->status.st_mode) ||
           (S_ISDIR(found->status.st_mode) &&
            (!is_readable(found) || !tree_is_empty(found->folder, found->name)));
}

__attribute__((noinline)) static void keep_folder(struct round *round, const char *path) {
    struct result_entry entry;
    if (upload_index_find(round->uploads, path, &entry) && S_ISDIR(entry.mode))
        upload_index_mark(round->uploads, path);
}

static bool scan_link(struct round *round, const struct tree *tree, const char *path, const char *source,
                      const struct tree_entry *link, struct error *error) {
    autofree char *target = allocate(PATH_MAX);
    autofree char *end = allocate(PATH_MAX);
    struct error cause = {0};
    if (!tree_read_link(link->folder, link->name, target, PATH_MAX, &cause))
        return true;
    autofree char *seen =
        source ? path_join(round->view.job_dir, source) : path_join(round->view.result_dir, path);
    bool crosses_scratch;
    enum link_end kind = link_resolve(round, seen, target, end, &crosses_scratch);
    struct tree_entry found;
    autoclose int folder = kind == LINK_IN_SCRATCH ? open_in_scratch(round, end, &found, &cause) : -1;
    if (kind == LINK_IN_SCRATCH && folder < 0 && cause.code != STORE_NOT_FOUND) {
        leave_out_unreadable(round, source ? tree->origin : FROM_LINK, path);
        hide(round, path);
        return true;
    }
    autofree char *stored = folder >= 0 ? find_stored_path(round, tree, end, &found)
                            : kind == LINK_IN_RESULTS && (source || crosses_scratch) ? text_copy(end)
                                                                                     : NULL;
    if (folder >= 0 && !stored && has_content(&found) && tree->nesting < NESTED_LINK_LIMIT) {
        struct tree inner = {source ? tree->origin : FROM_LINK, path, end, tree, tree->nesting + 1};
        return scan_entry(round, &inner, path, end, &found, error);
    }
    // The scratch of a new pod is empty, which is no deletion of what was stored through this link.
    if (kind == LINK_IN_SCRATCH && !stored && has_inherited_files(round, path)) {
        keep_folder(round, path);
        return true;
    }
    autofree char *rewritten = stored ? relative_target(path, stored) : NULL;
    return record(round, tree->origin, path, rewritten ?: target, link, error);
}

static bool scan_entry(struct round *round, const struct tree *tree, const char *path, const char *source,
                       const struct tree_entry *found, struct error *error) {
    mode_t mode = found->status.st_mode;
    if (GREATER(path_depth(path), path_depth(text_or(source, ""))) > DEPTH_LIMIT ||
        GREATER(strlen(path), strlen(text_or(source, ""))) >= PATH_MAX) {
        leave_out(round, tree->origin, STORE_INVALID, path, "lies too deep: at most %d folders can be nested",
                  DEPTH_LIMIT);
        return true;
    }
    bool is_code =
        tree->origin == FROM_WORKDIR && !tree->outer && is_loaded_code(round, source, &found->status);
    if (S_ISLNK(mode))
        return is_code || scan_link(round, tree, path, source, found, error);
    if (S_ISREG(mode))
        return is_code || record(round, tree->origin, path, source, found, error);
    return !S_ISDIR(mode) || ((is_code || record(round, tree->origin, path, NULL, found, error)) &&
                              scan_folder(round, tree, path, source, found->folder, found->name, error));
}

bool scan_results(struct round *round, struct error *error) {
    return scan_folder(round, &(struct tree){FROM_RESULTS, ""}, "", NULL, round->results, "", error);
}

bool scan_workdir(struct round *round, struct error *error) {
    const char *source = round->view.work_dir;
    round->is_at_workdir = true;
    round->has_pending = false;
    if (!source)
        return true;
    code_load(round);
    struct tree tree = {FROM_WORKDIR, round->workdir, source};
    return scan_folder(round, &tree, round->workdir, source, round->scratch, source, error);
}

bool scan_linked(struct round *round, const char *path, const char *source, struct error *error) {
    struct tree_entry found;
    struct error cause;
    autoclose int folder = open_in_scratch(round, source, &found, &cause);
    if (folder < 0 && cause.code != STORE_NOT_FOUND)
        leave_out_unreadable(round, FROM_LINK, path);
    struct tree tree = {FROM_LINK, path, source, .nesting = 1};
    return folder < 0 || scan_entry(round, &tree, path, source, &found, error);
}
