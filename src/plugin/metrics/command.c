#include "series.h"

#include <ffdl/metrics/series/thinned.h>
#include <ffdl/plugin/metrics.h>
#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>

#include <inttypes.h>
#include <json-c/json.h>

static const struct flag flags[] = {
    {"plot", 0, FLAG_SWITCH, NULL, "Draw each metric's curve"},
    {"attempt", 0, FLAG_NUMBER, "N", "Only this attempt, from 1", 1, INT32_MAX},
    {"points", 0, FLAG_NUMBER, "N", "Thin each series to at most N points, keeping its peaks", 4, INT32_MAX},
    {"output", 'o', FLAG_CHOICE, "table|csv|json|yaml", "A summary as a table (default), or every point"},
    {0},
};

struct series_reader {
    struct lines lines;
    struct texts paths; // read so far: a hostPath that nodes share shows each file again
    bool is_repeat;
};

static bool on_begin(void *context, const struct export_file *file, struct error *error) {
    (void)error;
    struct series_reader *reader = context;
    lines_reset(&reader->lines); // a last line with no end is half written
    reader->is_repeat = texts_contain(&reader->paths, file->path);
    texts_append(&reader->paths, file->path);
    return true;
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    struct series_reader *reader = context;
    if (!reader->is_repeat)
        lines_feed(&reader->lines, data, length);
    return check_not_interrupted(error);
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    (void)context, (void)error;
    notice("warning: cannot read %s: %s", path, cause);
    return true;
}

// A running pod's copy is newer than that in a bucket, and costs no reader pod.
static bool read_series(struct series_set *set, struct cluster *cluster, const struct invocation *invocation,
                        const struct job *job, const struct member *member, bool from_pod,
                        struct error *error) {
    struct series_reader reader = {{series_take_line, set}};
    struct export_sink sink = {
        .on_begin = on_begin, .on_data = on_data, .on_skip = on_skip, .context = &reader};
    struct results_query query = {{(char *[]){member->folder}, 1}, METRICS_SERIES_PREFIX, &sink};
    series_set_clear(set);
    bool is_read = from_pod ? results_read_pod(cluster, job, member->pod, &query, error)
                            : results_read(cluster, invocation, job, &query, error);
    lines_reset(&reader.lines);
    texts_free(&reader.paths);
    return is_read;
}

static bool read_history(struct series_set *set, struct cluster *cluster, const struct invocation *invocation,
                         const struct job *job, const struct member *member, struct error *error) {
    if (job->status.attempt == 0)
        return true;
    autojson *pod = member->pod ? cluster_get(cluster, &pods, member->pod, error) : NULL;
    bool pod_runs = pod_runs_container(pod, CONTAINER_HELPER) &&
                    !(job->results_source && json_at(pod, "metadata.deletionTimestamp"));
    if (pod_runs && read_series(set, cluster, invocation, job, member, true, error) &&
        (set->lines > 0 || !job->results_source || text_equal(job->status.phase, PHASE_RUNNING)))
        return true;
    if (job->results_source && check_not_interrupted(error))
        return read_series(set, cluster, invocation, job, member, false, error);
    return pod_runs ? false : error_set(error, "the job stored no files, so the series went with its pods");
}

static void read_thinned(struct series_set *set, const struct job *job) {
    FOR_EACH (metric, job->status.series) {
        const char *text = metric->value;
        for (struct thinned_point kept; thinned_next(&text, &kept); set->lines++) {
            autojson *value = metrics_number(kept.value);
            struct point point = {SECONDS(kept.time), kept.step,
                                  .attempt = (int32_t)LESSER(kept.attempt, INT32_MAX)};
            if (!set->attempt || set->attempt == kept.attempt)
                series_add(set, metric->name, point, value);
        }
    }
}

// Of the metrics that have no thinned series.
static void read_latest(struct series_set *set, const struct job *job) {
    autojson *latest = json_parse_text(job->status.metrics);
    struct point point = {.step = job->status.step ?: -1, .attempt = (int32_t)job->status.attempt};
    if (!json_object_is_type(latest, json_type_object) || (set->attempt && set->attempt != point.attempt))
        return;
    json_object_object_foreach (latest, name, text) {
        autojson *number = json_parse_text(json_text_at(text, ""));
        if (!LIST_ANY(metric, job->status.series, text_equal(metric->name, name)))
            series_add(set, name, point, number ?: text);
    }
}

