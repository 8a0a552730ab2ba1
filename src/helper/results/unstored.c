// Whether a pod that lacks a store has anything for one, besides its logs and metrics.
#include "steps.h"

#include <ffdl/helper/pod.h>
#include <ffdl/helper/results.h>
#include <ffdl/protocol/agent.h>

#include <string.h>

struct search {
    struct round *round;
    int64_t seeded_time; // in nanoseconds by the disk's clock, when checkpoint.from was loaded; or 0
};

// A workspace has the $LOG_DIR of every pod, and a helper knows no roles but its own and the learners'.
static bool is_log_folder(const struct round *round, const char *folder) {
    autofree char *log = path_join(folder, AGENT_LOG_NAME);
    return text_equal(folder, round->storage->member) ||
           (round->storage->setup->has_workspace &&
            (text_starts_with(folder, "learner-") ||
             tree_stat(round->results, log, &(struct stat){0}, &(struct error){0})));
}

// Outside $LOG_DIR, a file of such a name is the command's own result.
static bool is_log_or_metrics(const struct round *round, const char *path) {
    const char *slash = strchr(path, '/');
    if (!slash || !(is_our_log(path) || text_equal(slash + 1, METRICS_FILE_NAME) ||
                    text_contains(basename(path), "tfevents")))
        return false;
    autofree char *folder = text_copy_bytes(path, (size_t)(slash - path));
    return is_log_folder(round, folder);
}

// An empty folder is nothing to keep, but one that cannot be read may hold anything.
static bool is_file(const struct tree_entry *entry) {
    return !S_ISDIR(entry->status.st_mode) || !is_readable(entry);
}

static bool is_seed(const struct search *search, const struct tree_entry *entry) {
    return search->seeded_time && time_in_nanoseconds(entry->status.st_mtim) <= search->seeded_time;
}

static bool has_results(const struct search *search) {
    const struct round *round = search->round;
    autofree char *earlier_logs = path_join(round->owner, EARLIER_FOLDER); // of this pod's other ranks
    autowalk *walk = tree_walk_open(round->results, "");
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        bool is_checkpoint = path_is_within(entry->path, CHECKPOINTS_FOLDER);
        if ((!is_checkpoint && is_excluded(round, FROM_RESULTS, entry->path, entry)) ||
            (round->storage->setup->takes_ranks && text_equal(entry->path, earlier_logs)))
            tree_walk_skip(walk);
        else if (is_file(entry) &&
                 !(is_checkpoint ? is_seed(search, entry) : is_log_or_metrics(round, entry->path)))
            return true;
    }
    return false;
}

// A link out of the scratch, as to a pretrained model among the data, would be stored as a link only.
static bool is_made_weights(const struct round *round, const struct tree_entry *entry) {
    if (!holds_weights(entry->path))
        return false;
    char target[PATH_MAX], end[PATH_MAX];
    autofree char *seen = path_join(round->view.job_dir, entry->path);
    return !S_ISLNK(entry->status.st_mode) ||
           (tree_read_link(entry->folder, entry->name, target, sizeof target, &(struct error){0}) &&
            link_resolve(round, seen, target, end, &(bool){false}) != LINK_ELSEWHERE);
}

static enum files_held search_workdir(const struct search *search) {
    struct round *round = search->round;
    const struct texts *paths = &round->storage->setup->checkpoint_paths;
    enum files_held found = HOLDS_NO_FILES;
    struct error error;
    code_load(round);
    autowalk *walk = tree_walk_open(round->scratch, round->view.work_dir);
    for (const struct tree_entry *entry;
         (entry = tree_walk_next(walk)) && storage_goes_on(round->storage, &error);) {
        const char *inner = entry->path + strlen(round->view.work_dir) + 1;
        autofree char *path = text_join(round->workdir, '/', inner);
        bool is_checkpoint = LIST_ANY(folder, *paths, path_is_within(inner, *folder));
        bool leads_to_one = LIST_ANY(folder, *paths, path_is_within(*folder, inner));
        bool is_left_out = !is_checkpoint && (!is_private_scratch(round, entry->path) ||
                                              is_excluded(round, FROM_WORKDIR, path, entry));
        bool is_made = !is_left_out && is_file(entry) && !is_loaded_code(round, entry->path, &entry->status);
        if (is_made && (is_checkpoint ? !is_seed(search, entry) : is_made_weights(round, entry)))
            return HOLDS_RESULTS;
        if (is_made && !is_checkpoint)
            found = HOLDS_SCRATCH;
        if ((is_left_out && !leads_to_one) || !is_readable(entry))
            tree_walk_skip(walk);
    }
    return found;
}

enum files_held results_find_files(struct storage *storage, int64_t attempt) {
    autoround round = {0};
    struct error error;
    // The store is then asked for, and the upload tells what is wrong.
    if (!round_open(&round, storage, attempt, UPLOAD_PERIODIC, &error))
        return error.code == STORE_NOT_FOUND ? HOLDS_NO_FILES : HOLDS_RESULTS;
    struct stat seeded;
    struct search search = {&round};
    if (tree_stat(round.results, METADATA_FOLDER "/" SEEDED_FILE ".json", &seeded, &error))
        search.seeded_time = time_in_nanoseconds(seeded.st_mtim);
    return has_results(&search)  ? HOLDS_RESULTS
           : round.view.work_dir ? search_workdir(&search)
                                 : HOLDS_NO_FILES;
}
