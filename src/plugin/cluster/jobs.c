// Finds a job, and the pods of it that the user means.
#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/output.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const struct flag member_flags[] = {
    {"learner", 0, FLAG_NUMBER, "N", "Which learner, or pod of the role, from 1 (default 1)", 1, 1000000},
    {"role", 0, FLAG_TEXT, "NAME", "One of the job's roles, in place of its learners"},
    {0},
};

// Takes "NAME", "tj/NAME" and what `-o name` prints.
static const char *job_name_of(const char *operand) {
    static const char *const kinds[] = {"tj/", "trainingjob/", "trainingjobs/", "trainingjob.ffdl.dev/",
                                        "trainingjobs.ffdl.dev/"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncasecmp(operand, kinds[i], strlen(kinds[i])) == 0)
            return operand + strlen(kinds[i]);
    return operand;
}

// Users may not read the operator's configuration, and nothing that the plugin needs depends on it.
void job_from_object(struct job *job, json_object *object) {
    job_clear(job);
    job_read(job, &(struct config){0}, object);
}

bool job_explain_failure(struct cluster *cluster, const char *name, struct error *error) {
    if (error->code != 404)
        return false;
    if (name && text_starts_with(error->message, "trainingjobs")) {
        error_set(error,
                  "there is no TrainingJob \"%s\" in namespace %s; `kubectl get trainingjobs -A` lists them",
                  name, cluster->namespace);
        error->code = 404;
        return false;
    }
    if (text_starts_with(error->message, "namespaces"))
        return false;
    return error_set(error,
                     "the cluster at %s does not know this kind; install or upgrade ffdl-operator there",
                     cluster->config.server);
}

json_object *job_fetch_object(struct cluster *cluster, const char *operand, struct error *error) {
    const char *name = job_name_of(operand);
    if (!*name || strchr(name, '/')) {
        error_set(error, "\"%s\" is not the name of a TrainingJob", operand);
        return NULL;
    }
    json_object *object = cluster_get(cluster, &training_jobs, name, error);
    if (!object)
        job_explain_failure(cluster, name, error);
    return object;
}

bool job_fetch(struct job *job, struct cluster *cluster, const char *operand, struct error *error) {
    autojson *object = job_fetch_object(cluster, operand, error);
    if (object)
        job_from_object(job, object);
    return object != NULL;
}

bool jobs_list(struct jobs *empty_jobs, struct cluster *cluster, const char *namespace, const char *selector,
               struct error *error) {
    autofree char *labels = text_url_encode(selector, "");
    autojson *page = NULL;
    do {
        autofree char *token = text_url_encode(json_text_at(page, "metadata.continue"), "");
        autofree char *query = text_format("limit=100&labelSelector=%s&continue=%s", labels, token);
        json_release(&page);
        page = cluster_list(cluster, &training_jobs, namespace, query, error);
        JSON_FOR_EACH (object, json_member(page, "items"))
            job_from_object(LIST_APPEND(*empty_jobs), object);
    } while (!text_is_empty(json_text_at(page, "metadata.continue")));
    return page || job_explain_failure(cluster, NULL, error);
}

void jobs_free(struct jobs *jobs) {
    FOR_EACH (job, *jobs)
        job_clear(job);
    free(jobs->items);
}

bool job_check_attempt(const struct job *job, int64_t attempt, struct error *error) {
    return attempt <= GREATER(job->status.attempt, 1) ||
           error_set(error, "%s has had no attempt %" PRId64 "; give --attempt from 1 to %" PRId64,
                     job->meta.name, attempt, GREATER(job->status.attempt, 1));
}

void job_tell_warnings(const struct job *job, struct job_warnings *told) {
    FOR_EACH (warning, job->status.warnings) {
        const char *message = text_or(warning->message, "");
        const struct job_warning *known = warnings_find(told, warning->reason);
        bool is_old_news = known && text_equal(warning->reason, REASON_CHECKPOINT_BEHIND);
        if (warnings_set(told, warning->reason, message) && !is_old_news)
            notice("%s: warning (%s): %s", job->meta.name, text_or(warning->reason, ""), message);
    }
}

// The status keeps only the later attempts' ranks.
char *member_pod_in(const struct job *job, const struct member *member, int64_t attempt) {
    const struct group *group = LIST_FIND(each, job->groups, text_equal(each->role, member->role));
    const struct attempt_record *record =
        LIST_FIND(each, job->status.attempts, each->number == (attempt ?: job->status.attempt));
    int64_t rank = member->index - 1;
    autoordinals ordinals = ordinals_parse(record && group == job->groups.items ? record->ordinals : NULL);
    if (!group || (ordinals.count > 0 && (size_t)rank >= ordinals.count))
        return NULL;
    return text_format("%s-%" PRId64, group->name, ordinals.count > 0 ? ordinals.items[rank] : rank);
}

// With the learners that a job has had, and has shrunk away.
static int64_t count_members(const struct job *job, const struct group *group) {
    int64_t count = group->replicas;
    FOR_EACH (attempt, job->status.attempts)
        count = takes_ranks(job, group) ? GREATER(count, LESSER(attempt->learners, POD_LIMIT)) : count;
    return count;
}

static void add_member(struct members *members, const struct job *job, const struct group *group,
                       int64_t index) {
    struct member *member = LIST_APPEND(*members);
    *member = (struct member){text_copy(group->role), index, text_format("%s-%" PRId64, group->role, index)};
    member->pod = member_pod_in(job, member, 0);
}

bool members_choose(struct members *empty_members, const struct job *job, const struct invocation *invocation,
                    struct error *error) {
    if (!flags_exclude(invocation, "learner", "all", error))
        return false;
    bool takes_all = flag_is_set(invocation, "all");
    const char *role = text_or(flag_text(invocation, "role"), takes_all ? NULL : ROLE_LEARNER);
    int64_t first = flag_number(invocation, "learner", 1);
    autobuffer roles = {0};
    FOR_EACH (group, job->groups) {
        buffer_printf(&roles, "%s%s", roles.length ? ", " : "", group->role);
        if (role && !text_equal(role, group->role))
            continue;
        int64_t count = count_members(job, group);
        if (first > count && !takes_all)
            return error_set(error, "%s has no %s %" PRId64 "; give --learner from 1 to %" PRId64,
                             job->meta.name, group->role, first, count);
        for (int64_t index = first; index <= (takes_all ? count : first); index++)
            add_member(empty_members, job, group, index);
    }
    return empty_members->count > 0 || error_set(error, "%s has no role \"%s\"; it has: %s", job->meta.name,
                                                 text_or(role, ""), buffer_text(&roles));
}

void members_list(struct members *empty_members, const struct job *job) {
    FOR_EACH (group, job->groups)
        for (int64_t index = 1; index <= count_members(job, group); index++)
            add_member(empty_members, job, group, index);
}

void members_clear(struct members *members) {
    FOR_EACH (member, *members) {
        free(member->role);
        free(member->folder);
        free(member->pod);
    }
    free(members->items);
    *members = (struct members){0};
}

bool pod_runs_container(json_object *pod, const char *container) {
    return json_at(json_find(json_at(pod, "status.containerStatuses"), "name", container), "state.running");
}
