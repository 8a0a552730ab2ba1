// A history's cluster and jobs, chosen by its seed.
#include "history.h"

#define QUEUE(limits) "defaultQueue: main, queues: {main: {" limits "}}"

void create_cluster(struct history *history) {
    static const char *const values[] = {MODEL_KUEUE,
                                         MODEL_KUEUE ", coscheduling: {enabled: true}",
                                         QUEUE("gpus: 4") ", volcano: {enabled: true}",
                                         QUEUE("gpus: 3"),
                                         QUEUE("jobs: 2, gpus: 5"),
                                         "",
                                         "",
                                         ""};
    size_t choice = pick(history, COUNT_OF(values));
    struct cluster *cluster = history->cluster = cluster_create(values[choice]);
    history->labels = choice < 2 ? MODEL_KUEUE_LABEL : "";
    cluster->config.max_disruptions = MODEL_ATTEMPTS;
    cluster->runs_admit = true;
    cluster_set_nodes(cluster, 2 + pick(history, MODEL_NODES - 1), 2);
    for (size_t i = 0; i < cluster->node_count; i++)
        cluster->nodes[i].clock_skew = (int64_t)pick(history, SECONDS(600)) - SECONDS(300);
}

static char *random_spec(struct history *history) {
    static const char *const storage[] = {
        "results: {pvc: {claimName: models}}",
        "results: {s3: {bucket: models, secretName: keys}}",
        "results: {s3: {bucket: models, secretName: keys}}, workspace: {size: 1Gi}",
        "results: {}",
        "workspace: {size: 1Gi}",
    };
    static const char *const extras[] = {"", "completeOn: Leader", "roles: [{name: ps, replicas: 1}]",
                                         "holdOnFailureSeconds: 30"};
    size_t learners = 1 + pick(history, 3);
    size_t backoff_limit = history->is_of_ranks ? 10 : pick(history, 3);
    const char *results = storage[pick(history, COUNT_OF(storage))];
    const char *extra = extras[pick(history, COUNT_OF(extras))];
    // An elastic job may ask for more than any queue or cluster here has.
    static const char *const sizes[] = {"learners: 4, minLearners: 1",
                                        "learners: 3, minLearners: 2, spares: 1",
                                        "learners: 4, minLearners: 1, learnersMultipleOf: 2"};
    bool is_elastic = (history->is_of_ranks ? pick(history, 4) > 0 : pick(history, 8) == 0) &&
                      !text_starts_with(extra, "roles");
    autofree char *size = is_elastic ? text_copy(sizes[pick(history, COUNT_OF(sizes))])
                                     : text_format("learners: %zu, spares: %d", learners,
                                                   history->is_of_ranks || pick(history, 8) == 0);
    return text_format("%s, resources: {gpus: 1}, backoffLimit: %zu, %s, %s", size, backoff_limit, results,
                       extra);
}

void apply_job(struct history *history, struct job_history *job) {
    autofree char *spec = random_spec(history);
    autofree char *name = text_format("job%zu", history->cluster->jobs.count + 1);
    struct model *model = job->model = cluster_add_job(history->cluster, name, spec, history->labels);
    model->job.meta.created = history->cluster->now / 1000 * 1000;
    model->extras.priority.value = (int64_t)pick(history, 3);
    model->collector_is_blind = pick(history, 8) == 0;
    // That of an earlier release ends just as nodeLostSeconds does.
    model->toleration_seconds = pick(history, 3) ? 300 : 60;
    // Most begin from a generation that is on trial.
    if (pick(history, 4) > 0)
        model->generations =
            (struct model_generations){.is_kept = true, .last = 2, .head = 2, .confirmed = 1};
    job->lags = pick(history, 2);
    job->deletion_step = !history->is_of_ranks && pick(history, 4) == 0 ? (int)pick(history, STEPS) : -1;
}
