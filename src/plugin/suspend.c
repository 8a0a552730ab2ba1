// `suspend` and `resume`
#include "commands.h"
#include "output.h"

static const struct flag flags[] = {
    {"wait", 0, FLAG_SWITCH, NULL, "Return only once the job's phase has followed"},
    {"timeout", 0, FLAG_NUMBER, "SECONDS", "Wait at most this long in all, then fail; implies --wait", 1,
     INT32_MAX},
    {"output", 'o', FLAG_CHOICE, "json|yaml|name", "Print the jobs in this form"},
    {0},
};

static bool has_followed(const struct job *job) {
    return job_is_finished(job) || (job->status.observed_generation >= job->generation &&
                                    text_equal(job->status.phase, PHASE_SUSPENDED) == job->suspend);
}

static bool await_phase(struct cluster *cluster, struct job *job, int64_t deadline, struct error *error) {
    autofree char *name = text_copy(job->meta.name);
    while (!has_followed(job)) {
        if (time_monotonic() >= deadline)
            return error_set(error,
                             "%s is not yet %s after --timeout, and the request stands; `kubectl get "
                             "trainingjob %s` shows what it waits for",
                             name, job->suspend ? "suspended" : "resumed", name);
        if (!cluster_pause(cluster, 250, error) || !job_fetch(job, cluster, name, error))
            return false;
    }
    return !job->suspend || !job_is_finished(job) ||
           error_set(error, "%s ended as %s before it was suspended", name, job->status.phase);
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
        if (!await_phase(cluster, &job, deadline, error) ||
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
