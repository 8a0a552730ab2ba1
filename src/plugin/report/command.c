#include "tally.h"

#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/output.h>
#include <ffdl/plugin/report.h>

#include <inttypes.h>
#include <string.h>

#define HOUR 3600.0
#define LOSSES_SHOWN 5
#define SINCE_LIMIT 100000 // of any unit

static const struct flag flags[] = {
    {"by", 0, FLAG_CHOICE, "job|namespace|queue", "What a row stands for (default job)"},
    {"all-namespaces", 'A', FLAG_SWITCH, NULL, "The jobs of every namespace"},
    {"selector", 'l', FLAG_TEXT, "LABELS", "Only jobs with these labels, as for kubectl"},
    {"since", 0, FLAG_TEXT, "TIME", "Leave out jobs that ended longer ago than this, such as 12h or 7d"},
    {"losses", 0, FLAG_NUMBER, "N", "How many of the largest losses to list (default 5)", 0, INT32_MAX},
    {"output", 'o', FLAG_CHOICE, "table|csv|json|yaml", "Tables (default), the first as CSV, or a document"},
    {0},
};

static const char *const groupings[] = {[BY_JOB] = "job", [BY_NAMESPACE] = "namespace", [BY_QUEUE] = "queue"};

struct report_view {
    struct tally tally;
    enum grouping grouping;
    bool shows_namespaces;
    size_t losses;
};

static double time_held(const struct spending *spent) {
    return spending_sum(spent->seconds) - spent->seconds[USE_SPARE];
}

// ---- Documents

static json_object *decimal(double number, int places) {
    autofree char *text = text_format("%.*f", places, number);
    return json_object_new_double_s(number, text);
}

static json_object *hours(double seconds) {
    return decimal(seconds / HOUR, 3);
}

static json_object *loss_record(const struct loss *loss) {
    return !loss
               ? NULL
               : JSON_OBJECT({"namespace", json_text(loss->job->meta.namespace)},
                             {"job", json_text(loss->job->meta.name)},
                             {"kind", json_text(use_name(loss->use))}, {"gpuHours", hours(loss->gpu_seconds)},
                             {"hours", hours(loss->seconds)}, {"cause", json_text(loss->cause)});
}

static json_object *row_record(const struct tally_row *row, enum grouping grouping) {
    const struct spending *spent = &row->spending;
    const struct job *job = row->job;
    json_object *by_use = json_object_new_object();
    for (int use = USE_STARTING; use < KIND_OF_USE_COUNT; use++)
        json_set_member(by_use, use_name(use), hours(spent->gpu_seconds[use]));
    double goodput = spending_goodput(spent);
    bool is_job = job && grouping == BY_JOB;
    return JSON_OBJECT({"namespace", job && grouping != BY_QUEUE ? json_text(job->meta.namespace) : NULL},
                       {"job", is_job ? json_text(job->meta.name) : NULL},
                       {"queue", grouping != BY_NAMESPACE ? json_text(row->queue) : NULL},
                       {"phase", is_job ? json_text(job->status.phase) : NULL},
                       {"jobs", is_job ? NULL : json_integer(row->jobs)},
                       {"gpuHours", hours(spending_sum(spent->gpu_seconds))},
                       {"goodputPercent", goodput < 0 ? NULL : decimal(goodput, 1)},
                       {"hours", hours(time_held(spent))}, {"queuedHours", hours(spent->seconds[USE_QUEUED])},
                       {"gpuHoursBy", by_use}, {"largestLoss", loss_record(row->largest_loss)});
}

static void print_document(const struct report_view *view, const char *format) {
    json_object *items = JSON_ARRAY(NULL), *losses = JSON_ARRAY(NULL);
    FOR_EACH (row, view->tally.rows)
        json_append(items, row_record(row, view->grouping));
    for (size_t i = 0; i < view->losses; i++)
        json_append(losses, loss_record(&view->tally.losses.items[i]));
    autojson *document =
        JSON_OBJECT({"by", json_text(groupings[view->grouping])}, {"items", items},
                    {"total", row_record(&view->tally.total, view->grouping)}, {"losses", losses});
    document_print(stdout, document, format);
}

