// What of the job's scratch counts as a result. Links are followed here as text, and never by the kernel,
// since the helper's container holds keys.
#include <ffdl/helper/results/round/scratch.h>
#include <ffdl/protocol/agent.h>
#include <ffdl/protocol/stacks.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOP_LIMIT 40 // as the kernel's
#define CODE_LIST ".ffdl-code"
#define CODE_LIST_LIMIT (16 * MIB) // 8 bytes a file

static const char *below(const char *path, const char *folder) {
    return path_is_within(path, folder) ? path + strlen(folder) + (path[strlen(folder)] == '/') : NULL;
}

// Data that is mounted below the scratch is not there in the helper's container. This is for other layouts.
bool is_private_scratch(const struct round *round, const char *path) {
    const struct helper_setup *setup = round->storage->setup;
    autofree char *absolute = path_join(round->storage->options.job_dir, path);
    FOR_EACH (input, setup->data)
        if (!text_is_empty(input->to) && path_is_within(absolute, input->to))
            return false;
    struct stat top, found;
    struct error ignored;
    // On an overlay, only folders have the device of their file system.
    return !text_starts_with(path, ".ffdl") && fstat(round->scratch, &top) == 0 &&
           (!tree_stat(round->scratch, path, &found, &ignored) || !S_ISDIR(found.st_mode) ||
            found.st_dev == top.st_dev);
}

struct resolution {
    const struct round *round;
    struct buffer done; // absolute, with no link in it; empty for "/"
    char *rest;
    int hops;
    bool crosses_scratch;
};

static void step_up(struct buffer *path) {
    char *slash = strrchr(path->data, '/');
    if (slash)
        path->data[path->length = (size_t)(slash - path->data)] = '\0';
}

static void take_link(struct resolution *state, const char *target) {
    if (*target == '/')
        state->done.data[state->done.length = 0] = '\0';
    else
        step_up(&state->done);
    autofree char *rest = state->rest;
    state->rest = text_join(target, '/', rest);
}

// Looks at the component that was just added. False once the way leaves the job's own folders.
static bool look(struct resolution *state) {
    const struct round *round = state->round;
    const char *at = state->done.data;
    const char *in_results = below(at, round->view.result_dir);
    const char *inner = in_results ?: below(at, round->view.job_dir);
    if (!inner)
        return path_is_within(round->view.result_dir, at) || path_is_within(round->view.job_dir, at);
    if (!in_results && !is_private_scratch(round, inner))
        return false;
    state->crosses_scratch |= !in_results;
    char target[PATH_MAX];
    struct error ignored;
    if (!tree_read_link(in_results ? round->results : round->scratch, inner, target, sizeof target, &ignored))
        return true;
    take_link(state, target);
    return ++state->hops < HOP_LIMIT;
}

static bool follow(struct resolution *state) {
    while (*state->rest) {
        size_t length = strcspn(state->rest, "/");
        autofree char *name = text_copy_bytes(state->rest, length);
        length += state->rest[length] == '/';
        memmove(state->rest, state->rest + length, strlen(state->rest + length) + 1);
        if (text_equal(name, "..")) {
            step_up(&state->done);
        } else if (*name && !text_equal(name, ".")) {
            buffer_printf(&state->done, "/%s", name);
            if (state->done.length >= PATH_MAX || !look(state))
                return false;
        }
    }
    return true;
}

enum link_end link_resolve(const struct round *round, const char *path, const char *target,
                           char end[PATH_MAX], bool *crosses_scratch) {
    struct resolution state = {round, .rest = text_copy("")};
    buffer_append_text(&state.done, path);
    take_link(&state, target);
    bool is_inside = follow(&state);
    const char *in_results = is_inside ? below(state.done.data, round->view.result_dir) : NULL;
    const char *inner = in_results ?: is_inside ? below(state.done.data, round->view.job_dir) : NULL;
    snprintf(end, PATH_MAX, "%s", text_or(inner, ""));
    *crosses_scratch = state.crosses_scratch;
    buffer_free(&state.done);
    free(state.rest);
    return in_results ? LINK_IN_RESULTS : inner ? LINK_IN_SCRATCH : LINK_ELSEWHERE;
}

// The output, the series of metrics, and what is kept of hangs.
bool is_our_log(const char *path) {
    const char *slash = strchr(path, '/');
    return slash && !strchr(slash + 1, '/') &&
           (text_equal(slash + 1, AGENT_LOG_NAME) || text_starts_with(slash + 1, OWN_FILE_PREFIX));
}

// `path` is the one in the results.
bool is_excluded(const struct round *round, enum result_origin origin, const char *path,
                 const struct tree_entry *entry) {
    const struct helper_setup *setup = round->storage->setup;
    bool is_folder = S_ISDIR(entry->status.st_mode);
    if (is_temp_file(entry->name) || is_nfs_leftover(entry->name))
        return true;
    const char *in_workdir = below(path, round->workdir);
    for (size_t i = 0; in_workdir && i < setup->checkpoint_paths.count; i++)
        if (path_is_within(in_workdir, setup->checkpoint_paths.items[i]))
            return true;
    if (origin != FROM_WORKDIR)
        return text_equal(path, METADATA_FOLDER) || text_equal(path, CHECKPOINTS_FOLDER) ||
               (setup->has_results_exclude && !is_our_log(path) && !text_equal(path, round->owner) &&
                ignore_rules_judge(&round->excluded, path, is_folder) > 0);
    return ignore_rules_judge(&round->excluded, text_or(in_workdir, ""), is_folder) > 0 ||
           (!setup->has_results_exclude && is_folder && is_environment_or_cache(entry->folder, entry->name));
}

