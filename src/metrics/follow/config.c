// From spec.metrics to the files and patterns of a reader.
#include "reader.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

#define LIST_LIMIT 16

struct source *reader_find_source(struct metrics_reader *reader, int64_t kind, const char *path) {
    return LIST_FIND(source, reader->sources, source->kind == kind && text_equal(source->path, path));
}

struct source *reader_add_source(struct metrics_reader *reader, int64_t kind, const char *path) {
    struct source *source = reader_find_source(reader, kind, path);
    if (source || !path)
        return source;
    source = LIST_APPEND(reader->sources);
    *source = (struct source){.kind = kind, .path = text_copy(path)};
    return source;
}

// What follows $NAME or ${NAME} at the start of a path, or NULL.
static const char *after_variable(const char *path, const char *name) {
    autofree char *plain = text_format("$%s", name);
    autofree char *braced = text_format("${%s}", name);
    size_t length = strcspn(path, "/");
    autofree char *first = text_copy_bytes(path, length);
    return text_equal(first, plain) || text_equal(first, braced) ? path + length : NULL;
}

// Adds nothing for a folder that this pod does not read.
static bool add_path(struct texts *paths, const struct metrics_options *options, const char *path) {
    const char *const folders[][3] = {
        {"LOG_DIR", options->log_dir, ""},
        {"RESULT_DIR", options->result_dir, ""},
        {"CHECKPOINT_DIR", options->result_dir, "/checkpoints"},
        {"MODEL_DIR", options->model_dir, ""},
        {"JOB_STATE_DIR", options->job_dir, ""},
    };
    size_t base = 0;
    if (*path == '$') {
        while (base < COUNT_OF(folders) && !after_variable(path, folders[base][0]))
            base++;
        if (base == COUNT_OF(folders))
            return false;
        path = after_variable(path, folders[base][0]);
    } else if (*path == '/') {
        return false;
    }
    autofree char *below = text_format("%s/%s/", folders[base][2], path);
    if (strstr(below, "/../"))
        return false;
    autofree char *whole = path_join(folders[base][1], below);
    if (folders[base][1] && !texts_contain(paths, whole))
        texts_append(paths, whole);
    return true;
}

static bool check_list(json_object *spec, const char *field, size_t limit, struct error *error) {
    json_object *list = json_at(spec, field);
    if (list && (!json_object_is_type(list, json_type_array) || json_count(list) > limit))
        return error_set(error, "spec.metrics.%s must be a list of at most %zu", field, limit);
    return true;
}

static bool add_paths(struct texts *paths, const struct metrics_options *options, json_object *spec,
                      const char *field, struct error *error) {
    if (!check_list(spec, field, LIST_LIMIT, error))
        return false;
    JSON_FOR_EACH (item, json_at(spec, field)) {
        const char *path = json_text_at(item, "");
        if (!path || !add_path(paths, options, path))
            return error_set(
                error,
                "spec.metrics.%s[%zu] is %.200s; a path has no `..`, and is relative to $LOG_DIR or "
                "starts with $LOG_DIR, $RESULT_DIR, $CHECKPOINT_DIR, $MODEL_DIR or $JOB_STATE_DIR",
                field, item_index, json_render(item));
    }
    return true;
}

static bool add_patterns(struct metrics_reader *reader, json_object *spec, struct error *error) {
    if (!check_list(spec, "regex", LIST_LIMIT, error))
        return false;
    JSON_FOR_EACH (item, json_member(spec, "regex")) {
        if (!pattern_compile(LIST_APPEND(reader->patterns), item, item_index, error))
            return false;
        texts_append(&reader->windows, "");
    }
    return true;
}

static bool add_milestones(struct recorder *recorder, json_object *spec, struct error *error) {
    if (!check_list(spec, "milestones.steps", MILESTONE_LIMIT, error))
        return false;
    recorder->tracked = text_copy(text_or(json_text_at(spec, "milestones.metric"), NULL));
    JSON_FOR_EACH (item, json_at(spec, "milestones.steps")) {
        int64_t step = json_integer_at(item, "");
        size_t count = recorder->milestone_steps.count;
        if (count > 0 && step <= recorder->milestone_steps.items[count - 1])
            return error_set(error, "spec.metrics.milestones.steps must be in ascending order");
        *LIST_APPEND(recorder->milestone_steps) = step;
    }
    return true;
}

// A folder within another is searched by itself, so the usual places are not held up by a large tree.
static void add_roots(struct metrics_reader *reader, const struct metrics_options *options,
                      struct texts *paths) {
    static const char *const guesses[] = {"$MODEL_DIR/lightning_logs", "$MODEL_DIR/runs", "$CHECKPOINT_DIR",
                                          "$RESULT_DIR", "$MODEL_DIR"};
    size_t named = paths->count;
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        add_path(paths, options, guesses[i]);
    for (size_t i = 0; i < paths->count; i++)
        *LIST_APPEND(reader->roots) = (struct root){text_copy(paths->items[i]), i >= named};
    const char *slash = strrchr(text_or(options->output_file, ""), '/');
    reader->output_name = text_copy(slash ? slash + 1 : "");
}

static bool is_switched_off(json_object *spec, const char *path) {
    return json_at(spec, path) && !json_flag_at(spec, path);
}

bool reader_configure(struct metrics_reader *reader, const struct metrics_options *options,
                      struct error *error) {
    const char *text = text_or(options->spec, "{}");
    autojson *spec = json_parse(text, strlen(text), error);
    if (!spec)
        return error_wrap(error, "spec.metrics");
    autotexts files = {0};
    autotexts roots = {0};
    add_path(&roots, options, "$LOG_DIR"); // first: a file is named from the root that finds it
    if (!add_paths(&files, options, spec, "file.paths", error) ||
        !add_paths(&roots, options, spec, "tensorboard.paths", error) || !add_patterns(reader, spec, error) ||
        !add_milestones(&reader->recorder, spec, error) ||
        !check_list(spec, "show", REPORTED_METRICS_LIMIT, error))
        return false;

    if (!is_switched_off(spec, "tensorboard.enabled"))
        add_roots(reader, options, &roots);
    reader->series_file = text_format("%s/" METRICS_SERIES_PREFIX "%" PRId64 METRICS_SERIES_SUFFIX,
                                      text_or(options->log_dir, ""), options->attempt);
    reader_add_source(reader, SOURCE_JSON_LINES, options->metrics_file);
    FOR_EACH (file, files)
        if (!text_equal(*file, reader->series_file))
            reader_add_source(reader, SOURCE_JSON_LINES, *file);
    if (reader->patterns.count > 0)
        reader_add_source(reader, SOURCE_PATTERNS, options->output_file);
    reader->reads_bars = !is_switched_off(spec, "progressBars");
    reader->reads_printed = !is_switched_off(spec, "printed");
    if (reader->reads_bars || reader->reads_printed)
        reader_add_source(reader, SOURCE_BARS, options->output_file);
    JSON_FOR_EACH (name, json_member(spec, "show"))
        texts_append(&reader->recorder.shown, json_text_at(name, ""));
    return true;
}
