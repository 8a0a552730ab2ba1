// Creates what has been put together, and tells the user.
#include "submission.h"

#include <ffdl/plugin/logs.h>
#include <ffdl/plugin/output.h>

#define STRICT "fieldValidation=Strict"
#define DRY_RUN STRICT "&dryRun=All"

const struct flag sending_flags[] = {
    {"follow", 0, FLAG_SWITCH, NULL, "Show any wait, then learner 1's output, and exit with the verdict"},
    {"all", 0, FLAG_SWITCH, NULL, "With --follow: every pod's output"},
    {"dry-run", 0, FLAG_OPTIONAL_CHOICE, "client|server|none",
     "Create nothing; with server, have it checked"},
    {"output", 'o', FLAG_CHOICE, "json|yaml|name", "Print the job in this form; in a client dry run, all"},
    {0},
};

static const struct kube_resource *resource_of(json_object *object) {
    static const struct kube_resource accounts = {"v1", "serviceaccounts", "ServiceAccount"};
    const struct kube_resource *const known[] = {&training_jobs, &training_sweeps, &secrets,
                                                 &config_maps,   &claims,          &accounts};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(json_text_at(object, "kind"), known[i]->kind))
            return known[i];
    return NULL;
}

static bool check_objects(json_object *documents, struct error *error) {
    JSON_FOR_EACH (object, documents) {
        if (!resource_of(object))
            return error_set(
                error,
                "submit takes jobs, sweeps, Secrets, ConfigMaps, claims and service accounts; create "
                "the %s with `kubectl apply`",
                json_text_at(object, "kind"));
        if (text_is_empty(json_text_at(object, "metadata.name")))
            return error_set(error, "the %s needs a metadata.name, as text", json_text_at(object, "kind"));
    }
    return true;
}

static json_object *create_job(struct cluster *cluster, json_object *job, const char *query,
                               struct error *error) {
    json_object *created = cluster_write(cluster, "POST", resource_of(job), NULL, query, job, error);
    if (!created && error->code == 409)
        error_set(
            error, "%s, and a job runs only once; give another --name, or run `kubectl delete -n %s %s %s`",
            error->message, cluster->namespace, resource_of(job)->plural, json_text_at(job, "metadata.name"));
    else if (!created)
        job_explain_failure(cluster, NULL, error);
    return created;
}

static json_object *apply(struct cluster *cluster, json_object *object, const char *query,
                          struct error *error) {
    autofree char *object_path =
        kube_path(resource_of(object), cluster->namespace, json_text_at(object, "metadata.name"));
    autofree char *path = text_format("%s?fieldManager=kubectl-ffdl&force=true&%s", object_path, query);
    return cluster_call(
        cluster,
        &(struct kube_request){
            .method = "PATCH", .path = path, .body = object, .content_type = "application/apply-patch+yaml"},
        error);
}

// One that an earlier job of this name left is about to be collected with it, so it is made anew. One that
// belongs to no job is the user's, and stays so.
static bool create_attachment(struct cluster *cluster, json_object *object, json_object *attached,
                              const char *query, struct error *error) {
    const struct kube_resource *resource = resource_of(object);
    const char *name = json_text_at(object, "metadata.name");
    json_object *created = cluster_write(cluster, "POST", resource, NULL, query, object, error);
    if (!created && error->code == 409) {
        autojson *old = cluster_get(cluster, resource, name, error);
        bool is_left_over =
            text_equal(json_text_at(json_item(json_at(old, "metadata.ownerReferences"), 0), "apiVersion"),
                       JOB_API_VERSION);
        if (!old && error->code != 404)
            return false;
        if (old && (!is_left_over || text_equal(query, DRY_RUN))) {
            autojson *applied = apply(cluster, object, query, error);
            return applied != NULL;
        }
        autojson *deleted = cluster_write(cluster, "DELETE", resource, name, NULL, NULL, error);
        if (!deleted && error->code != 404)
            return false;
        created = cluster_write(cluster, "POST", resource, NULL, query, object, error);
    }
    json_append(attached, created);
    return created != NULL;
}

// The job becomes their owner, so that they go with it. With no job, they go at once.
static void adopt_or_delete(struct cluster *cluster, json_object *attached, json_object *job) {
    autojson *owners = owner_references(json_text_at(job, "kind"), json_text_at(job, "metadata.name"),
                                        json_text_at(job, "metadata.uid"));
    autojson *patch = job ? JSON_OBJECT({"metadata", JSON_OBJECT({"ownerReferences", STEAL(owners)})}) : NULL;
    JSON_FOR_EACH (object, attached) {
        struct error error;
        const char *name = json_text_at(object, "metadata.name");
        autojson *reply =
            cluster_write(cluster, job ? "PATCH" : "DELETE", resource_of(object), name, NULL, patch, &error);
        if (!reply)
            notice("warning: %s %s will stay until you delete it: %s", resource_of(object)->kind, name,
                   error.message);
    }
}

