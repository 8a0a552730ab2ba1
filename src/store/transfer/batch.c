#include <ffdl/store/s3/client.h>

#include <stdlib.h>
#include <utlist.h>

#define SUM_BUDGET ((int64_t)(4 * MIB))

struct schedule {
    struct batch_run run;
    const struct batch_feed *feed;
    const struct transfer_kind *direction;
    struct transfer *files;
    size_t count;
    bool exhausted;
    bool more_to_do; // without waiting for the pool
};

// Small requests are bound by latency, and large ones by bandwidth and their buffers.
static int load_of(int64_t length) {
    return length > (int64_t)(256 * KIB) ? 8 : length > (int64_t)(64 * KIB) ? 2 : 1;
}

bool batch_take_room(struct batch_run *run, int64_t length) {
    if (run->load >= POOL_CONNECTIONS)
        return false;
    run->load += load_of(length);
    return true;
}

void batch_return_room(struct batch_run *run, int64_t length) {
    run->load -= load_of(length);
}

static void free_file(struct transfer *file) {
    close_descriptor(&file->descriptor);
    free(file->key);
    free(file->path);
    free(file->etag);
    free(file->if_etag);
    free(file->label);
    free(file->version_query);
    free(file->source);
    free(file->source_etag);
    free(file->scratch);
    free(file);
}

static void remove_file(struct schedule *schedule, struct transfer *file) {
    DL_DELETE(schedule->files, file);
    schedule->count--;
    schedule->direction->release(file);
    free_file(file);
}

static bool advance_file(struct schedule *schedule, struct transfer *file, struct error *error) {
    enum io_progress progress = schedule->direction->advance(file, error);
    if (progress == IO_WAITING)
        return true;
    bool goes_on = schedule->feed->ended(schedule->feed->context, file, progress == IO_DONE, error);
    remove_file(schedule, file);
    schedule->more_to_do = true;
    return goes_on;
}

static bool admit_file(struct schedule *schedule, struct error *error) {
    struct transfer *file = allocate(schedule->direction->file_size);
    *file = (struct transfer){&schedule->run, .descriptor = -1};
    bool is_fed = schedule->feed->next(schedule->feed->context, file, error);
    schedule->exhausted = !is_fed || !file->key;
    if (schedule->exhausted) {
        free_file(file);
        return is_fed;
    }
    DL_APPEND(schedule->files, file);
    schedule->count++;
    return advance_file(schedule, file, error);
}

static bool has_room_for_file(const struct schedule *schedule) {
    return !schedule->exhausted && schedule->count < POOL_CONNECTIONS &&
           schedule->run.load < POOL_CONNECTIONS && schedule->run.sum_budget > 0;
}

static bool take_turn(struct schedule *schedule, struct error *error) {
    schedule->run.sum_budget = SUM_BUDGET;
    schedule->more_to_do = false;
    struct transfer *file, *following;
    DL_FOREACH_SAFE (schedule->files, file, following)
        if (!advance_file(schedule, file, error))
            return false;
    for (int admitted = 0; admitted < POOL_CONNECTIONS && has_room_for_file(schedule); admitted++)
        if (!admit_file(schedule, error))
            return false;
    return pool_run(&schedule->run.bucket->pool,
                    !schedule->more_to_do && schedule->run.sum_budget > 0 && schedule->files, error);
}

bool batch_transfer(struct s3_bucket *bucket, const struct batch_feed *feed,
                    const struct transfer_kind *direction, struct error *error) {
    autofree unsigned char *scratch = allocate(ETAG_SCRATCH_SIZE);
    struct schedule schedule = {{bucket, feed->root, .scratch = scratch}, feed, direction};
    int64_t moved_outside = bucket->pool.moved;
    bucket->pool.moved = 0;
    bool working = true;
    while (working && (schedule.files || !schedule.exhausted))
        working = take_turn(&schedule, error);
    working = working && store_report(&bucket->pool.observer, bucket->pool.moved, error);
    while (schedule.files)
        remove_file(&schedule, schedule.files);
    bucket->pool.moved = moved_outside;
    return working;
}
