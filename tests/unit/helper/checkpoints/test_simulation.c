// Seeded histories of the helper's own checkpoint code, on real folders and a store in memory. Commands are
// killed, pods are lost, others are cut off and go on, calls between pods are dropped, and requests fail or
// land late. Pods restore and end side by side, and some fail or lie to their peers. FFDL_SEED=N replays one.
#include "memory_store.h"
#include "peer_network.h"
#include "teardown.h"
#include "testing.h"
#include "training_model.h"

#include <ffdl/helper/checkpoints.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HISTORIES 40
#define ATTEMPTS 4
#define TICK 150
#define TICKS_A_STEP 2

struct pod {
    struct crew *crew;
    int rank;
    char *folder, *state_dir;
    struct helper_setup setup;
    struct checkpoints *checkpoints;
    struct store_observer observer;
    struct checkpoints_host host;
    struct directive directive;
    struct offers *offers;
};

// The pods of one attempt, with their commands.
struct crew {
    struct world *world;
    struct pod *pods[MODEL_PODS];
    struct cut_status statuses[MODEL_PODS];
    struct training training;
    int64_t ticks;
    int64_t next_save;           // in ticks
    uint64_t stalls[MODEL_PODS]; // ticks for which a pod gets nothing done in the store
    int64_t pause;               // ticks for which a save stands still
};

struct world {
    uint64_t number, seed;
    char *folder;
    int pods_made;
    int64_t now;
    struct memory_bucket *bucket;
    struct crew crew;
    struct crew cut_off; // an earlier attempt that still reaches the store
    struct peer_network network;
    const struct order *order; // that the crew prepares for
    struct ending ending;      // of its commands
    bool shows_steps;
    bool lacks_store; // the first attempt begins without, and its pods get it one by one
    bool is_troubled;
    bool is_nested;
    int64_t committed_step; // of the newest save that a commit has been seen to hold
    int64_t resumptions;
};