static bool print(struct series_set *set, const struct invocation *invocation, json_object *heading,
                  struct error *error) {
    const char *format = text_or(flag_text(invocation, "output"), "table");
    FOR_EACH (warning, set->warnings)
        notice("warning: %s", *warning);
    if (set->unreadable_lines > 0)
        notice("warning: %" PRId64 " lines of the series could not be read", set->unreadable_lines);
    if (set->is_thinned)
        notice("warning: over 4,000,000 points were thinned; name fewer metrics, or give --attempt");
    if (set->series.count == 0 && set->wanted.count > 0)
        return error_set(error, "no metric is named \"%s\"; with no name, all are listed",
                         set->wanted.items[0]);
    series_finish(set);
    FOR_EACH (series, set->series)
        series_thin(series, (size_t)flag_number(invocation, "points", INT32_MAX));
    if (format_is_document(format))
        (text_equal(format, "json") ? series_print_json : series_print_yaml)(set, heading);
    else if (text_equal(format, "csv"))
        series_print_csv(set);
    else if (set->series.count == 0)
        notice("No metrics. Have the command append JSON lines to $FFDL_METRICS_FILE, or write TensorBoard "
               "or CSV logs below its working folder.");
    else
        (flag_is_set(invocation, "plot") ? series_print_plots : series_print_table)(set);
    return true;
}

// With no flag, it is the learner that speaks for the job.
static bool choose_member(struct members *empty_members, const struct member **chosen, const struct job *job,
                          const struct invocation *invocation, struct error *error) {
    if (flag_is_set(invocation, "learner") || flag_is_set(invocation, "role")) {
        if (!members_choose(empty_members, job, invocation, error))
            return false;
    } else {
        members_list(empty_members, job);
    }
    *chosen = LIST_FIND(member, *empty_members, text_equal(member->folder, job->status.metrics_from))
                  ?: empty_members->items;
    return true;
}

static bool run(struct invocation *invocation, struct error *error) {
    if (!flags_exclude(invocation, "plot", "output", error))
        return false;
    autocluster *cluster = cluster_open(invocation, error);
    autojob job = {0};
    automembers members = {0};
    const struct member *member;
    if (!cluster || !job_fetch_or_recall(&job, cluster, invocation->operands.items[0], true, error) ||
        !choose_member(&members, &member, &job, invocation, error) ||
        !job_check_attempt(&job, flag_number(invocation, "attempt", 0), error))
        return false;
    CLEANUP(series_set_clear)
    struct series_set set = {.wanted = {invocation->operands.items + 1, invocation->operands.count - 1},
                             .attempt = flag_number(invocation, "attempt", 0)};
    bool is_complete = read_history(&set, cluster, invocation, &job, member, error);
    if (!is_complete) {
        bool is_default = text_equal(member->folder, text_or(job.status.metrics_from, ROLE_LEARNER "-1"));
        if (interrupting_signal() || !is_default || (job.results_source && !job.status.metrics))
            return false;
        notice("Only %s, from the job's status: %s",
               job.status.series.count ? "a thinned series" : "the latest values", error->message);
        series_set_clear(&set);
        read_thinned(&set, &job);
        read_latest(&set, &job);
    }
    autojson *heading =
        JSON_OBJECT({"job", json_text(job.meta.name)}, {"role", json_text(member->role)},
                    {"index", json_integer(member->index)}, {"complete", json_flag(is_complete)});
    return print(&set, invocation, heading, error);
}

const struct command metrics_command = {
    .name = "metrics",
    .summary = "Print or draw a job's training metrics",
    .usage = "JOB [METRIC...] [FLAG...]",
    .description =
        "Prints a learner's metrics over all attempts. A METRIC is a name, or a pattern such as 'val*'.\n"
        "With no --learner, they are those of the first learner that reports any.",
    .examples = "  kubectl ffdl metrics mnist\n"
                "  kubectl ffdl metrics mnist loss --plot\n"
                "  kubectl ffdl metrics mnist -o csv >metrics.csv\n",
    .operands = OPERANDS_JOB_AND_MORE,
    .flags = {flags, member_flags, store_flags},
    .run = run,
};
