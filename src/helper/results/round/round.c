// Opens what a round needs, and keeps account of what it leaves out.
#include <ffdl/helper/results/round.h>
#include <ffdl/protocol/files.h>

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VIEW_FILE "folders"
#define INDEX_IN_POD "storage-ledger"

static bool read_view(struct round *round, struct error *error) {
    struct storage *storage = round->storage;
    struct view *view = &round->view;
    if (runs_command(storage)) {
        autofree char *code = path_join(text_or(storage->setup->code.to, ""), NULL);
        view->result_dir = path_join(storage->setup->result_dir, NULL);
        view->job_dir = path_join(storage->options.job_dir, NULL);
        if (path_is_within(code, view->job_dir) && strlen(code) > strlen(view->job_dir) &&
            !is_work_dir_on_volume(storage->setup))
            view->work_dir = text_copy(code + strlen(view->job_dir) + 1);
        return true;
    }
    autojson *metadata = NULL;
    if (!metadata_read(storage, METADATA_ON_VOLUME, VIEW_FILE, &metadata, error))
        return false;
    view->result_dir =
        path_join(text_or(json_text_at(metadata, "results"), storage->setup->result_dir), NULL);
    view->job_dir = path_join(text_or(json_text_at(metadata, "job"), JOB_DIR), NULL);
    const char *work_dir = text_or(json_text_at(metadata, "work"), "");
    view->work_dir = path_is_clean(work_dir) ? text_copy(work_dir) : NULL;
    return true;
}

bool view_record(const struct round *round, struct error *error) {
    const struct view *view = &round->view;
    return metadata_write(round->storage, METADATA_ON_VOLUME, VIEW_FILE,
                          JSON_OBJECT({"results", json_text(view->result_dir)},
                                      {"job", json_text(view->job_dir)}, {"work", json_text(view->work_dir)}),
                          error);
}

// To git, a pattern that starts with "./" matches nothing.
static void append_pattern(struct buffer *lines, const char *pattern) {
    bool is_negated = *pattern == '!';
    const char *rest = pattern + is_negated;
    buffer_printf(lines, "%s%s\n", is_negated ? "!" : "", rest + text_starts_with(rest, "./"));
}

static char *patterns_of(const struct helper_setup *setup) {
    autobuffer lines = {0};
    buffer_append_text(&lines, setup->has_results_exclude ? "\n" : DEFAULT_EXCLUDE);
    FOR_EACH (pattern, setup->results_exclude)
        append_pattern(&lines, *pattern);
    return buffer_take(&lines);
}

bool patterns_record(const struct round *round, struct error *error) {
    autofree char *lines = patterns_of(round->storage->setup);
    return round->storage->setup->has_results_exclude
               ? tree_write(round->scratch, EXCLUDE_FILE_NAME, lines, strlen(lines), error)
               : tree_remove(round->scratch, EXCLUDE_FILE_NAME, error);
}

static bool read_patterns(struct round *round, struct error *error) {
    autofree char *lines = patterns_of(round->storage->setup);
    if (ignore_rules_add(&round->excluded, "", lines, strlen(lines), error))
        return true;
    error->code = STORE_INVALID;
    return error_wrap(error, "results.exclude");
}

bool round_open(struct round *round, struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                struct error *error) {
    struct error ignored;
    *round = (struct round){
        .storage = storage,
        .attempt = attempt,
        .is_last = occasion != UPLOAD_PERIODIC,
        .occasion = occasion,
        .owner = storage->setup->has_workspace ? "learner-1" : storage->member,
        .scratch = open_folder_safely(storage->options.job_dir, false, &ignored),
        .results = open_results_folder(storage, error),
    };
    round->workdir = text_format("%s/" WORKDIR_FOLDER, round->owner);
    return round->results >= 0 && read_view(round, error) && read_patterns(round, error) &&
           (!has_results_bucket(storage) || (round->store = results_store(storage, error)));
}

// The upload index lasts as long as the files that it lists. In a workspace, the other pods find it too.
bool round_open_index(struct round *round, struct error *error) {
    bool is_shared = round->storage->setup->has_workspace;
    autoclose int folder = !is_shared     ? open_state_folder(round->storage, error)
                           : round->store ? tree_open_folder(round->results, METADATA_FOLDER, true, error)
                                          : tree_open_folder(round->scratch, "", false, error);
    const char *name = !is_shared ? INDEX_IN_POD : round->store ? "ledger" : ".ffdl-ledger";
    return folder >= 0 && (round->uploads = upload_index_open(folder, name, error));
}

bool round_drop_index(struct round *round, struct error *error) {
    upload_index_close(&round->uploads);
    autoclose int folder = open_state_folder(round->storage, error);
    return folder >= 0 && tree_remove(folder, INDEX_IN_POD, error);
}

bool is_in_turn(const struct round *round, const struct result_entry *entry) {
    return (entry->origin == FROM_WORKDIR) == round->is_at_workdir &&
           (!round->is_at_weights || S_ISDIR(entry->mode) || holds_weights(entry->path));
}

void round_close(struct round *round) {
    if (!round->storage)
        return;
    close_descriptor(&round->results);
    close_descriptor(&round->scratch);
    ignore_rules_cut(&round->excluded, 0);
    path_table_free(&round->code);
    upload_index_close(&round->uploads);
    texts_free(&round->hidden);
    free(round->workdir);
    free(round->view.result_dir);
    free(round->view.job_dir);
    free(round->view.work_dir);
}