// ---- The loaded code

// A folder's times change with its content.
static char *code_identity(const char *path, const struct stat *status) {
    return text_format("%" PRIx64 " %s", S_ISDIR(status->st_mode) ? 0 : file_version(status), path);
}

// The list lasts as long as that copy of the code.
static int open_code_list_folder(const struct round *round, const char **name, struct error *error) {
    bool is_shared = round->storage->setup->has_workspace;
    *name = is_shared ? CODE_LIST : "storage-code";
    return is_shared ? tree_open_folder(round->scratch, "", false, error)
                     : open_state_folder(round->storage, error);
}

bool code_record(struct round *round, struct error *error) {
    const char *name;
    struct stat status;
    autoclose int folder = open_code_list_folder(round, &name, error);
    if (!round->view.work_dir || (folder >= 0 && tree_stat(folder, name, &status, error)))
        return true;
    autobuffer list = {0};
    autowalk *walk = tree_walk_open(round->scratch, round->view.work_dir);
    for (const struct tree_entry *entry; list.length < CODE_LIST_LIMIT && (entry = tree_walk_next(walk));) {
        autofree char *identity = code_identity(entry->path, &entry->status);
        buffer_append(&list, &(uint64_t){fingerprint_text(identity)}, sizeof(uint64_t));
    }
    return folder >= 0 && tree_write(folder, name, buffer_text(&list), list.length, error);
}

bool code_forget(struct round *round, struct error *error) {
    const char *name;
    autoclose int folder = open_code_list_folder(round, &name, error);
    return folder >= 0 && tree_remove(folder, name, error);
}

// Without the list, the code is stored too.
void code_load(struct round *round) {
    const char *name;
    struct error ignored;
    autoclose int folder = open_code_list_folder(round, &name, &ignored);
    autobuffer list = {0};
    if (folder < 0 || !tree_read(folder, name, &list, CODE_LIST_LIMIT, &ignored))
        return;
    for (size_t at = 0; at + sizeof(uint64_t) <= list.length; at += sizeof(uint64_t)) {
        uint64_t key;
        memcpy(&key, list.data + at, sizeof key);
        path_table_add_key(&round->code, key);
    }
}

bool is_loaded_code(const struct round *round, const char *path, const struct stat *status) {
    autofree char *identity = code_identity(path, status);
    return path_table_find(&round->code, identity);
}

// ---- Checkpoints that nothing keeps

// Weights alone may be the final model, of a script that has its checkpoints where they belong.
static bool looks_like_checkpoint(const char *path, bool has_no_others) {
    if (has_no_others && holds_weights(path))
        return true;
    return !is_text_log(path) && !text_ends_with(path, ".py") &&
           (strcasestr(path, "checkpoint") || strcasestr(path, "ckpt") || text_ends_with(path, ".distcp"));
}

static void warn_of(struct round *round, const char *path) {
    autofree char *folder = text_copy_bytes(path, strcspn(path, "/"));
    round->storage->upload_state.warned_attempt = round->attempt;
    if (strchr(path, '/'))
        storage_warn(
            round->storage, REASON_CHECKPOINT_ELSEWHERE,
            "Checkpoints seem to go to the folder %s of the working folder, as %s does, and a restart "
            "may not find them. Add %s to checkpoint.paths, or save to $CHECKPOINT_DIR.",
            folder, path, folder);
    else
        storage_warn(round->storage, REASON_CHECKPOINT_ELSEWHERE,
                     "%s in the working folder seems to be a checkpoint, and a restart may not find it. Save "
                     "to $CHECKPOINT_DIR, or to a folder that is in checkpoint.paths.",
                     path);
}

void warn_of_stray_checkpoints(struct round *round) {
    struct storage *storage = round->storage;
    if (!round->view.work_dir || storage->upload_state.warned_attempt == round->attempt)
        return;
    code_load(round);
    bool has_no_others =
        storage->setup->checkpoint_paths.count == 0 && tree_is_empty(round->results, CHECKPOINTS_FOLDER);
    struct error error;
    autowalk *walk = tree_walk_open(round->scratch, round->view.work_dir);
    for (const struct tree_entry *entry;
         (entry = tree_walk_next(walk)) && storage_goes_on(storage, &error);) {
        const char *inner = entry->path + strlen(round->view.work_dir) + 1;
        autofree char *path = text_join(round->workdir, '/', inner);
        if (is_excluded(round, FROM_WORKDIR, path, entry) ||
            (S_ISDIR(entry->status.st_mode) && !is_readable(entry))) {
            tree_walk_skip(walk);
        } else if (S_ISREG(entry->status.st_mode) && looks_like_checkpoint(inner, has_no_others) &&
                   !is_loaded_code(round, entry->path, &entry->status)) {
            warn_of(round, inner);
            return;
        }
    }
}
