// `checkpoints`: the generations that a job's store keeps, from the record that commits them.
#include "commands.h"

#include <ffdl/checkpoint.h>
#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>

#include <inttypes.h>

static const struct flag flags[] = {
    {"output", 'o', FLAG_CHOICE, "table|json|yaml", "A table (default), or a document"},
    {0},
};

static const char *confirmation_of(const struct generation *generation) {
    return text_or(generation->confirmed_by, generation->is_cut_short ? "cut short" : "unconfirmed");
}

static const char *place_in_divergence(const struct commit *commit, const struct generation *generation) {
    return generation->number < commit->sound    ? "before"
           : generation->number == commit->sound ? "last before"
                                                 : "suspect";
}

static void print_table(const struct commit *commit) {
    static const char *const titles[] = {"GENERATION", "ATTEMPT",   "TIME",    "STEP",      "FILES",
                                         "SIZE",       "CONFIRMED", "RESUMES", "DIVERGENCE"};
    size_t columns = COUNT_OF(titles) - !commit->has_diverged;
    struct table table = {columns};
    for (size_t i = 0; i < columns; i++)
        table_add(&table, "%s", titles[i]);
    FOR_EACH (generation, commit->generations) {
        autofree char *size = text_from_bytes_count(generation->bytes);
        autofree char *step = generation->step ? text_format("%" PRId64, generation->step) : NULL;
        table_add(&table, "%" PRId64, generation->number);
        table_add(&table, "%" PRId64, generation->attempt);
        table_add(&table, "%s", generation->time ? time_format(generation->time).text : "-");
        table_add(&table, "%s", text_or(step, "-"));
        table_add(&table, "%" PRId64, generation->files);
        table_add(&table, "%s", size);
        table_add(&table, "%s", confirmation_of(generation));
        table_add(&table, "%s", generation->number == commit->head ? "yes" : "-");
        if (commit->has_diverged)
            table_add(&table, "%s", place_in_divergence(commit, generation));
    }
    table_print(stdout, &table);
}

static json_object *describe(const struct generation *generation) {
    return JSON_OBJECT({"generation", json_integer(generation->number)},
                       {"attempt", json_integer(generation->attempt)},
                       {"time", generation->time ? json_text(time_format(generation->time).text) : NULL},
                       {"step", generation->step ? json_integer(generation->step) : NULL},
                       {"files", json_integer(generation->files)}, {"bytes", json_integer(generation->bytes)},
                       {"confirmedBy", json_text(generation->confirmed_by)},
                       {"cutShort", json_flag(generation->is_cut_short)});
}

static void print_document(const struct commit *commit, const struct job *job, const char *format) {
    json_object *generations = JSON_ARRAY(NULL);
    FOR_EACH (generation, commit->generations)
        json_append(generations, describe(generation));
    autojson *document =
        JSON_OBJECT({"job", json_text(job->meta.name)},
                    {"resumesFrom", commit->version ? json_integer(commit->head) : NULL},
                    {"lastBeforeDivergence", commit->has_diverged ? json_integer(commit->sound) : NULL},
                    {"generations", generations});
    document_print(stdout, document, format);
}

static void explain_absence(const struct job *job) {
    if (job->status.attempt == 0)
        notice("%s has not run yet, so it has no checkpoints.", job->meta.name);
    else
        notice("%s has no generations in %s. Either it has committed none yet, or an earlier release ran it; "
               "then `kubectl ffdl download %s " CHECKPOINTS_FOLDER "` fetches what it saved.",
               job->meta.name, job->results_location, job->meta.name);
}

static bool run(struct invocation *invocation, struct error *error) {
    autocluster *cluster = cluster_open(invocation, error);
    autojob job = {0};
    if (!cluster || !job_fetch_or_recall(&job, cluster, invocation->operands.items[0], false, error))
        return false;
    if (!job.results_source)
        return error_set(error, "%s has stored nothing, so it has no checkpoints to list", job.meta.name);
    autocommit commit = {0};
    if (job.status.attempt > 0 && !results_read_commit(&commit, cluster, invocation, &job, error))
        return false;
    // The store learns of a rejection only as the next attempt is prepared.
    const struct restoration *hints = &job.status.controller.restore;
    if (commit.version && !job_is_finished(&job) && !job_is_in_attempt(&job))
        commit_choose(&commit, hints->rejected, hints->reinstated);
    const char *format = flag_text(invocation, "output");
    if (!commit.version)
        explain_absence(&job);
    if (format_is_document(format))
        print_document(&commit, &job, format);
    else if (commit.version)
        print_table(&commit);
    return true;
}

const struct command checkpoints_command = {
    .name = "checkpoints",
    .summary = "List the checkpoints that a job's store keeps",
    .usage = "JOB [FLAG...]",
    .description =
        "Lists the generations of checkpoints in a job's results, and marks the one that it would resume\n"
        "from, and the last from before a divergence. A new job starts from any of them with\n"
        "checkpoint.from.job.generation.",
    .examples = "  kubectl ffdl checkpoints mnist\n",
    .operands = OPERANDS_JOB,
    .flags = {flags, store_flags},
    .run = run,
};
