#include "pod_stacks.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PODS_AT_ONCE 16 // each takes a kubectl
#define PATIENCE SECONDS(70)

// One that is too long is refused as it is parsed.
static bool keep(struct pod_stacks *pod, const void *data, size_t length) {
    if (pod && pod->text.length <= STACK_DUMP_LIMIT)
        buffer_append(&pod->text, data, length);
    return true;
}

static void parse(struct pod_stacks *pod) {
    struct error error;
    if (!stack_dump_parse(&pod->dump, buffer_text(&pod->text), pod->text.length, &error))
        notice("warning: %s %" PRId64 ": %s", pod->member->role, pod->member->index, error.message);
    buffer_free(&pod->text);
}

// ---- From running pods

static bool on_live_data(void *context, const void *data, size_t length, struct error *error) {
    (void)error;
    return keep(context, data, length);
}

static void finish_read(struct pod_stacks *pod, const struct remote_read *read) {
    struct error error;
    if (!remote_read_is_over(read))
        notice("warning: pod %s (%s %" PRId64 ") has not answered", pod->member->pod, pod->member->role,
               pod->member->index);
    else if (remote_read_succeeded(read, &error))
        parse(pod);
    else if (text_contains(error.message, "Usage: ffdl-helper"))
        notice("warning: pod %s (%s %" PRId64 ") was made by an earlier release, which reads no stacks",
               pod->member->pod, pod->member->role, pod->member->index);
    else
        notice("warning: %s", error.message);
}

static bool read_batch(struct pod_stacks *stacks, size_t count, struct cluster *cluster,
                       struct error *error) {
    struct export_sink sinks[PODS_AT_ONCE];
    struct remote_read *reads[PODS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        sinks[i] = (struct export_sink){.on_data = on_live_data, .context = &stacks[i]};
        reads[i] = remote_stacks_start(cluster, stacks[i].member->pod, &sinks[i]);
    }
    bool goes_on = true;
    int64_t end = time_monotonic() + PATIENCE;
    for (size_t i = 0; i < count; i++) {
        while (goes_on && !remote_read_is_over(reads[i]) && time_monotonic() < end)
            goes_on = cluster_wait(cluster, SECONDS(1), error);
        if (goes_on)
            finish_read(&stacks[i], reads[i]);
        remote_read_free(reads[i]);
    }
    return goes_on;
}

bool stacks_read_live(struct job_stacks *stacks, struct cluster *cluster, const struct job *job,
                      struct error *error) {
    FOR_EACH (pod, *stacks)
        pod->attempt = job->status.attempt;
    for (size_t first = 0; first < stacks->count; first += PODS_AT_ONCE)
        if (!read_batch(stacks->items + first, LESSER(stacks->count - first, PODS_AT_ONCE), cluster, error))
            return false;
    return true;
}

// ---- From the results

struct file_reader {
    struct job_stacks *stacks;
    int64_t wanted, latest; // attempts
    struct pod_stacks *current;
};

static bool on_begin(void *context, const struct export_file *file, struct error *error) {
    struct file_reader *reader = context;
    autofree char *folder = path_parent(file->path);
    struct pod_stacks *pod = LIST_FIND(each, *reader->stacks, text_equal(each->member->folder, folder));
    const char *name = basename(file->path);
    char *rest = NULL;
    int64_t attempt = text_starts_with(name, STACKS_FILE_PREFIX)
                          ? strtoll(name + strlen(STACKS_FILE_PREFIX), &rest, 10)
                          : 0;
    bool is_wanted = pod && attempt > 0 && text_equal(rest, STACKS_FILE_SUFFIX) &&
                     (reader->wanted ? attempt == reader->wanted : attempt >= reader->latest);
    reader->current = is_wanted ? pod : NULL;
    if (is_wanted) {
        reader->latest = pod->attempt = attempt;
        buffer_clear(&pod->text);
    }
    return check_not_interrupted(error);
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    (void)error;
    return keep(((struct file_reader *)context)->current, data, length);
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    (void)context, (void)error;
    notice("warning: cannot read %s: %s", path, cause);
    return true;
}

bool stacks_read_stored(struct job_stacks *stacks, struct cluster *cluster,
                        const struct invocation *invocation, const struct job *job, int64_t attempt,
                        struct error *error) {
    struct file_reader reader = {stacks, attempt};
    struct export_sink sink = {
        .on_begin = on_begin, .on_data = on_data, .on_skip = on_skip, .context = &reader};
    autotexts folders = {0};
    FOR_EACH (pod, *stacks)
        texts_append(&folders, pod->member->folder);
    struct results_query query = {folders, STACKS_FILE_PREFIX, &sink};
    if (job->results_source && !results_read(cluster, invocation, job, &query, error))
        return false;
    // With no store, the pods have them for as long as they last.
    FOR_EACH (pod, *stacks) {
        query.paths = (struct texts){(char *[]){pod->member->folder}, 1};
        if (!job->results_source && job_is_in_attempt(job) && pod->member->pod &&
            !results_read_pod(cluster, job, pod->member->pod, &query, error))
            return false;
    }
    FOR_EACH (pod, *stacks)
        if (pod->attempt && pod->attempt == reader.latest)
            parse(pod);
    return true;
}

void job_stacks_free(struct job_stacks *stacks) {
    FOR_EACH (pod, *stacks) {
        buffer_free(&pod->text);
        stack_dump_clear(&pod->dump);
    }
    free(stacks->items);
}