static bool send_all(struct cluster *cluster, const struct submission *submission, const char *query,
                     json_object *attached, json_object *created, struct error *error) {
    JSON_FOR_EACH (object, submission->others) {
        autojson *applied = check_not_interrupted(error) ? apply(cluster, object, query, error) : NULL;
        if (!applied)
            return false;
    }
    JSON_FOR_EACH (object, submission->attachments)
        if (!create_attachment(cluster, object, attached, query, error))
            return false;
    JSON_FOR_EACH (job, submission->jobs) {
        json_object *reply = check_not_interrupted(error) ? create_job(cluster, job, query, error) : NULL;
        if (!reply)
            return false;
        json_append(created, reply);
    }
    return true;
}

// The jobs are tried first, so that a mistake in one changes nothing.
static bool submit(struct cluster *cluster, const struct submission *submission, bool is_dry,
                   json_object *created, struct error *error) {
    autojson *documents = submission_documents(submission);
    for (size_t i = 0; json_count(documents) > 1 && i < json_count(submission->jobs); i++) {
        autojson *tried = create_job(cluster, json_item(submission->jobs, i), DRY_RUN, error);
        if (!tried)
            return false;
    }
    autojson *attached = JSON_ARRAY(NULL);
    bool is_sent = send_all(cluster, submission, is_dry ? DRY_RUN : STRICT, attached, created, error);
    if (!is_dry)
        adopt_or_delete(cluster, attached, json_item(created, 0));
    return is_sent;
}

static void print_outcomes(const struct submission *submission, json_object *jobs, const char *format,
                           const char *note) {
    autofree char *applied = text_format("applied%s", note), *created = text_format("created%s", note);
    if (!format && json_count(jobs) > 0) {
        JSON_FOR_EACH (object, submission->others)
            outcome_print(object, NULL, applied);
        JSON_FOR_EACH (object, submission->attachments)
            outcome_print(object, NULL, created);
    }
    JSON_FOR_EACH (job, jobs)
        outcome_print(job, format, created);
    if (format_is_document(format) && json_count(jobs) > 0)
        documents_print(stdout, jobs, format);
}

static bool follow(struct cluster *cluster, struct invocation *invocation, json_object *created,
                   struct error *error) {
    autojob job = {0};
    job_from_object(&job, created);
    notice("trainingjob.ffdl.dev/%s created", job.meta.name);
    if (!logs_follow(cluster, invocation, &job, error)) {
        if (interrupting_signal() && !job_is_finished(&job))
            notice("\nThe job goes on. Follow it with `kubectl ffdl logs -n %s %s --follow`.",
                   cluster->namespace, job.meta.name);
        if (interrupting_signal() || !job_is_finished(&job))
            return false;
        notice("warning: the end of the output may be missing: %s", error->message);
    }
    int64_t code = job.status.failure.exit_code;
    if (text_equal(job.status.phase, PHASE_FAILED))
        invocation->exit_code = code > 0 && code < 256 ? (int)code : 1;
    return true;
}

const char *dry_run_of(const struct invocation *invocation) {
    const char *given = flag_text(invocation, "dry-run");
    return text_equal(given, "none") ? NULL : given;
}

bool sending_flags_check(const struct invocation *invocation, struct error *error) {
    if (flag_is_set(invocation, "all") && !flag_is_set(invocation, "follow"))
        return error_set(error, "--all goes with --follow");
    return (!dry_run_of(invocation) || flags_exclude(invocation, "follow", "dry-run", error)) &&
           flags_exclude(invocation, "follow", "output", error);
}

static bool check_uploads(const struct submission *submission, struct error *error) {
    JSON_FOR_EACH (job, submission->jobs)
        if (json_at(job, "spec.template.spec.code.upload") ||
            (json_at(job, "spec.code.upload") && !submission->code.name))
            return error_set(
                error,
                "code.upload stands for code that was sent to one job's store; give the code again with "
                "--code, or copy that job with `kubectl ffdl rerun`");
    return true;
}

bool submission_send(struct cluster *cluster, const struct submission *submission,
                     struct invocation *invocation, struct error *error) {
    const char *format = flag_text(invocation, "output"), *dry_run = dry_run_of(invocation);
    bool follows = flag_is_set(invocation, "follow");
    autojson *documents = submission_documents(submission);
    if (!check_objects(documents, error) || (!dry_run && !check_uploads(submission, error)))
        return false;
    if (follows &&
        (json_count(submission->jobs) > 1 || resource_of(json_item(submission->jobs, 0)) != &training_jobs))
        return error_set(error, "--follow takes one TrainingJob");
    if (dry_run && !text_equal(dry_run, "server")) {
        if (submission->code.name && format_is_document(format))
            notice("note: code over 1 MiB is not in this; submit it with --code again");
        print_outcomes(submission, format_is_document(format) ? documents : submission->jobs, format,
                       " (dry run)");
        return true;
    }
    autocluster *opened = cluster ? NULL : cluster_open(invocation, error);
    if (!(cluster = cluster ?: opened))
        return false;
    cluster->namespace = text_or(submission->namespace, cluster->namespace);
    autojson *created = JSON_ARRAY(NULL);
    bool is_submitted = submit(cluster, submission, dry_run, created, error);
    if (is_submitted && !dry_run && submission->code.name &&
        !code_upload(cluster, invocation, json_item(created, 0), &submission->code, error))
        return false;
    if (is_submitted && follows)
        return follow(cluster, invocation, json_item(created, 0), error);
    print_outcomes(submission, created, format, dry_run ? " (server dry run)" : "");
    return is_submitted;
}
