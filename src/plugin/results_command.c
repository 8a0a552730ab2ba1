// `results`: what the namespace's results claim holds, and its removal.
#include "commands.h"

#include <ffdl/job/spec/sources.h>
#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>
#include <ffdl/protocol/grant.h>

#include <stdlib.h>
#include <string.h>

static const struct flag flags[] = {
    {"remove", 0, FLAG_SWITCH, NULL, "Remove the results of the jobs that are named, for good"},
    {"output", 'o', FLAG_CHOICE, "table|json|yaml", "A table (default), or a document"},
    {0},
};

static const struct job *job_with_id(const struct jobs *jobs, const char *id) {
    return LIST_FIND(job, *jobs, text_equal(job->training_id, id));
}

// ---- Removal

// A source is pinned as its job is admitted. Until then only a name says which it will be.
static bool reads(const struct job *job, const char *id, const struct job *owner) {
    bool is_pinned = false;
    FOR_EACH (pinned, job->status.controller.sources) {
        autojson *source = json_parse_text(pinned->source);
        if (source_form(source)->kind == SOURCE_CLAIM && path_is_within(source_text(source, "prefix"), id))
            return true;
        is_pinned |= owner && text_equal(pinned->job, owner->meta.name);
    }
    if (LIST_ANY(past, job->past_jobs, text_equal(past->training_id, id)))
        return true;
    return owner && !is_pinned && texts_contain(&job->read_jobs, owner->meta.name);
}

static bool check_unused(const struct jobs *jobs, const char *id, struct error *error) {
    const struct job *owner = job_with_id(jobs, id);
    if (owner && !job_is_finished(owner))
        return error_set(error, "%s is %s, and needs its results; let it finish, or delete it first",
                         owner->meta.name, text_or(owner->status.phase, "new"));
    const struct job *reader = LIST_FIND(job, *jobs, !job_is_finished(job) && reads(job, id, owner));
    return !reader || error_set(error, "%s reads the results of %s; let it finish, or delete it first",
                                reader->meta.name, id);
}

// The pods of a job that has just been deleted store what they have as they go.
static bool check_pods_gone(struct cluster *cluster, const struct jobs *jobs, const struct texts *ids,
                            struct error *error) {
    autojson *list =
        cluster_list(cluster, &pods, cluster->namespace,
                     "labelSelector=" LABEL_JOB_UID "&fieldSelector=status.phase%3DRunning", error);
    JSON_FOR_EACH (pod, json_member(list, "items")) {
        const char *uid =
            text_or(json_text_at(json_member(json_at(pod, "metadata.labels"), LABEL_JOB_UID), ""), "");
        char digest[SHA256_HEX_SIZE];
        sha256_hex(digest, uid, strlen(uid));
        FOR_EACH (id, *ids)
            if (!job_with_id(jobs, *id) && text_starts_with(digest, strrchr(*id, '-') + 1))
                return error_set(error,
                                 "pod %s is still storing the results of %s; try again once it is gone",
                                 text_or(json_text_at(pod, "metadata.name"), ""), *id);
    }
    return list;
}

static bool choose_ids(struct texts *ids, const struct jobs *jobs, const struct texts *operands,
                       struct error *error) {
    FOR_EACH (operand, *operands) {
        const struct job *named = LIST_FIND(job, *jobs, text_equal(job->meta.name, *operand));
        autofree char *name = job_name_in_training_id(*operand);
        if (!named && !name)
            return error_set(
                error, "\"%s\" is no job and no training ID; `kubectl ffdl results` lists the IDs", *operand);
        const char *id = named ? named->training_id : *operand;
        if (!texts_contain(ids, id))
            texts_append(ids, id);
    }
    return true;
}

// ---- Listing

static int compare_times(const void *a, const void *b) {
    int64_t first = json_integer_at(*(json_object *const *)a, "modified");
    int64_t second = json_integer_at(*(json_object *const *)b, "modified");
    return (first > second) - (first < second);
}

