// Finds the event files and tables that this attempt writes, among code, data and the files of other runs.
#include "reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOURCE_LIMIT 1024
#define GUESSED_SOURCE_LIMIT 768 // which leaves room for the folders that are named
#define ENTRIES_PER_READ 2000
#define GUESSING_PATIENCE SECONDS(1)
#define CLOCK_SLACK SECONDS(300) // between this pod, others and a file server
#define EVENTS_MARK "tfevents"
#define LIGHTNINGS_TABLE "metrics.csv"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool is_one_of(const char *name, const char *const *words) {
    while (*words && strcasecmp(name, *words) != 0)
        words++;
    return *words != NULL;
}

static bool holds_one_of(const char *name, const char *const *words) {
    while (*words && !strcasestr(name, *words))
        words++;
    return *words != NULL;
}

// A folder of results that all pods share has the logs of each, which its own helper reads.
static bool is_passed_over(const struct metrics_reader *reader, const char *name) {
    const struct search *search = &reader->search;
    if (!reader->searched->is_guessed)
        return false;
    autofree char *path = text_join(search->paths[search->depth - 1], '/', name);
    autofree char *output = text_join(name, '/', reader->output_name);
    struct stat found;
    return is_one_of(name, WORDS("site-packages", "node_modules", "__pycache__")) ||
           LIST_ANY(root, reader->roots, text_equal(root->path, path)) ||
           (search->depth == 1 && text_contains(name, "-") &&
            fstatat(dirfd(search->folders[0]), output, &found, AT_SYMLINK_NOFOLLOW) == 0);
}

// A writer puts the time in its file's name. An older one came with the code, a model or a checkpoint.
static bool is_of_earlier_run(const struct metrics_reader *reader, const char *name) {
    const char *mark = strstr(name, EVENTS_MARK ".");
    int64_t seconds = mark ? strtoll(mark + strlen(EVENTS_MARK "."), NULL, 10) : 0;
    return seconds > 0 && seconds < (reader->begin_time - CLOCK_SLACK) / 1000;
}

// Judged by names alone, so that no file of a dataset is opened.
static bool may_be_table(const struct metrics_reader *reader, const char *name) {
    const char *ending = strrchr(name, '.');
    if (!ending || !is_one_of(ending, WORDS(".csv", ".tsv", ".log")))
        return false;
    const struct search *search = &reader->search;
    for (size_t i = 1; reader->searched->is_guessed && i < search->depth; i++)
        if (is_one_of(strrchr(search->paths[i], '/') + 1, WORDS("data", "dataset", "datasets")))
            return false;
    return !reader->searched->is_guessed ||
           (holds_one_of(name, WORDS("metric", "log", "history", "result", "progress", "stats", "summary",
                                     "loss", "curve", "training")) &&
            !strcasestr(name, "data"));
}

static bool is_table(struct metrics_reader *reader, const char *path, const char *name, bool *is_old) {
    autoclose int file = open_regular_file(path, O_RDONLY);
    struct stat found;
    if (file < 0 || fstat(file, &found) != 0)
        return text_equal(name, LIGHTNINGS_TABLE); // its reader will say why
    *is_old = found.st_mtime < (reader->begin_time - CLOCK_SLACK) / 1000;
    autofree char *header = table_header_of(file);
    if (!text_equal(name, LIGHTNINGS_TABLE))
        return header && table_has_a_loss(header);
    if (!header && reader->has_ended && found.st_size > 0 && found.st_mtime >= reader->begin_time / 1000)
        recorder_warn(&reader->recorder, path,
                      "not read, because it has no header with a column step, iteration or epoch", NULL);
    return header != NULL;
}

// A folder that is only called `logs` or the like does not tell one run's values from another's.
static char *run_of(const struct metrics_reader *reader) {
    const struct search *search = &reader->search;
    const char *folder = search->paths[search->depth - 1], *name = strrchr(folder, '/') + 1;
    bool is_plain = reader->searched->is_guessed &&
                    (text_ends_with(name, "logs") ||
                     is_one_of(name, WORDS("log", "runs", "tb", "tensorboard", "summaries", "out", "output",
                                           "outputs", "results")));
    return search->depth == 1 || is_plain ? NULL : text_copy(folder + strlen(search->paths[0]) + 1);
}

static void consider_file(struct metrics_reader *reader, const char *name) {
    const struct root *root = reader->searched;
    int64_t kind = text_contains(name, EVENTS_MARK) ? SOURCE_EVENTS : SOURCE_TABLE;
    if (kind == SOURCE_EVENTS ? root->is_guessed && is_of_earlier_run(reader, name)
                              : !may_be_table(reader, name))
        return;
    autofree char *path = text_join(reader->search.paths[reader->search.depth - 1], '/', name);
    bool is_old = false;
    if (reader_find_source(reader, kind, path) ||
        (kind == SOURCE_TABLE && !is_table(reader, path, name, &is_old)))
        return;
    if (reader->sources.count >= (root->is_guessed ? GUESSED_SOURCE_LIMIT : SOURCE_LIMIT)) {
        recorder_warn(&reader->recorder, root->path,
                      "has too many TensorBoard files and tables; the rest are not read", NULL);
        return;
    }
    struct source *source = reader_add_source(reader, kind, path);
    source->run = run_of(reader);
    if (is_old)
        source_skip_to_end(source);
}

// A large tree is searched less often: it gets a millisecond of rest for each entry.
static void end_search(struct metrics_reader *reader) {
    if (reader->search.forbidden && reader->has_ended && !reader->searched->is_guessed)
        recorder_warn(&reader->recorder, reader->search.forbidden, FORBIDDEN, NULL);
    search_stop(&reader->search);
    STEAL(reader->searched)->next_search =
        reader->has_ended ? INT64_MAX : reader->recorder.now + reader->entries_searched;
}

static void look_at_entry(struct metrics_reader *reader) {
    bool is_folder = false;
    const char *name = search_step(&reader->search, &is_folder);
    if (name && !is_folder)
        consider_file(reader, name);
    else if (name && !is_passed_over(reader, name))
        search_enter(&reader->search, name);
}

// The root that has waited longest.
static struct root *find_due_root(const struct metrics_reader *reader) {
    struct root *due = NULL;
    FOR_EACH (root, reader->roots)
        if (root->next_search <= reader->recorder.now && (!due || root->next_search < due->next_search))
            due = root;
    return due;
}

bool reader_search(struct metrics_reader *reader) {
    bool is_late = reader->guessing_deadline && time_monotonic() > reader->guessing_deadline;
    for (size_t i = 0; i < ENTRIES_PER_READ; i++, reader->entries_searched++) {
        if (!reader->searched) {
            if (!(reader->searched = find_due_root(reader)))
                return false;
            search_start(&reader->search, reader->searched->path);
            reader->entries_searched = 0;
        } else if (reader->search.depth == 0 || (is_late && reader->searched->is_guessed)) {
            end_search(reader);
        } else {
            look_at_entry(reader);
        }
    }
    return true;
}

void reader_search_anew(struct metrics_reader *reader) {
    search_stop(&reader->search);
    reader->searched = NULL;
    FOR_EACH (root, reader->roots)
        root->next_search = 0;
    reader->guessing_deadline = time_monotonic() + GUESSING_PATIENCE;
}