void leave_out(struct round *round, enum result_origin origin, enum store_failure failure, const char *path,
               const char *format, ...) {
    bool is_workdir = origin == FROM_WORKDIR;
    struct error *first = is_workdir && !round->is_at_weights ? &round->workdir_left_out : &round->left_out;
    if (first->code && first->code != STORE_CHANGED)
        return;
    va_list values;
    va_start(values, format);
    autofree char *why = text_vformat(format, values);
    va_end(values);
    const char *inner =
        is_workdir && path_is_within(path, round->workdir) ? path + strlen(round->workdir) : path;
    (void)store_fail(first, failure, "%s/%.500s %s", is_workdir ? "$MODEL_DIR" : round->view.result_dir,
                     inner + (*inner == '/'), why);
}

// The agent opens the results before each round, so what is newer than that only waits for the next. It
// opens the scratch at the end.
void leave_out_unreadable(struct round *round, enum result_origin origin, const char *path) {
    struct stat status;
    struct error ignored;
    bool may_wait =
        !round->is_last && (origin != FROM_RESULTS || (tree_stat(round->results, path, &status, &ignored) &&
                                                       time_now() - SECONDS(status.st_ctim.tv_sec + 1) <
                                                           sync_interval(round->storage->setup)));
    leave_out(round, origin, may_wait ? STORE_CHANGED : STORE_FILE_ERROR, path,
              "cannot be read by the helper. Make it readable to all, or set runAsUser in podTemplate");
}

bool is_appended_to(const char *path) {
    return is_text_log(path) || text_contains(path, "tfevents");
}

// Formats that hold anything, such as a pickle, count only under the names that frameworks give a model.
bool holds_weights(const char *path) {
    static const char *const patterns[] = {"*.pt",        "*.pth",          "*.pth.tar",      "*.safetensors",
                                           "*.ckpt",      "*.distcp",       "*.keras",        "*.h5",
                                           "*.onnx",      "*.gguf",         "*.tflite",       "*.caffemodel",
                                           "*.ubj",       "*.data-*-of-*",  "*model*.bin",    "*model*.pb",
                                           "*model*.pkl", "*model*.joblib", "*model*.msgpack"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], basename(path), 0) == 0)
            return true;
    return false;
}

uint64_t file_version(const struct stat *status) {
    char facts[160];
    snprintf(facts, sizeof facts, "%jd %ju %jd.%ld %jd.%ld", (intmax_t)status->st_size,
             (uintmax_t)status->st_ino, (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
             (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    return fingerprint_text(facts);
}

static void apply(const struct round *round, const struct result_entry *entry, int root, const char *path,
                  bool is_restored) {
    struct error ignored;
    bool is_folder = S_ISDIR(entry->mode);
    autoclose int file = is_folder ? tree_open_folder(root, path, false, &ignored)
                                   : tree_open_file(root, path, NULL, &ignored);
    struct stat top;
    if (file < 0 || fstat(round->results, &top) != 0)
        return;
    mode_t own = (mode_t)entry->mode & 0777;
    set_widened_mode(file, own, is_folder, own & S_IXUSR, is_restored && top.st_uid != geteuid());
    // On a volume others may see the copy. It is the helper's, so the learner's user may read and delete it.
    if (!is_restored && top.st_uid != 0)
        let_user_in(file, top.st_uid, is_folder ? S_IRWXO : S_IROTH | (own & S_IXUSR ? S_IXOTH : 0));
    struct timespec modified = {entry->modified / 1000, entry->modified % 1000 * 1000000};
    futimens(file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
}

void entry_apply(const struct round *round, const struct result_entry *entry) {
    apply(round, entry, round->results, entry->path, round->store != NULL);
}

void entry_apply_in_scratch(const struct round *round, const struct result_entry *entry) {
    apply(round, entry, round->scratch, entry->text, true);
}

bool is_inherited(const struct result_entry *entry) {
    return entry->origin == FROM_LOST_SCRATCH || entry->origin == FROM_LOST_RESULTS;
}

// ---- What the scan did not find

bool is_in_the_way(struct round *round, const struct result_entry *entry) {
    if (upload_index_is_marked(round->uploads, entry->path))
        return !S_ISREG(entry->mode) && entry->location != LOCATION_NONE;
    autofree char *above = text_copy(entry->path);
    struct result_entry other;
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (upload_index_is_marked(round->uploads, above) && upload_index_find(round->uploads, above, &other))
            return !S_ISDIR(other.mode);
    }
    return false;
}

bool is_deleted(struct round *round, const struct result_entry *entry) {
    if (upload_index_is_marked(round->uploads, entry->path) || is_inherited(entry) ||
        !is_in_turn(round, entry))
        return false;
    FOR_EACH (folder, round->hidden)
        if (!**folder || path_is_within(entry->path, *folder))
            return false;
    // A listing can miss a name that is being replaced.
    struct stat status;
    struct error ignored;
    return entry->origin != FROM_RESULTS || round->is_last ||
           !tree_stat(round->results, entry->path, &status, &ignored);
}