// The columns are paths in a row's record.
static void print_csv(const struct report_view *view) {
    static const char *const keys[][4] = {[BY_JOB] = {"namespace", "job", "queue", "phase"},
                                          [BY_NAMESPACE] = {"namespace", "jobs"},
                                          [BY_QUEUE] = {"queue", "jobs"}};
    static const char *const figures[] = {"gpuHours", "goodputPercent", "hours", "queuedHours"};
    static const char *const of_loss[] = {"job", "kind", "gpuHours", "cause"};
    autotexts columns = {0};
    for (size_t i = 0; i < COUNT_OF(*keys) && keys[view->grouping][i]; i++)
        texts_append(&columns, keys[view->grouping][i]);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        texts_append(&columns, figures[i]);
    for (int use = USE_STARTING; use < KIND_OF_USE_COUNT; use++)
        *LIST_APPEND(columns) = text_join("gpuHoursBy", '.', use_name(use));
    for (size_t i = 0; i < COUNT_OF(of_loss); i++)
        *LIST_APPEND(columns) = text_join("largestLoss", '.', of_loss[i]);
    for (size_t i = 0; i < columns.count; i++)
        printf("%s%c", columns.items[i], i + 1 < columns.count ? ',' : '\n');
    FOR_EACH (row, view->tally.rows) {
        autojson *record = row_record(row, view->grouping);
        for (size_t i = 0; i < columns.count; i++) {
            json_object *value = json_at(record, columns.items[i]);
            autofree char *text = text_for_cell(value ? json_object_get_string(value) : "");
            csv_print_text(stdout, text);
            putchar(i + 1 < columns.count ? ',' : '\n');
        }
    }
}

// ---- Tables

static void add_duration(struct table *table, double seconds) {
    if (seconds < 120)
        table_add(table, "%.0fs", seconds);
    else if (seconds < 2 * HOUR)
        table_add(table, "%.0fm", seconds / 60);
    else
        table_add(table, "%.1fh", seconds / HOUR);
}

static void add_job_name(struct table *table, const struct report_view *view, const struct job *job) {
    table_add(table, "%s%s%s", view->shows_namespaces ? job->meta.namespace : "",
              view->shows_namespaces ? "/" : "", job->meta.name);
}

static void add_row(struct table *table, const struct report_view *view, const struct tally_row *row) {
    const struct spending *spent = &row->spending;
    if (!row->job)
        table_add(table, "TOTAL");
    else if (view->grouping == BY_JOB)
        add_job_name(table, view, row->job);
    else
        table_add(table, "%s",
                  view->grouping == BY_QUEUE ? text_or(row->queue, "<none>") : row->job->meta.namespace);
    if (view->grouping == BY_JOB)
        table_add(table, "%s", row->job ? text_or(row->job->status.phase, "-") : "");
    else
        table_add(table, "%" PRId64, row->jobs);
    double all = spending_sum(spent->gpu_seconds), goodput = spending_goodput(spent);
    table_add(table, "%.2f", all / HOUR);
    table_add(table, "%.2f", GREATER(all - spent->gpu_seconds[USE_TRAINING], 0) / HOUR);
    if (goodput < 0)
        table_add(table, "-");
    else
        table_add(table, "%d%%", (int)(goodput + 1e-9)); // rounded down, as the status has it
    add_duration(table, time_held(spent));
    add_duration(table, spent->seconds[USE_QUEUED]);
}

static struct table start_table(const char *const *heads) {
    struct table table = {0};
    for (; heads[table.columns]; table.columns++)
        table_add(&table, "%s", heads[table.columns]);
    return table;
}

