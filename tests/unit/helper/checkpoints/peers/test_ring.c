// Who reads what from whom, as pods restore one generation together.
#include "memory_store.h"
#include "peer_network.h"
#include "testing.h"

#include <ffdl/protocol/order.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGE ((size_t)(9 * MIB + 5)) // passed on while it arrives

struct job {
    uint64_t seed;
    int pods;
    char *folder;
    struct memory_bucket *bucket;
    struct listing files;
    struct order order;
    struct peer_network network;
    bool (*has)(int rank, const struct entry *entry);
    int64_t store_reads;
};

static struct error error;

static void job_free(struct job *job) {
    for (int rank = 0; rank < job->pods; rank++)
        offers_free(job->network.pods[rank].offers);
    record_clear(&order_type, &job->order);
    listing_free(&job->files);
    memory_bucket_close(&job->bucket);
    remove_test_folder(&job->folder);
}
#define autojob CLEANUP(job_free) struct job

static bool has_nothing(int rank, const struct entry *entry) {
    return false;
}

static bool has_own(int rank, const struct entry *entry) {
    return entry->rank == rank;
}

static void job_open(struct job *job, int pods, bool (*has)(int, const struct entry *)) {
    *job = (struct job){job->seed + 1, pods, create_test_folder(), memory_bucket_open(), .has = has};
    job->order.roster = text_copy("roster");
    job->network.seed = &job->seed;
    for (int rank = 0; rank < pods; rank++) {
        (void)LIST_APPEND(job->order.peers);
        job->network.pods[rank].offers = offers_create();
    }
}

static char *content_of(const struct entry *entry) {
    char *content = allocate((size_t)entry->size + 1);
    memset(content, 'x', (size_t)entry->size);
    for (int64_t at = 0; at < entry->size; at += 1000)
        content[at] = (char)(at / 1000 + (int64_t)entry->version);
    return content;
}

static bool note_checksum(void *context, const struct object *object, struct error *failure) {
    snprintf(((struct entry *)context)->checksum, OBJECT_CHECKSUM_SIZE, "%s", object->checksum);
    return true;
}

static struct entry *add_file(struct job *job, int rank, size_t size) {
    autofree char *path = text_format("file-%04zu", job->files.count);
    struct entry *entry =
        listing_add(&job->files, &(struct entry){path, .size = (int64_t)size, .version = job->files.count,
                                                 .rank = rank, .mode = S_IFREG | 0644});
    autostore *store = memory_store_open(job->bucket);
    autofree char *key = entry_key(entry), *content = content_of(entry);
    assert_true(STORE_CALL(store, put, key, content, size, NULL, &error));
    assert_true(STORE_CALL(store, describe, key, note_checksum, entry, &error));
    return entry;
}

static void add_shards(struct job *job, int ranks, size_t size) {
    for (int rank = 0; rank < ranks; rank++)
        add_file(job, rank, size);
}

static char *locate(const void *folder, const char *name) {
    return path_join(folder, name);
}

static bool keep_going(void *context, int64_t bytes) {
    return true;
}

static enum memory_fate count_read(void *context, enum memory_request request, const char *key) {
    struct job *job = context;
    job->store_reads++;
    peer_network_yield(&job->network);
    return MEMORY_SERVED;
}

static void restore_pod(void *context, int rank) {
    struct job *job = context;
    autofree char *folder = text_format("%s/%d", job->folder, rank);
    autoclose int root = tree_open_root(folder, true, &error);
    autolist wanted = {0};
    FOR_EACH (file, job->files) {
        autofree char *content = content_of(file);
        if ((listing_add(&wanted, file)->is_fresh = job->has(rank, file)))
            assert_true(tree_write(root, file->path, content, (size_t)file->size, &error));
    }
    autostore *store = memory_store_open(job->bucket);
    memory_store_hook(store, count_read, job);
    struct ring ring = {&job->order, rank, job->network.pods[rank].offers, peer_network_link(&job->network),
                        &(struct store_observer){keep_going}};
    offers_note_start(ring.offers, job->order.roster);
    if (!ring_fetch(&ring, store, &wanted, (struct locator){locate, folder}, &error))
        fail_msg("%s", error.message);
    size_t files = 0;
    autowalk *walk = tree_walk_open(root, "");
    while (tree_walk_next(walk))
        files++;
    assert_int_equal(files, wanted.count);
    FOR_EACH (file, wanted) {
        autobuffer found = {0};
        autofree char *content = content_of(file);
        assert_true(tree_read(root, file->path, &found, 2 * LARGE, &error));
        assert_true((int64_t)found.length == file->size &&
                    memcmp(buffer_text(&found), content, found.length) == 0);
    }
}

// Checks that every pod ends with every file, and gives how many were read from the store.
static int64_t restore(struct job *job) {
    peer_network_run(&job->network, job->pods, restore_pod, job);
    return job->store_reads;
}

static int64_t most_sent(const struct job *job) {
    int64_t most = 0;
    for (int rank = 0; rank < job->pods; rank++)
        most = GREATER(most, job->network.pods[rank].sent_bytes);
    return most;
}

static void test_a_restart_in_place_reads_no_file_from_the_store(void **state) {
    autojob job = {0};
    job_open(&job, 32, has_own);
    add_shards(&job, 32, 100);
    add_file(&job, 3, 0);
    assert_int_equal(restore(&job), 0);
    assert_int_equal(most_sent(&job), 31 * 100);
}

static void test_a_cold_start_reads_each_file_once_even_with_other_ranks(void **state) {
    for (int writers = 6; writers <= 18; writers += 6) {
        autojob job = {0};
        job_open(&job, 12, has_nothing);
        add_shards(&job, writers, 100);
        assert_int_equal(restore(&job), writers);
    }
}

