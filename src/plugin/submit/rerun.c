// `rerun`: a new job from an old one, which shares nothing that goes with that one.
#include "submission.h"
#include "successor.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>
#include <ffdl/plugin/submit.h>

#include <inttypes.h>
#include <string.h>

#define NAME_TRIES 1000

static const struct flag flags[] = {
    {"fresh", 0, FLAG_SWITCH, NULL, "Start from the beginning, and not from the job's checkpoint"},
    {"generation", 0, FLAG_NUMBER, "N", "An earlier checkpoint, as `checkpoints` lists them", 1,
     (int64_t)1 << 50},
    {0},
};

static char *free_name(struct cluster *cluster, json_object *object, struct error *error) {
    for (int tries = 0; tries < NAME_TRIES; tries++) {
        autofree char *name = successor_name(object, tries);
        autojson *taken = cluster_get(cluster, &training_jobs, name, error);
        if (!taken)
            return error->code == 404 ? STEAL(name) : NULL;
    }
    error_set(error, "the next 1,000 names are taken; give --name");
    return NULL;
}

struct copying {
    struct cluster *cluster;
    struct submission *submission;
    const char *old_job;
    const char *job;     // the new one's name
    json_object *copies; // "<kind>/<name>" to the name that the new job uses
};

// What belongs to a job or sweep is deleted with it. Gives the name of a copy, or else the same.
static char *copy_if_owned(struct copying *copying, const struct kube_resource *resource, const char *name,
                           struct error *error) {
    autojson *old = cluster_get(copying->cluster, resource, name, error);
    if (!old && error->code == 403 && resource == &secrets) {
        autofree char *of_old_job = text_format("%s-", copying->old_job); // as `submit` names them
        if (text_starts_with(name, of_old_job))
            notice("warning: you may not read Secret %s, so it is not copied; keep %s while the new job "
                   "needs it",
                   name, copying->old_job);
        return text_copy(name);
    }
    if (!old) // the operator tells of one that is missing
        return error->code == 404 ? text_copy(name) : NULL;
    json_object *owner = json_find(json_at(old, "metadata.ownerReferences"), "apiVersion", JOB_API_VERSION);
    if (!owner)
        return text_copy(name);
    autofree char *prefix = text_format("%s-", text_or(json_text_at(owner, "name"), ""));
    const char *ending = text_starts_with(name, prefix) ? name + strlen(prefix) : name;
    char *own_name =
        text_format("%.*s-%s", (int)GREATER(252 - (int64_t)strlen(ending), 1), copying->job, ending);
    json_set_member(
        old, "metadata",
        JSON_OBJECT({"name", json_text(own_name)}, {"namespace", json_text(copying->cluster->namespace)}));
    json_append(copying->submission->attachments, STEAL(old));
    return own_name;
}

static bool copy_named(struct copying *copying, const struct kube_resource *resource, json_object *holder,
                       const char *field, struct error *error) {
    const char *name = json_text_at(json_member(holder, field), "");
    if (text_is_empty(name) || json_find(copying->submission->attachments, "metadata.name", name))
        return true;
    autofree char *key = text_join(resource->kind, '/', name);
    autofree char *own_name = text_copy(json_text_at(json_member(copying->copies, key), ""))
                                  ?: copy_if_owned(copying, resource, name, error);
    json_set_member(copying->copies, key, json_text(own_name));
    json_set_member(holder, field, json_text(own_name));
    return own_name != NULL;
}

static bool copy_attachments(struct copying *copying, json_object *part, struct error *error) {
    JSON_FOR_EACH (item, part)
        if (!copy_attachments(copying, item, error))
            return false;
    JSON_FOR_EACH_KEY (key, part) {
        json_object *member = json_member(part, key);
        // configMap, configMapRef and configMapKeyRef; secretRef and secretKeyRef.
        const struct kube_resource *named = text_starts_with(key, "configMap") ? &config_maps
                                            : text_starts_with(key, "secret")  ? &secrets
                                                                               : NULL;
        if ((named && !copy_named(copying, named, member, "name", error)) ||
            !copy_attachments(copying, member, error))
            return false;
    }
    return copy_named(copying, &secrets, part, "secretName", error);
}

