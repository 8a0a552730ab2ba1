#include "download.h"

#include <ffdl/plugin/download.h>
#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const struct flag flags[] = {
    {"dir", 'd', FLAG_PATH, "FOLDER", "Where the files go (default: ./<TRAINING_ID>)"},
    {"tar", 0, FLAG_SWITCH, NULL, "Write one tar stream to stdout instead"},
    {"quiet", 'q', FLAG_SWITCH, NULL, "No progress bar"},
    {"output", 'o', FLAG_CHOICE, "json|yaml", "Print the summary in this form"},
    {0},
};

static bool lies_in_another(const struct texts *paths, const char *path) {
    return LIST_ANY(other, *paths, text_starts_with(path, *other) && path[strlen(*other)] == '/');
}

// Leaves none if all of the results are meant.
static bool read_paths(struct texts *paths, const struct invocation *invocation, struct error *error) {
    autotexts named = {0};
    for (size_t i = 1; i < invocation->operands.count; i++) {
        const char *given = invocation->operands.items[i];
        while (*given == '/' || text_starts_with(given, "./"))
            given++;
        autofree char *path = path_trim_slashes(text_copy(given));
        if (!*path || text_equal(path, "."))
            return true;
        if (!path_is_clean(path))
            return error_set(error,
                             "\"%s\" is no path within the results; to choose where they go, give --dir",
                             invocation->operands.items[i]);
        texts_append(&named, path);
    }
    FOR_EACH (path, named)
        if (!texts_contain(paths, *path) && !lies_in_another(&named, *path))
            texts_append(paths, *path);
    return true;
}

static bool read_from_pod(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                          const struct results_query *query, struct error *error) {
    automembers members = {0};
    if (!members_choose(&members, job, invocation, error))
        return false;
    autojson *pod = members.items[0].pod ? cluster_get(cluster, &pods, members.items[0].pod, error) : NULL;
    if (members.items[0].pod && !pod && error->code != 404)
        return false;
    if (!pod_runs_container(pod, CONTAINER_HELPER))
        return error_set(error, "%s of %s does not run; %s", members.items[0].folder, job->meta.name,
                         job->results_source
                             ? "leave out --learner and --role to read the store"
                             : "the job has stored nothing, so its files last as long as its pods");
    return results_read_pod(cluster, job, members.items[0].pod, query, error);
}

static bool check_all_found(const struct download *download, const struct job *job, size_t parts,
                            struct error *error) {
    FOR_EACH (path, download->absent) {
        size_t misses = 0;
        FOR_EACH (other, download->absent)
            misses += text_equal(*path, *other);
        if (misses >= parts)
            return error_set(error, "the results of %s have no %s", job->meta.name, *path);
    }
    if (download->skipped > 0)
        return error_set(error, "%" PRId64 " of the results could not be read", download->skipped);
    return download->files > 0 ||
           error_set(error, "%s holds no files", text_or(job->results_location, "$RESULT_DIR"));
}

static void print_summary(const struct download *download, const struct job *job, const char *format) {
    autofree char *size = text_from_bytes_count(download->bytes);
    autofree char *unchanged = text_format(" (%" PRId64 " already there)", download->unchanged);
    if (format) {
        autojson *summary = JSON_OBJECT(
            {"job", json_text(job->meta.name)}, {"from", json_text(job->results_location)},
            {"folder", json_text(download->name)}, {"files", json_integer(download->files)},
            {"bytes", json_integer(download->bytes)}, {"unchanged", json_integer(download->unchanged)},
            {"skipped", json_integer(download->skipped)});
        document_print(stdout, summary, format);
    } else if (download->files > 0) {
        notice("Downloaded %" PRId64 " file%s%s, %s.", download->files, download->files == 1 ? "" : "s",
               download->unchanged ? unchanged : "", size);
        if (!download->tar)
            puts(download->name);
    }
}

static bool run(struct invocation *invocation, struct error *error) {
    bool is_tar = flag_is_set(invocation, "tar");
    autotexts paths = {0};
    if (!flags_exclude(invocation, "tar", "dir", error) ||
        !flags_exclude(invocation, "tar", "output", error) || !read_paths(&paths, invocation, error))
        return false;
    if (is_tar && isatty(STDOUT_FILENO))
        return error_set(error, "a tar stream is not for a terminal; send it to a file or a pipe");
    autocluster *cluster = cluster_open(invocation, error);
    autojob job = {0};
    if (!cluster || !job_fetch_or_recall(&job, cluster, invocation->operands.items[0], false, error))
        return false;
    if (!job_is_finished(&job))
        notice("%s is %s, so these are its results so far.", job.meta.name, text_or(job.status.phase, "new"));
    bool is_in_pod =
        !job.results_source || flag_is_set(invocation, "learner") || flag_is_set(invocation, "role");
    size_t parts = is_in_pod ? 1 : job.status.controller.nodes.count; // a hostPath has a part on each node
    autofree char *result_dir = path_join(RESULTS_MOUNT, job.training_id);
    CLEANUP(download_clear)
    struct download download = {
        .name = text_or(flag_text(invocation, "dir"), job.training_id),
        .tar_descriptor = is_tar ? STDOUT_FILENO : -1,
        .bar.is_shown = isatty(STDERR_FILENO) && !flag_is_set(invocation, "quiet"),
        .seen = parts > 1 ? JSON_OBJECT({NULL, NULL}) : NULL,
        .root = -1,
        .result_dir = result_dir,
    };
    struct export_sink sink = download_sink(&download);
    struct results_query query = {paths, NULL, &sink, is_tar ? NULL : download_bucket, .folders = true};
    if (!(is_in_pod ? read_from_pod : results_read)(cluster, invocation, &job, &query, error) ||
        !download_finish(&download, error))
        return false;
    progress_bar_erase(&download.bar);
    print_summary(&download, &job, flag_text(invocation, "output"));
    return check_all_found(&download, &job, parts, error);
}

const struct command download_command = {
    .name = "download",
    .summary = "Fetch a job's results",
    .usage = "JOB [PATH...] [FLAG...]",
    .description =
        "Fetches a job's results, or the files and folders of them that are named, and prints the folder\n"
        "that they went to. With --learner or --role, or for a job with no store, they come from a\n"
        "running pod's $RESULT_DIR.",
    .examples = "  kubectl ffdl download mnist\n"
                "  kubectl ffdl download mnist model.pt checkpoints/ --dir out\n"
                "  kubectl ffdl download mnist --tar | gzip >mnist.tar.gz\n",
    .operands = OPERANDS_JOB_AND_MORE,
    .flags = {flags, member_flags, store_flags},
    .run = run,
};
