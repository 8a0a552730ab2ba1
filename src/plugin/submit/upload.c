// Sends large code after its job. Only the operator knows the chart's store and the helper's image, and only
// the job has a training ID, so the job comes first and waits.
#include "submission.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>

#define POLL_INTERVAL 200
#define QUIET_WAIT SECONDS(8)     // after which it is explained
#define LONGEST_WAIT SECONDS(600) // a namespace's claim may have to be made first

static bool await_store(struct job *job, struct cluster *cluster, struct error *error) {
    autofree char *name = text_copy(job->meta.name), *uid = text_copy(job->meta.uid), *told = NULL;
    for (int64_t start = time_monotonic(); !text_equal(job->status.reason, REASON_WAITING_FOR_CODE);) {
        const char *cause =
            text_or(job->status.message, "the operator has not seen the job; check that it runs");
        int64_t waited = time_monotonic() - start;
        if (job_is_finished(job))
            return error_set(error, "%s", cause);
        if (waited > LONGEST_WAIT)
            return error_set(error, "its store was not ready in 10 minutes: %s", cause);
        if (waited > QUIET_WAIT && !text_equal(cause, told)) {
            notice("Waiting to upload the code: %s", cause);
            text_replace(&told, cause);
        }
        if (!cluster_pause(cluster, told ? SECONDS(1) : POLL_INTERVAL, error) ||
            !job_fetch(job, cluster, name, error))
            return false;
        if (!text_equal(job->meta.uid, uid))
            return error_set(error, "another job has taken its name");
    }
    return true;
}

bool code_upload(struct cluster *cluster, const struct invocation *invocation, json_object *created,
                 const struct packed_code *code, struct error *error) {
    const char *name = json_text_at(created, "metadata.name"), *uid = json_text_at(created, "metadata.uid");
    autojob job = {0};
    job_from_object(&job, created);
    autojson *label = JSON_OBJECT(
        {"metadata", JSON_OBJECT({"labels", JSON_OBJECT({LABEL_CODE_UPLOADED, json_text(uid)})})});
    autojson *labelled =
        await_store(&job, cluster, error) && uploaded_code_put(cluster, invocation, &job, code, error)
            ? cluster_write(cluster, "PATCH", &training_jobs, name, NULL, label, error)
            : NULL;
    if (labelled)
        return true;
    struct error refusal;
    autojson *only_ours = JSON_OBJECT({"preconditions", JSON_OBJECT({"uid", json_text(uid)})});
    autojson *deleted = cluster_write(cluster, "DELETE", &training_jobs, name, NULL, only_ours, &refusal);
    if (!deleted && refusal.code != 404 && refusal.code != 409)
        notice("warning: TrainingJob %s will wait until you delete it: %s", name, refusal.message);
    return error_wrap(error, "the code of %s could not be uploaded%s", name,
                      deleted ? ", so the job is deleted" : "");
}