static void test_of_128_pods_none_sends_more_than_one_copy_of_what_rank_0_wrote(void **state) {
    autojob job = {0};
    job_open(&job, 128, has_own);
    add_file(&job, 0, 5000);
    assert_int_equal(restore(&job), 0);
    assert_int_equal(most_sent(&job), 5000);
}

static bool has_all_but_on_new_pods(int rank, const struct entry *entry) {
    return rank != 2 && rank != 3;
}

static bool has_that_of_the_next_rank(int rank, const struct entry *entry) {
    return entry->rank == rank + 1;
}

static void test_a_pod_finds_its_own_files_on_a_neighbour(void **state) {
    autojob replaced = {0}, shifted = {0};
    job_open(&replaced, 6, has_all_but_on_new_pods);
    add_shards(&replaced, 6, 100);
    assert_int_equal(restore(&replaced), 0);
    job_open(&shifted, 5, has_that_of_the_next_rank);
    add_shards(&shifted, 6, 100);
    assert_int_equal(restore(&shifted), 1);
}

static void test_small_files_share_calls(void **state) {
    autojob job = {0};
    job_open(&job, 2, has_own);
    for (int i = 0; i < 600; i++)
        add_file(&job, 0, 10);
    assert_int_equal(restore(&job), 0);
    assert_true(job.network.pods[0].calls < 20);
}

static void test_a_large_file_is_passed_on_while_it_arrives(void **state) {
    autojob job = {0};
    job_open(&job, 3, has_own);
    add_file(&job, 0, LARGE);
    assert_int_equal(restore(&job), 0);
    assert_true(job.network.relayed_parts > 0);
    assert_int_equal(most_sent(&job), LARGE);
}

static void test_those_who_were_passed_the_start_of_a_lie_start_over_without_the_store(void **state) {
    autojob job = {0};
    job_open(&job, 4, has_own);
    add_file(&job, 0, LARGE);
    job.network.pods[0].nature = NATURE_LYING;
    assert_int_equal(restore(&job), 1);
    assert_true(job.network.pods[1].sent_bytes > (int64_t)LARGE);
}

static void test_a_bad_peer_costs_a_bounded_wait_and_one_more_reading_at_most(void **state) {
    for (int nature = NATURE_DEAD; nature < NATURE_COUNT; nature++) {
        autojob job = {(uint64_t)nature};
        job_open(&job, 8, has_own);
        add_shards(&job, 8, 100);
        job.network.pods[4].nature = (enum nature)nature;
        assert_in_range(restore(&job), nature != NATURE_FLAKY, 7);
        assert_true(job.network.pods[5].waited < SECONDS(33));
    }
}

static void test_any_mix_of_peers_ends_with_the_right_bytes(void **state) {
    for (uint64_t seed = 1; seed <= 40; seed++) {
        autojob job = {seed * 0x9e3779b97f4a7c15};
        job_open(&job, 2 + (int)(seed % 5), seed % 2 ? has_own : has_nothing);
        for (int i = 0; i < 9; i++)
            add_file(&job, (int)random_below(&job.seed, 7), random_below(&job.seed, 3000));
        for (int rank = 0; rank < job.pods; rank++)
            job.network.pods[rank].nature = (enum nature)random_below(&job.seed, NATURE_COUNT);
        restore(&job);
    }
}

static void test_what_cannot_be_checked_comes_from_the_store(void **state) {
    autojob job = {0};
    job_open(&job, 3, has_own);
    snprintf(add_file(&job, 0, 100)->checksum, OBJECT_CHECKSUM_SIZE, "0x8DC1");
    assert_int_equal(restore(&job), 2);
    assert_int_equal(most_sent(&job), 0);
}

static void test_a_request_is_refused_unless_it_is_well_formed(void **state) {
    static const char *const texts[] = {"{}", "[]", "{\"roster\": \"r\", \"offset\": -1}",
                                        "{\"roster\": \"r\", \"files\": [\"../../etc/passwd\"]}",
                                        "{\"roster\": \"r\", \"files\": [7]}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        autojson *json = json_parse_text(texts[i]);
        assert_false(peer_request_read(&(struct peer_request){0}, json));
    }
    autojson *longest = peer_request_write(&(struct peer_request){"r", .count = PEER_REQUEST_FILES});
    assert_true(strlen(json_render(longest)) + KIB < PEER_REQUEST_LIMIT);
    json_append(json_at(longest, "files"), json_text("0123456789abcdef"));
    assert_false(peer_request_read(&(struct peer_request){0}, longest));
}

int main(void) {
    log_set_level("error");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_restart_in_place_reads_no_file_from_the_store),
        cmocka_unit_test(test_a_cold_start_reads_each_file_once_even_with_other_ranks),
        cmocka_unit_test(test_of_128_pods_none_sends_more_than_one_copy_of_what_rank_0_wrote),
        cmocka_unit_test(test_a_pod_finds_its_own_files_on_a_neighbour),
        cmocka_unit_test(test_small_files_share_calls),
        cmocka_unit_test(test_a_large_file_is_passed_on_while_it_arrives),
        cmocka_unit_test(test_those_who_were_passed_the_start_of_a_lie_start_over_without_the_store),
        cmocka_unit_test(test_a_bad_peer_costs_a_bounded_wait_and_one_more_reading_at_most),
        cmocka_unit_test(test_any_mix_of_peers_ends_with_the_right_bytes),
        cmocka_unit_test(test_what_cannot_be_checked_comes_from_the_store),
        cmocka_unit_test(test_a_request_is_refused_unless_it_is_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
