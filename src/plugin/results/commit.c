// The last record of a job's generations, by name. A hostPath has records on several nodes, so they come in
// no order.
#include <ffdl/plugin/results.h>

#include <ffdl/plugin/output.h>

#include <stdlib.h>
#include <string.h>

#define COMMIT_NAME_START "0"
#define READ_TRIES 3

struct commit_reader {
    char *last_path; // of those that were listed
    struct buffer text;
    bool is_reading;
    bool is_whole;
    char *cause; // why a record, or a node, could not be read
};

static void commit_reader_clear(struct commit_reader *reader) {
    free(reader->last_path);
    buffer_free(&reader->text);
    free(reader->cause);
    *reader = (struct commit_reader){0};
}

static bool take_if_later(struct commit_reader *reader, const char *path) {
    if (!text_ends_with(path, ".json") || strcmp(path, text_or(reader->last_path, "")) <= 0)
        return false;
    text_replace(&reader->last_path, path);
    buffer_clear(&reader->text);
    reader->is_whole = false;
    return true;
}

static bool on_begin(void *context, const struct export_file *file, struct error *error) {
    struct commit_reader *reader = context;
    reader->is_reading = take_if_later(reader, file->path);
    return check_not_interrupted(error);
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    struct commit_reader *reader = context;
    if (!reader->is_reading)
        return true;
    if (length > COMMIT_SIZE_LIMIT - reader->text.length)
        return error_set(error, "%s is damaged: it has more than %zu KiB", reader->last_path,
                         COMMIT_SIZE_LIMIT / KIB);
    buffer_append(&reader->text, data, length);
    return true;
}

static bool on_end(void *context, struct error *error) {
    (void)error;
    struct commit_reader *reader = context;
    reader->is_whole |= reader->is_reading;
    return true;
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    (void)error;
    struct commit_reader *reader = context;
    if (!text_starts_with(path, COMMITS_FOLDER))
        notice("warning: cannot read %s: %s", path, cause);
    else if (take_if_later(reader, path) || text_equal(path, reader->last_path))
        text_replace(&reader->cause, cause);
    return true;
}

// A running job removes a record once a later one is there.
bool results_read_commit(struct commit *empty_commit, struct cluster *cluster,
                         const struct invocation *invocation, const struct job *job, struct error *error) {
    CLEANUP(commit_reader_clear) struct commit_reader reader = {0};
    struct export_sink sink = {
        .on_begin = on_begin, .on_data = on_data, .on_end = on_end, .on_skip = on_skip, .context = &reader};
    char folder[] = COMMITS_FOLDER;
    struct results_query query = {{(char *[]){path_trim_slashes(folder)}, 1}, COMMIT_NAME_START, &sink};
    for (int try = 0; try < READ_TRIES; try++) {
        commit_reader_clear(&reader);
        if (!results_read(cluster, invocation, job, &query, error))
            return false;
        if (!reader.last_path)
            return true;
        if (reader.is_whole)
            return commit_parse(empty_commit, buffer_text(&reader.text), reader.text.length, error) ||
                   error_wrap(error, "cannot read %s", reader.last_path);
    }
    return error_set(error, "cannot read %s: %s", reader.last_path, text_or(reader.cause, "it was cut off"));
}

static bool stop_at_a_file(void *context, int64_t files, int64_t bytes, struct error *error) {
    (void)bytes;
    *(bool *)context = files > 0;
    return files == 0 || error_set(error, "it has files");
}

// The status misses what a store pod commits, and the pods of an earlier release kept only plain files.
bool results_find_checkpoint(bool *has_one, struct cluster *cluster, const struct invocation *invocation,
                             const struct job *job, struct error *error) {
    *has_one = job->results_source && job->status.checkpoint.generation > 0;
    if (*has_one || !job->results_source || job->status.attempt == 0)
        return true;
    autocommit commit = {0};
    if (!results_read_commit(&commit, cluster, invocation, job, error))
        return false;
    *has_one = commit.head > 0;
    struct results_query files = {{(char *[]){CHECKPOINTS_FOLDER}, 1},
                                  .sink = &(struct export_sink){stop_at_a_file, .context = has_one}};
    return commit.version || results_read(cluster, invocation, job, &files, error) || *has_one;
}