static void print_tables(const struct report_view *view) {
    static const char *const names[] = {[BY_JOB] = "JOB", [BY_NAMESPACE] = "NAMESPACE", [BY_QUEUE] = "QUEUE"};
    struct table table =
        start_table((const char *[]){names[view->grouping], view->grouping == BY_JOB ? "PHASE" : "JOBS",
                                     "GPU HOURS", "LOST", "GOODPUT", "RAN", "WAITED", NULL});
    FOR_EACH (row, view->tally.rows)
        add_row(&table, view, row);
    if (view->tally.rows.count > 1)
        add_row(&table, view, &view->tally.total);
    table_print(stdout, &table);
    if (view->losses == 0)
        return;
    table = start_table((const char *[]){"LARGEST LOSSES", "KIND", "GPU HOURS", "TIME", "CAUSE", NULL});
    for (const struct loss *loss = view->tally.losses.items; loss < view->tally.losses.items + view->losses;
         loss++) {
        add_job_name(&table, view, loss->job);
        table_add(&table, "%s", use_name(loss->use));
        table_add(&table, "%.2f", loss->gpu_seconds / HOUR);
        add_duration(&table, loss->seconds);
        table_add(&table, "%s", loss->cause);
    }
    putchar('\n');
    table_print(stdout, &table);
}

static bool read_since(int64_t *since, const char *text, int64_t now, struct error *error) {
    static const char units[] = "smhdw";
    static const int64_t seconds[] = {1, 60, 3600, 86400, 604800};
    size_t digits = strspn(text, "0123456789");
    autofree char *number = text_copy_bytes(text, digits);
    const char *unit = text[digits] && !text[digits + 1] ? strchr(units, text[digits]) : NULL;
    int64_t count;
    if (!unit || !text_to_integer(number, &count) || count > SINCE_LIMIT)
        return error_set(
            error, "--since must be a whole number up to 100000 with s, m, h, d or w, such as 7d; not \"%s\"",
            text);
    *since = now - SECONDS(count * seconds[unit - units]);
    return true;
}

static bool run(struct invocation *invocation, struct error *error) {
    int64_t since = 0;
    const char *format = text_or(flag_text(invocation, "output"), "table"),
               *age = flag_text(invocation, "since");
    if (age && !read_since(&since, age, time_now(), error))
        return false;
    struct report_view view = {.shows_namespaces = flag_is_set(invocation, "all-namespaces")};
    for (enum grouping each = BY_JOB; each <= BY_QUEUE; each++)
        view.grouping = text_equal(flag_text(invocation, "by"), groupings[each]) ? each : view.grouping;
    autocluster *cluster = cluster_open(invocation, error);
    autojobs jobs = {0};
    if (!cluster || !jobs_list(&jobs, cluster, view.shows_namespaces ? NULL : cluster->namespace,
                               flag_text(invocation, "selector"), error))
        return false;
    tally_jobs(&view.tally, jobs.items, jobs.count, view.grouping, since, time_now());
    view.losses = LESSER((size_t)flag_number(invocation, "losses", LOSSES_SHOWN), view.tally.losses.count);
    if (format_is_document(format))
        print_document(&view, format);
    else if (text_equal(format, "csv"))
        print_csv(&view);
    else if (view.tally.rows.count > 0)
        print_tables(&view);
    else
        notice("No jobs to report%s%s.", view.shows_namespaces ? "" : " in namespace ",
               view.shows_namespaces ? "" : cluster->namespace);
    if (view.tally.uncounted > 0)
        notice("note: %" PRId64 " of the jobs ran before goodput was measured, so their time is missing",
               view.tally.uncounted);
    tally_clear(&view.tally);
    return true;
}

const struct command report_command = {
    .name = "report",
    .summary = "Add up GPU hours and goodput, and list the largest losses",
    .usage = "[FLAG...]",
    .description =
        "Adds up the GPU hours of the jobs that exist, and the share of them that went into steps that were\n"
        "kept. It lists where the most was lost, and why.",
    .examples = "  kubectl ffdl report\n"
                "  kubectl ffdl report --all-namespaces --by queue --since 30d -o csv >month.csv\n",
    .flags = {flags},
    .run = run,
};
