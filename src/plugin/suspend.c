// `suspend` and `resume`
#include "commands.h"

#include <ffdl/plugin/output.h>

#define POLL_INTERVAL 250

static const struct flag flags[] = {
    {"wait", 0, FLAG_SWITCH, NULL,
     "Return once the phase has followed; for suspend, once all is stored and the pods are gone"},
    {"timeout", 0, FLAG_NUMBER, "SECONDS", "Wait at most this long in all, then fail; implies --wait", 1,
     INT32_MAX},
    {"output", 'o', FLAG_CHOICE, "json|yaml|name", "Print the jobs in this form"},
    {0},
};

// The phase is Suspended from the moment that the commands are told to stop.
static bool has_followed(const struct job *job) {
    bool is_suspended = text_equal(job->status.phase, PHASE_SUSPENDED);
    return job->status.observed_generation >= job->generation &&
           (job->suspend ? is_suspended && !job_is_in_attempt(job) : !is_suspended);
}

static bool may_wait(const struct job *job, const char *state, int64_t deadline, struct error *error) {
    return time_monotonic() < deadline ||
           error_set(error,
                     "%s is not yet %s after --timeout, and the request stands; `kubectl get "
                     "trainingjob %s` shows what it waits for",
                     job->meta.name, state, job->meta.name);
}

static bool await_phase(struct cluster *cluster, struct job *job, int64_t deadline, struct error *error) {
    autofree char *name = text_copy(job->meta.name);
    CLEANUP(warnings_clear) struct job_warnings told = {0};
    FOR_EACH (warning, job->status.warnings)
        warnings_set(&told, warning->reason, text_or(warning->message, ""));
    while (!job_is_finished(job) && !has_followed(job)) {
        if (!may_wait(job, job->suspend ? "suspended" : "resumed", deadline, error) ||
            !cluster_pause(cluster, POLL_INTERVAL, error) || !job_fetch(job, cluster, name, error))
            return false;
        job_tell_warnings(job, &told);
    }
    return !job->suspend || !job_is_finished(job) ||
           error_set(error, "%s ended as %s before it was suspended", name, job->status.phase);
}

static bool await_release(struct cluster *cluster, struct job *job, int64_t deadline, struct error *error) {
    autofree char *name = text_copy(job->meta.name);
    autofree char *labels = text_format(LABEL_JOB_UID "=%s", job->meta.uid);
    autofree char *selector = text_url_encode(labels, "");
    autofree char *query = text_format("labelSelector=%s&limit=1", selector);
    while (job->suspend) { // unless someone resumes it meanwhile
        autojson *list = cluster_list(cluster, &pods, cluster->namespace, query, error);
        if (!list && error->code != 403)
            return false;
        if (!list)
            notice("warning: %s has stored its files, but its pods may still be there: %s", name,
                   error->message);
        if (json_count(json_member(list, "items")) == 0)
            return true;
        if (!may_wait(job, "rid of its pods", deadline, error) ||
            !cluster_pause(cluster, POLL_INTERVAL, error) || !job_fetch(job, cluster, name, error))
            return false;
    }
    return true;
}

static json_object *set_suspend(struct cluster *cluster, const struct invocation *invocation,
                                const char *operand, bool suspend, int64_t deadline, struct error *error) {
    autojob job = {0};
    if (!job_fetch(&job, cluster, operand, error))
        return NULL;
    if (job_is_finished(&job)) {
        error_set(error, "%s has ended as %s, and a finished job never runs again; submit a new one",
                  job.meta.name, job.status.phase);
        return NULL;
    }
    bool was_so = job.suspend == suspend;
    autojson *patch = JSON_OBJECT({"spec", JSON_OBJECT({"suspend", json_flag(suspend)})});
    autojson *object = cluster_write(cluster, "PATCH", &training_jobs, job.meta.name, NULL, patch, error);
    if (!object)
        return NULL;
    job_from_object(&job, object);
    if (flag_is_set(invocation, "wait") || flag_is_set(invocation, "timeout")) {
        json_release(&object);
        if (!await_phase(cluster, &job, deadline, error) || !await_release(cluster, &job, deadline, error) ||
            !(object = cluster_get(cluster, &training_jobs, job.meta.name, error)))
            return NULL;
    }
    const char *outcome =
        suspend ? (was_so ? "already suspended" : "suspended") : (was_so ? "was not suspended" : "resumed");
    outcome_print(object, flag_text(invocation, "output"), outcome);
    return STEAL(object);
}

static bool run(struct invocation *invocation, struct error *error) {
    autocluster *cluster = cluster_open(invocation, error);
    if (!cluster)
        return false;
    // There is no limit by default, since a job stores its checkpoints before it is suspended.
    int64_t deadline = time_monotonic() + SECONDS(flag_number(invocation, "timeout", INT32_MAX));
    autojson *objects = JSON_ARRAY(NULL);
    FOR_EACH (operand, invocation->operands) {
        json_object *object = set_suspend(cluster, invocation, *operand,
                                          invocation->command == &suspend_command, deadline, error);
        if (!object && interrupting_signal())
            return false;
        if (!object) {
            notice("error: %s", error->message);
            invocation->exit_code = 1;
        }
        json_append(objects, object);
    }
    if (format_is_document(flag_text(invocation, "output")) && json_count(objects) > 0)
        documents_print(stdout, objects, flag_text(invocation, "output"));
    return true;
}

const struct command suspend_command = {
    .name = "suspend",
    .summary = "Stop jobs and release their pods",
    .usage = "JOB... [FLAG...]",
    .description =
        "Stops jobs and releases their pods and GPUs. Each command gets SIGTERM and its grace period,\n"
        "and $CHECKPOINT_DIR is kept.",
    .examples = "  kubectl ffdl suspend mnist --wait\n",
    .operands = OPERANDS_JOBS,
    .flags = {flags},
    .run = run,
};

const struct command resume_command = {
    .name = "resume",
    .summary = "Start suspended jobs again",
    .usage = "JOB... [FLAG...]",
    .description = "Starts suspended jobs again, as a new attempt that finds $CHECKPOINT_DIR as it was left.",
    .examples = "  kubectl ffdl resume mnist && kubectl ffdl logs mnist --follow --tail 0\n",
    .operands = OPERANDS_JOBS,
    .flags = {flags},
    .run = run,
};
