// 200 jobs of mixed priority and elasticity in one queue, with lagging caches and an operator that crashes.
// The model checks the limits after each write, and the ranks as each command starts. To replay: FFDL_SEED=2
#include "model.h"

#include <stdlib.h>

#define JOBS 200
#define HISTORIES 1
#define MOST_ROUNDS 20000
#define QUEUE "defaultQueue: main, queues: {main: {jobs: 8, gpus: 20, gpusByType: {A100: 10}}}"

static void apply_job(struct cluster *cluster, uint64_t *seed) {
    static const char *const sizes[] = {"learners: 1",
                                        "learners: 3",
                                        "learners: 2, spares: 2",
                                        "learners: 6, minLearners: 1",
                                        "learners: 4, minLearners: 2, spares: 1",
                                        "learners: 6, minLearners: 1, learnersMultipleOf: 2"};
    autofree char *name = text_format("job%zu", cluster->jobs.count);
    const char *size = sizes[random_below(seed, COUNT_OF(sizes))];
    const char *type = random_below(seed, 2) ? "A100" : "T4";
    autofree char *spec =
        text_format("%s, resources: {gpus: %d, gpuType: %s}, results: {pvc: {claimName: models}}", size,
                    1 + (int)random_below(seed, 2), type);
    struct model *model = cluster_add_job(cluster, name, spec, "");
    model->job.meta.created = cluster->now / 1000 * 1000;
    model->extras.priority.value = (int64_t)random_below(seed, 3);
    model->generations.is_kept = true;
}

static bool has_ended(const struct model *model) {
    return model->job_was_deleted || job_is_finished(&model->job);
}

static bool has_pods(const struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->pods[slot].exists || model->cached_pods[slot].exists)
            return true;
    return false;
}

static void train(struct model *model, uint64_t *seed) {
    size_t fortune = random_below(seed, 200), slot = random_below(seed, LOAD_POD);
    if (fortune < 40)
        model_save(model, slot, true);
    else if (fortune < 48)
        model_exit_all(model, 0);
    else if (fortune < 50)
        model_delete_pod(model, slot, NULL);
    else if (fortune < 51)
        model_delete_job(model, IN_BACKGROUND);
    else if (fortune < 53 && model->job.is_elastic)
        model_scale(model, 2 + 2 * (int64_t)random_below(seed, 2));
}

static void take_step(struct model *model, uint64_t *seed) {
    if (job_is_in_attempt(&model->job))
        train(model, seed);
    model_collect(model);
    for (size_t slot = 0; slot < MODEL_PODS; slot++) {
        if (random_below(seed, model->pods[slot].deletion_time ? 4 : 1) == 0)
            model_advance_pod(model, slot);
        model_call(model, slot);
    }
    if (random_below(seed, 2))
        model_refresh_job(model, SIZE_MAX);
    if (random_below(seed, 2))
        model_refresh_pods(model);
    if (random_below(seed, 2))
        model_refresh_sets(model);
    model_plan(model);
    while (model->requests.count > 0 && random_below(seed, 6) > 0)
        model_answer(model, random_below(seed, model->requests.count),
                     random_below(seed, 20) ? IS_ANSWERED : LOSES_REPLY);
}

static void crash(struct cluster *cluster, uint64_t *seed) {
    FOR_EACH (model, cluster->jobs)
        FOR_EACH (request, (*model)->requests)
            if (random_below(seed, 2))
                model_land(*model, request);
    model_restart_operator(*cluster->jobs.items);
}

static void run_history(uint64_t first_seed) {
    uint64_t seed = first_seed;
    CLEANUP(cluster_free) struct cluster *cluster = cluster_create(QUEUE);
    cluster->config.max_disruptions = MODEL_ATTEMPTS;
    cluster->runs_admit = true;
    int crashes = 0, ended = 0, shrinks = 0, growths = 0, rounds = 0;
    for (; ended < JOBS && rounds < MOST_ROUNDS && !cluster->violation; rounds++) {
        // Some come late, to a queue whose room is lent out.
        while (cluster->jobs.count < JOBS && (cluster->jobs.count < JOBS / 4 || random_below(&seed, 12) == 0))
            apply_job(cluster, &seed);
        cluster->now += 200;
        cluster_admit(cluster);
        ended = 0;
        FOR_EACH (each, cluster->jobs) {
            const struct model *model = *each;
            ended += has_ended(model);
            const struct queue_entry *entry = model->queue_entry;
            bool is_busy =
                entry && (entry->is_admitted || entry->answer.is_granted || entry->footprint.queue);
            if (is_busy || has_pods(model) || model->requests.count > 0 || random_below(&seed, 50) == 0)
                take_step(*each, &seed);
        }
        if (random_below(&seed, 100) == 0) {
            crash(cluster, &seed);
            crashes++;
        }
    }
    if (cluster->violation)
        fail_msg("FFDL_SEED=%d: %s, by %s", (int)first_seed, cluster->violation,
                 cluster->violated_job->job.meta.name);
    FOR_EACH (each, cluster->jobs) {
        const struct job *job = &(*each)->job;
        if (!(*each)->job_was_deleted && !text_equal(job->status.phase, PHASE_COMPLETED))
            fail_msg("FFDL_SEED=%d: %s is %s: %s", (int)first_seed, job->meta.name, job->status.phase,
                     job->status.message);
        shrinks += (*each)->shrinks;
        growths += (*each)->growths;
    }
    print_message("%d rounds, %d crashes, %d restarts with fewer learners and %d with more\n", rounds,
                  crashes, shrinks, growths);
    assert_true(crashes > 0 && shrinks > 0 && growths > 0);
}

static void no_limit_is_passed_no_rank_is_held_twice_and_every_job_ends(void **state) {
    int64_t seed, histories = HISTORIES;
    if (text_to_integer(getenv("FFDL_SEED"), &seed)) {
        run_history((uint64_t)seed);
        return;
    }
    text_to_integer(getenv("FFDL_HISTORIES"), &histories);
    for (seed = 1; seed <= histories; seed++)
        run_history((uint64_t)seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_limit_is_passed_no_rank_is_held_twice_and_every_job_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