// Oldest first.
static json_object *describe(json_object *answer, const struct jobs *jobs, const struct texts *wanted) {
    LIST_OF(json_object *) folders = {0};
    JSON_FOR_EACH (folder, json_member(answer, "jobs"))
        *LIST_APPEND(folders) = folder;
    if (folders.count > 1)
        qsort(folders.items, folders.count, sizeof(json_object *), compare_times);
    json_object *items = JSON_ARRAY(NULL);
    FOR_EACH (folder, folders) {
        const char *id = text_or(json_text_at(*folder, "id"), "");
        if (wanted->count > 0 && !texts_contain(wanted, id))
            continue;
        const struct job *job = job_with_id(jobs, id);
        autofree char *name = job ? text_copy(job->meta.name) : job_name_in_training_id(id);
        int64_t time = json_integer_at(*folder, "modified");
        json_append(items, JSON_OBJECT({"job", json_text(name)}, {"trainingID", json_text(id)},
                                       {"phase", json_text(job ? job->status.phase : NULL)},
                                       {"deleted", json_flag(!job)},
                                       {"time", time ? json_text(time_format(time).text) : NULL},
                                       {"bytes", json_integer(json_integer_at(*folder, "bytes"))}));
    }
    free(folders.items);
    return JSON_OBJECT({"claim", json_text(RESULTS_CLAIM_NAME)},
                       {"bytes", json_integer(json_integer_at(answer, "size"))},
                       {"freeBytes", json_integer(json_integer_at(answer, "free"))}, {"items", items});
}

static void print_table(json_object *items) {
    static const char *const columns[][2] = {
        {"JOB", "job"}, {"TRAINING ID", "trainingID"}, {"PHASE", "phase"}, {"TIME", "time"}};
    struct table table = {COUNT_OF(columns) + 1};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add(&table, "%s", columns[i][0]);
    table_add(&table, "SIZE");
    JSON_FOR_EACH (item, items) {
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            bool is_gone = text_equal(columns[i][1], "phase") && json_flag_at(item, "deleted");
            table_add(&table, "%s", text_or(json_text_at(item, columns[i][1]), is_gone ? "deleted" : "-"));
        }
        autofree char *size = text_from_bytes_count(json_integer_at(item, "bytes"));
        table_add(&table, "%s", size);
    }
    table_print(stdout, &table);
}

static bool run(struct invocation *invocation, struct error *error) {
    bool removes = flag_is_set(invocation, "remove");
    if (removes && invocation->operands.count == 0)
        return error_set(error, "name the jobs or training IDs to remove; `kubectl ffdl results` lists them");
    autocluster *cluster = cluster_open(invocation, error);
    autojobs jobs = {0};
    autotexts ids = {0};
    if (!cluster || !jobs_list(&jobs, cluster, cluster->namespace, NULL, error) ||
        !choose_ids(&ids, &jobs, &invocation->operands, error) ||
        (removes && !(LIST_ALL(id, ids, check_unused(&jobs, *id, error)) &&
                      check_pods_gone(cluster, &jobs, &ids, error))))
        return false;
    autojson *answer =
        results_claim_ask(cluster, removes ? EXPORT_REMOVE_JOBS : EXPORT_LIST_JOBS, ids, error);
    if (!answer)
        return error->code == 404 && error_set(error,
                                               "namespace %s has no claim " RESULTS_CLAIM_NAME
                                               "; it is made once a job with no `results` has files to keep",
                                               cluster->namespace);
    autojson *document = describe(answer, &jobs, removes ? &(struct texts){0} : &ids);
    const char *format = flag_text(invocation, "output");
    if (format_is_document(format))
        document_print(stdout, document, format);
    else if (!removes)
        print_table(json_member(document, "items"));
    for (size_t i = 0; removes && i < ids.count; i++)
        notice("Removed %s.", ids.items[i]);
    autofree char *free_space = text_from_bytes_count(json_integer_at(answer, "free"));
    autofree char *size = text_from_bytes_count(json_integer_at(answer, "size"));
    notice("Claim " RESULTS_CLAIM_NAME " has %s free of %s.", free_space, size);
    return true;
}

const struct command results_command = {
    .name = "results",
    .summary = "List or remove what the namespace's results claim holds",
    .usage = "[JOB|TRAINING_ID...] [FLAG...]",
    .description =
        "Lists the results that are kept on the namespace's claim for jobs that name no store, and its free\n"
        "space. They outlive their jobs: download, logs, metrics and checkpoints take a training ID too.",
    .examples = "  kubectl ffdl results\n"
                "  kubectl ffdl results --remove mnist-3f9a1c07be\n",
    .operands = OPERANDS_ANY,
    .flags = {flags},
    .run = run,
};
