#include "testing.h"

#include <ffdl/store/transfer.h>

struct files {
    int64_t size;
    int left, open, most_open;
};

static bool next_file(void *context, struct transfer *file, struct error *error) {
    struct files *files = context;
    if (files->left == 0)
        return true;
    files->left--;
    files->open++;
    files->most_open = GREATER(files->most_open, files->open);
    file->key = text_copy("key");
    file->size = files->size;
    return true;
}

// As one that waits for a small request, and so takes no room.
static enum io_progress advance(struct transfer *file, struct error *error) {
    pool_wake(file->batch->pool, time_monotonic());
    return file->tag++ < 3 ? IO_WAITING : IO_DONE;
}

static void release(struct transfer *file) {
    ((struct files *)file->batch->context)->open -= file->key != NULL;
}

static int count_most_open(int64_t size) {
    static const struct transfer_kind kind = {sizeof(struct transfer), advance, release};
    struct files files = {size, 300};
    struct error error;
    CLEANUP(pool_close) struct connection_pool pool;
    assert_true(pool_open(&pool, NULL, NULL, &error));
    assert_true(batch_run(
        &(struct batch){&pool, &kind, POOL_CONNECTIONS, .next = next_file, .context = &files}, &error));
    assert_int_equal(files.left + files.open, 0);
    return files.most_open;
}

static void fewer_large_files_are_begun_at_once_than_small_ones(void **state) {
    assert_int_equal(count_most_open(16 * KIB), POOL_CONNECTIONS);
    assert_int_equal(count_most_open(4 * MIB), 32);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fewer_large_files_are_begun_at_once_than_small_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