static bool take_over(struct cluster *cluster, const struct invocation *invocation, const struct job *old,
                      struct submission *submission, struct error *error) {
    json_object *job = json_item(submission->jobs, 0);
    autojson *copies = json_object_new_object();
    struct copying copying = {cluster, submission, old->meta.name, json_text_at(job, "metadata.name"),
                              copies};
    if (!copy_attachments(&copying, json_member(job, "spec"), error))
        return false;
    if (!json_at(job, "spec.code.upload") || !old->code_store || submission->code.name ||
        dry_run_of(invocation))
        return true;
    return uploaded_code_fetch(cluster, invocation, old, &submission->code, error) ||
           error_set(error, "cannot copy the code of %s: %s; give it again with --code", old->meta.name,
                     error->message);
}

static bool check_old_job(const struct job *old, const char *name, struct succession how,
                          struct error *error) {
    if (text_equal(name, old->meta.name))
        return error_set(error, "the new job needs a name of its own; give another --name, or none");
    if (!how.is_fresh && !job_is_finished(old))
        return error_set(
            error,
            "%s is %s, so its checkpoint is not final. Give --fresh to start a copy from the beginning; "
            "or to go on with changes, suspend the job, edit it and resume it",
            old->meta.name, text_or(old->status.phase, "new"));
    return !how.generation || old->results_source ||
           error_set(error, "%s stored nothing, so it has no generation %" PRId64, old->meta.name,
                     how.generation);
}

static void tell_start(const struct job *old, struct succession how, json_object *job) {
    const char *name = json_text_at(job, "metadata.name");
    const struct checkpoint_status *last = &old->status.checkpoint;
    autofree char *step = last->step > 0 ? text_format(", at step %" PRId64, last->step) : NULL;
    if (how.is_fresh || how.generation)
        return;
    if (text_equal(json_text_at(job, "spec.checkpoint.from.job.trainingID"), old->training_id))
        notice("%s starts from the last checkpoint of %s%s.", name, old->meta.name, text_or(step, ""));
    else if (!how.has_checkpoint)
        notice("%s stored no checkpoint, so %s starts as that one did.", old->meta.name, name);
}

static bool run(struct invocation *invocation, struct error *error) {
    struct succession how = {flag_is_set(invocation, "fresh"), flag_number(invocation, "generation", 0)};
    if (!sending_flags_check(invocation, error) || !flags_exclude(invocation, "fresh", "generation", error))
        return false;
    autocluster *cluster = cluster_open(invocation, error);
    autojson *object = cluster ? job_fetch_object(cluster, invocation->operands.items[0], error) : NULL;
    if (!object)
        return false;
    autojob old = {0};
    job_from_object(&old, object);
    const char *given = flag_text(invocation, "name");
    if (!check_old_job(&old, given, how, error))
        return false;
    autofree char *name = given ? text_copy(given) : free_name(cluster, object, error);
    if (!name)
        return false;
    if (!how.is_fresh && !how.generation &&
        !results_find_checkpoint(&how.has_checkpoint, cluster, invocation, &old, error))
        return error_set(error, "cannot tell whether %s has a checkpoint: %s. Give --fresh to do without",
                         old.meta.name, error->message);
    json_object *job = successor_of(object, &old, how);
    json_set(job, "metadata.name", json_text(name));
    autosubmission submission = {0};
    if (!submission_of_job(&submission, invocation, job, error) ||
        !take_over(cluster, invocation, &old, &submission, error))
        return false;
    tell_start(&old, how, job);
    return submission_send(cluster, &submission, invocation, error);
}

const struct command rerun_command = {
    .name = "rerun",
    .summary = "Create a job from another, and go on from its checkpoint",
    .usage = "JOB [FLAG...] [-- COMMAND...]",
    .description = "Creates a job with the spec and code of one that has ended, changed by the flags of "
                   "`submit`. It starts\n"
                   "from that job's last checkpoint, and does not need that job to stay.",
    .examples = "  # With mended code, from where it failed\n"
                "  kubectl ffdl rerun mnist --code . --follow\n\n"
                "  # From the beginning, with another rate\n"
                "  kubectl ffdl rerun mnist --fresh --env RATE=0.01\n",
    .operands = OPERANDS_JOB,
    .takes_trailing = true,
    .flags = {flags, sending_flags, submission_flags, job_flags},
    .run = run,
};