#define CHECK(condition) \
    do { \
        if (!(condition)) \
            fail_msg("FFDL_SEED=%" PRIu64 ": %s; %s", world->number, #condition, error.message); \
    } while (0)

static struct error error;
static int64_t bytes_from_peers;

static bool one_in(struct world *world, uint64_t count) {
    return random_below(&world->seed, count) == 0;
}

static void pass_time(struct world *world);

// Time passes during a request, so the command and the other pods move between any two.
static enum memory_fate decide_fate(void *context, enum memory_request request, const char *key) {
    struct world *world = ((struct pod *)context)->crew->world;
    peer_network_yield(&world->network);
    if (!world->is_troubled)
        return MEMORY_SERVED;
    if (!world->is_nested && one_in(world, 3)) {
        world->is_nested = true;
        pass_time(world);
        world->is_nested = false;
    }
    bool is_cut_off = ((struct pod *)context)->crew == &world->cut_off;
    if (!one_in(world, is_cut_off ? 12 : 60))
        return MEMORY_SERVED;
    return (enum memory_fate)(MEMORY_FAILED + random_below(&world->seed, 3));
}

static struct object_store *open_bucket(void *context, struct error *failure) {
    struct object_store *store = memory_store_open(((struct pod *)context)->crew->world->bucket);
    memory_store_hook(store, decide_fate, context);
    return store;
}

static struct pod *asking; // the agent's stand-in has no context of its own

static bool tell_open_files(const char *run_dir, const struct file_request *request,
                            const struct agent_files_listener *listener, struct error *failure) {
    const char *open = asking->crew->training.open[asking->rank];
    return !open || !listener->on_entry ||
           listener->on_entry(listener->context, &(struct file_entry){0}, open);
}

static bool keep_going(void *context, int64_t bytes) {
    peer_network_yield(&((struct world *)context)->network);
    return true;
}

static void ignore_warning(void *context, const char *reason, const char *message) {
}

static void ignore_transfer(void *context, bool is_upload, int64_t bytes) {
}

static bool seed_nothing(void *context, struct checkpoints *checkpoints, int64_t attempt,
                         struct texts *left_out, struct error *failure) {
    return true;
}

static struct pod *new_pod(struct world *world, int rank) {
    struct pod *pod = allocate(sizeof *pod);
    char *home = text_format("%s/%d", world->folder, world->pods_made++);
    *pod = (struct pod){&world->crew,
                        rank,
                        path_join(home, CHECKPOINTS_FOLDER),
                        path_join(home, "state"),
                        .setup = {.role = text_copy("learner"),
                                  .results = {SOURCE_S3, .s3.bucket = text_copy("b")},
                                  .result_dir = home},
                        .observer = {keep_going, .context = world},
                        .offers = offers_create()};
    CHECK(folder_create(pod->folder, 0777, &error));
    pod->host = (struct checkpoints_host){
        pod, &pod->observer, open_bucket, tell_open_files, ignore_warning, ignore_transfer, seed_nothing};
    pod->setup.defers_store = pod->host.lacks_store = world->lacks_store;
    pod->checkpoints = checkpoints_open(&(struct checkpoints_options){
        &pod->setup, rank, "", pod->state_dir, home, pod->offers, peer_network_link(&world->network)});
    return pod;
}

static void lose_pod(struct pod **slot) {
    autofree struct pod *pod = STEAL(*slot);
    if (!pod)
        return;
    checkpoints_close(pod->checkpoints);
    offers_free(pod->offers);
    record_clear(&helper_setup_type, &pod->setup);
    record_clear(&directive_type, &pod->directive);
    free(pod->folder);
    free(pod->state_dir);
}

static void clear_commands(struct crew *crew) {
    for (int rank = 0; rank < MODEL_PODS; rank++) {
        record_clear(&cut_status_type, &crew->statuses[rank]);
        if (crew->pods[rank])
            record_clear(&directive_type, &crew->pods[rank]->directive);
    }
    training_clear(&crew->training);
}

static void lose_crew(struct crew *crew) {
    for (int rank = 0; rank < MODEL_PODS; rank++)
        lose_pod(&crew->pods[rank]);
    clear_commands(crew);
}

static int64_t ticks_to_next_save(struct world *world) {
    return 12 + (int64_t)random_below(&world->seed, 14);
}

// Where steps show, a save may stand still for far longer than any quiet time.
static void train(struct crew *crew) {
    struct world *world = crew->world;
    struct training *training = &crew->training;
    if (!training->is_saving) {
        training->step += ++crew->ticks % TICKS_A_STEP == 0;
        training->is_saving = crew->ticks >= crew->next_save;
        if (training->is_saving)
            crew->next_save = crew->ticks + ticks_to_next_save(world);
    } else if (crew->pause > 0) {
        crew->pause--;
    } else {
        for (int rank = 0; rank < training->pods && training->is_saving; rank++)
            if (!world->shows_steps || one_in(world, 2))
                training_move(training, rank, world->now);
        crew->pause = training->is_saving && world->shows_steps && one_in(world, 14) ? 14 : 0;
    }
}

static void run_round(struct crew *crew) {
    struct world *world = crew->world;
    for (int rank = 0; rank < crew->training.pods; rank++) {
        struct pod *pod = asking = crew->pods[rank];
        struct command_state command = {world->now,
                                        {world->shows_steps && rank == 0 ? crew->training.step : 0}};
        const struct cut_status *status =
            checkpoints_look(pod->checkpoints, &pod->host, &pod->directive, &command);
        if (rank == 0 || !one_in(world, 8)) {
            record_clear(&cut_status_type, &crew->statuses[rank]);
            record_copy(&cut_status_type, &crew->statuses[rank], status);
        }
    }
    const struct coordinator *coordinator =
        checkpoints_lead(crew->pods[0]->checkpoints, crew->statuses, world->now);
    for (int rank = 0; rank < crew->training.pods; rank++) {
        if (rank > 0 && one_in(world, 8))
            continue;
        struct directive *directive = &crew->pods[rank]->directive;
        record_clear(&directive_type, directive);
        record_copy(&directive_type, directive, &coordinator->directive);
        directive->epoch = coordinator->epochs[rank];
    }
}

static void land_one(struct world *world) {
    size_t late = memory_bucket_count_late(world->bucket);
    if (late > 0)
        memory_bucket_land(world->bucket, random_below(&world->seed, late));
}

static void pass_time(struct world *world) {
    world->now += TICK;
    struct crew *crews[] = {&world->crew, &world->cut_off};
    for (size_t i = 0; i < COUNT_OF(crews); i++) {
        if (crews[i]->training.pods) {
            train(crews[i]);
            run_round(crews[i]);
        }
    }
    if (one_in(world, 40))
        land_one(world);
}

static void work(struct crew *crew) {
    for (int rank = 0; rank < crew->training.pods; rank++) {
        uint64_t *stall = &crew->stalls[rank];
        crew->pods[rank]->host.lacks_store = crew->pods[rank]->host.lacks_store && !one_in(crew->world, 60);
        if (*stall > 0)
            --*stall;
        else if (checkpoints_work(crew->pods[rank]->checkpoints, &crew->pods[rank]->host, crew->world->now))
            *stall = one_in(crew->world, 4) ? random_below(&crew->world->seed, 40) : 0;
    }
}

static void run_for(struct world *world, uint64_t ticks) {
    world->is_troubled = true;
    while (ticks-- > 0) {
        pass_time(world);
        work(&world->crew);
        work(&world->cut_off);
    }
    world->is_troubled = false;
}

static void prepare_pod(void *context, int rank) {
    struct world *world = context;
    struct pod *pod = world->crew.pods[rank];
    CHECK(checkpoints_prepare(pod->checkpoints, &pod->host, world->order, true, &error));
}

static void prepare(struct world *world, int64_t attempt, int pods) {
    struct order order = {attempt, STEP_PREPARE, text_format("roster%" PRId64, attempt)};
    for (int rank = 0; rank < pods; rank++)
        LIST_APPEND(order.peers)->role = text_copy("learner");
    for (int rank = 0; rank < pods; rank++) {
        struct pod **pod = &world->crew.pods[rank];
        *pod = *pod ? *pod : new_pod(world, rank);
        world->network.pods[rank].offers = (*pod)->offers;
        world->network.pods[rank].nature =
            one_in(world, 3) ? (enum nature)random_below(&world->seed, NATURE_COUNT) : NATURE_HONEST;
    }
    world->order = &order;
    peer_network_run(&world->network, pods, prepare_pod, world);
    world->order = NULL;
    record_clear(&order_type, &order);
}

// A restart gets a state that the job really had, the same in all pods, and none older than what was
// committed.
static void resume(struct world *world, int64_t attempt, int pods, enum layout layout) {
    struct crew *crew = &world->crew;
    clear_commands(crew);
    prepare(world, attempt, pods);
    if (world->cut_off.training.pods && one_in(world, 2))
        run_for(world, 200); // while the new commands have yet to start
    struct training training = {layout, pods, .attempt = attempt};
    int64_t first_writer = 0;
    for (int rank = 0; rank < pods; rank++) {
        int64_t writer, step = training_read(&training, crew->pods[rank]->folder, &writer);
        CHECK(step >= world->committed_step);
        CHECK(rank == 0 || (step == training.step && writer == first_writer));
        first_writer = writer;
        training.step = training.saved_step = step;
        training.folders[rank] = text_copy(crew->pods[rank]->folder);
    }
    world->resumptions += training.step > 0;
    world->committed_step = training.step;
    crew->training = training;
    crew->ticks = crew->pause = 0;
    crew->next_save = ticks_to_next_save(world);
}

static int64_t read_step(const struct world *world, struct object_store *store,
                         const struct generation *generation) {
    autolist files = {0};
    CHECK(listing_fetch(store, generation, &files, &error));
    listing_select(&files, 0, false);
    int64_t step = 0;
    FOR_EACH (file, files) {
        autofree char *key = entry_key(file);
        autobuffer text = {0};
        CHECK(!S_ISREG(file->mode) || STORE_CALL(store, get, key, &text, KIB, &error));
        if (text_ends_with(file->path, "/meta"))
            step = GREATER(step, strtoll(text.data, NULL, 10));
    }
    return step;
}

// Every generation that is kept must be there in full. Gives the step of the head.
static int64_t read_store(struct world *world) {
    autostore *store = memory_store_open(world->bucket);
    autocommit commit = {0};
    CHECK(commit_read(store, NULL, &commit, &error));
    int64_t head_step = commit.version ? -1 : 0;
    FOR_EACH (generation, commit.generations) {
        int64_t step = read_step(world, store, generation);
        head_step = generation->number == commit.head ? step : head_step;
    }
    return head_step;
}

static void finish(void *context, int rank) {
    struct world *world = context;
    struct pod *pod = world->crew.pods[rank];
    if (!pod)
        return;
    asking = pod; // which is soon another, but none has a file open
    for (int flushes = 1 + pod->host.lacks_store; flushes > 0; flushes--) {
        CHECK(checkpoints_finish(pod->checkpoints, &pod->host, world->crew.training.attempt, &world->ending,
                                 &(struct command_state){0}, &error));
        pod->host.lacks_store = false;
    }
}

static void end_commands(struct world *world, struct ending ending) {
    struct training *training = &world->crew.training;
    for (int rank = 0; rank < training->pods; rank++)
        text_replace(&training->open[rank], NULL);
    world->ending = ending;
    peer_network_run(&world->network, training->pods, finish, world);
}

static void complete_save(struct world *world) {
    struct training *training = &world->crew.training;
    training->step += !training->is_saving;
    training->is_saving = true;
    for (int rank = 0; training->is_saving; rank = (rank + 1) % training->pods)
        training_move(training, rank, world->now += 1);
}

static void cut_off(struct world *world) {
    lose_crew(&world->cut_off);
    world->cut_off = world->crew;
    world->crew = (struct crew){world};
    for (int rank = 0; rank < world->cut_off.training.pods; rank++)
        world->cut_off.pods[rank]->crew = &world->cut_off;
}

static void strike(struct world *world) {
    struct crew *crew = &world->crew;
    switch (random_below(&world->seed, 4)) {
    case 0:
        lose_pod(&crew->pods[random_below(&world->seed, (uint64_t)crew->training.pods)]);
        // The others die of it, which looks like an exit of their own.
        end_commands(world, (struct ending){.exit_code = 1});
        break;
    case 1:
        end_commands(world, (struct ending){.exit_code = 1, .process_killed = true});
        break;
    case 2:
        complete_save(world);
        end_commands(world, (struct ending){.exit_code = 143, .after_stop = true});
        CHECK(read_store(world) == crew->training.saved_step);
        break;
    default:
        cut_off(world);
    }
    int64_t step = read_store(world);
    CHECK(step >= world->committed_step);
    world->committed_step = step;
}

static int64_t run_history(uint64_t number) {
    struct world *world = &(struct world){number, number * 0x9e3779b97f4a7c15, create_test_folder(),
                                          .now = SECONDS(1000), .bucket = memory_bucket_open()};
    world->crew.world = world->cut_off.world = world;
    world->network.seed = &world->seed;
    world->shows_steps = one_in(world, 2);
    memory_bucket_ignore_conditions(world->bucket, one_in(world, 3));
    int pods = 1 + (int)random_below(&world->seed, MODEL_PODS);
    enum layout layout = one_in(world, 2) ? LAYOUT_FOLDERS : LAYOUT_IN_PLACE;
    for (int64_t attempt = 1; attempt < ATTEMPTS; attempt++) {
        world->lacks_store = attempt == 1 && number % 2;
        resume(world, attempt, pods, layout);
        run_for(world, random_below(&world->seed, 200));
        strike(world);
    }

    // Completed means stored, and what is stored stays so.
    resume(world, ATTEMPTS, pods, layout);
    run_for(world, random_below(&world->seed, 60));
    complete_save(world);
    int64_t last_step = world->crew.training.saved_step;
    end_commands(world, (struct ending){0});
    lose_crew(&world->crew);
    run_for(world, 60);
    while (memory_bucket_count_late(world->bucket) > 0)
        land_one(world);
    CHECK(read_store(world) == last_step);
    world->committed_step = last_step;
    resume(world, ATTEMPTS + 1, pods, layout);
    CHECK(world->crew.training.step == last_step);

    lose_crew(&world->crew);
    lose_crew(&world->cut_off);
    memory_bucket_close(&world->bucket);
    remove_test_folder(&world->folder);
    for (int rank = 0; rank < pods; rank++)
        bytes_from_peers += world->network.pods[rank].sent_bytes;
    return world->resumptions;
}

static void test_no_restart_gets_a_state_that_the_job_never_had(void **state) {
    int64_t chosen = 0, histories = HISTORIES, resumptions = 0;
    log_set_level("error");
    if (text_to_integer(text_or(getenv("FFDL_SEED"), ""), &chosen)) {
        run_history((uint64_t)chosen);
        return;
    }
    text_to_integer(text_or(getenv("FFDL_HISTORIES"), ""), &histories);
    for (int64_t number = 1; number <= histories; number++)
        resumptions += run_history((uint64_t)number);
    assert_true(resumptions > 3 * histories);
    assert_true(bytes_from_peers > 100 * histories);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_no_restart_gets_a_state_that_the_job_never_had)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
