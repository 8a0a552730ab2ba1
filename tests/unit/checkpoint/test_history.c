#include "memory_store.h"
#include "testing.h"

#include <ffdl/checkpoint.h>

#include <fcntl.h>
#include <unistd.h>

#define ROSTER "roster"
#define PODS 2

struct pod {
    struct history history;
    char *scratch;
};

struct race {
    struct pod pods[PODS];
    int listings, commits; // by the slow pod: of the parts, and of its own
};

static struct error error;

// Between its count of the parts and its reading of them.
static enum memory_fate overtake(void *context, enum memory_request request, const char *key) {
    struct race *race = context;
    if (request == MEMORY_LIST && text_ends_with(key, "/parts/") && ++race->listings == 2)
        assert_true(history_seal(&race->pods[0].history, 0, SECONDS(2), &error));
    race->commits += request == MEMORY_WRITE && text_starts_with(key, COMMITS_FOLDER);
    return MEMORY_SERVED;
}

static void end_attempt(struct pod *pod, int rank, struct memory_bucket *bucket) {
    static const struct texts no_paths;
    pod->scratch = create_test_folder();
    pod->history =
        (struct history){memory_store_open(bucket), open(pod->scratch, O_RDONLY | O_CLOEXEC), &no_paths};
    assert_true(rank > 0 || (history_create(&pod->history, 1, &(struct listing){0}, SECONDS(1), &error) &&
                             history_begin(&pod->history, 1, ROSTER, PODS, 1, &error)));
    assert_true(history_join(&pod->history, ROSTER, &error));
    assert_true(history_put_part(&pod->history, FINAL_CUT, &(struct part){ROSTER, rank}, &(struct listing){0},
                                 &error));
}

// A decider and another pod are chosen apart. In a store that ignores conditions, a second seal would replace
// the first, and lack what the parts held.
static void a_pod_that_is_overtaken_does_not_seal_again(void **state) {
    automemory *bucket = memory_bucket_open();
    struct race race = {0};
    for (int rank = 0; rank < PODS; rank++)
        end_attempt(&race.pods[rank], rank, bucket);
    struct history *slow = &race.pods[1].history;
    memory_store_hook(slow->store, overtake, &race);
    assert_true(history_seal(slow, 1, SECONDS(2), &error));
    assert_true(race.listings >= 2 && slow->commit.is_sealed);
    assert_int_equal(race.commits, 0);
    for (struct pod *pod = race.pods; pod < race.pods + PODS; pod++) {
        history_clear(&pod->history);
        object_store_close(&pod->history.store);
        close(pod->history.scratch);
        remove_test_folder(&pod->scratch);
    }
}

// Each pod keeps within the limit, but all together need not.
static void a_listing_that_could_not_be_read_back_is_not_stored(void **state) {
    automemory *bucket = memory_bucket_open();
    autofolder *scratch = create_test_folder();
    autoclose int folder = open(scratch, O_RDONLY | O_CLOEXEC);
    autostore *store = memory_store_open(bucket);
    CLEANUP(history_clear) struct history history = {store, folder};
    autofree struct entry *entries = allocate((LISTING_LIMIT + 1) * sizeof *entries);
    assert_false(
        history_create(&history, 1, &(struct listing){entries, LISTING_LIMIT + 1}, SECONDS(1), &error));
    assert_contains(error.message, "over the limit of 1000000 files");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_that_is_overtaken_does_not_seal_again),
        cmocka_unit_test(a_listing_that_could_not_be_read_back_is_not_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
