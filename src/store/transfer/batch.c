#include <ffdl/store/transfer.h>

#include <stdlib.h>
#include <utlist.h>

#define SUM_BUDGET ((int64_t)(4 * MIB))

struct schedule {
    struct batch *batch;
    struct transfer *files;
    size_t count;
    int load; // that their requests would have, at one each
    bool exhausted;
    bool more_to_do; // without waiting for the pool
};

// Small requests are bound by latency, and large ones by bandwidth and their buffers.
static int load_of(int64_t length) {
    return length > (int64_t)(256 * KIB) ? 8 : length > (int64_t)(64 * KIB) ? 2 : 1;
}

bool batch_take_room(struct batch *batch, int64_t length) {
    if (batch->load >= POOL_CONNECTIONS)
        return false;
    batch->load += load_of(length);
    return true;
}

void batch_return_room(struct batch *batch, int64_t length) {
    batch->load -= load_of(length);
}

static void free_file(struct transfer *file) {
    file->batch->kind->release(file);
    close_descriptor(&file->descriptor);
    free(file->key);
    free(file->path);
    free(file->etag);
    free(file->if_etag);
    free(file->label);
    free(file->version);
    free(file->source);
    free(file->source_etag);
    free(file->scratch);
    free(file->guard);
    free(file);
}

static void remove_file(struct schedule *schedule, struct transfer *file) {
    DL_DELETE(schedule->files, file);
    schedule->count--;
    schedule->load -= file->load;
    free_file(file);
}

static bool advance_file(struct schedule *schedule, struct transfer *file, struct error *error) {
    const struct batch *batch = schedule->batch;
    enum io_progress progress = batch->kind->advance(file, error);
    if (progress == IO_WAITING)
        return true;
    bool is_done = progress == IO_DONE;
    bool goes_on = batch->ended ? batch->ended(batch->context, file, is_done, error) : is_done;
    remove_file(schedule, file);
    schedule->more_to_do = true;
    return goes_on;
}

static bool admit_file(struct schedule *schedule, struct error *error) {
    struct batch *batch = schedule->batch;
    struct transfer *file = allocate(batch->kind->size);
    *file = (struct transfer){batch, .descriptor = -1};
    bool is_fed = batch->next(batch->context, file, error);
    schedule->exhausted = !is_fed || !file->key;
    if (schedule->exhausted) {
        free_file(file);
        return is_fed;
    }
    DL_APPEND(schedule->files, file);
    schedule->count++;
    schedule->load += file->load = load_of(file->size);
    return advance_file(schedule, file, error);
}

// A large file that waits its turn would make its first small requests meanwhile, each on a new connection,
// and a TLS handshake costs as much CPU as several MiB do.
static bool has_room_for_file(const struct schedule *schedule) {
    const struct batch *batch = schedule->batch;
    return !schedule->exhausted && schedule->count < batch->most_files && batch->load < POOL_CONNECTIONS &&
           schedule->load < 2 * POOL_CONNECTIONS && batch->sum_budget > 0;
}

static bool take_turn(struct schedule *schedule, struct error *error) {
    struct batch *batch = schedule->batch;
    batch->sum_budget = SUM_BUDGET;
    schedule->more_to_do = false;
    struct transfer *file, *following;
    DL_FOREACH_SAFE (schedule->files, file, following)
        if (!advance_file(schedule, file, error))
            return false;
    for (int admitted = 0; admitted < POOL_CONNECTIONS && has_room_for_file(schedule); admitted++)
        if (!admit_file(schedule, error))
            return false;
    return (schedule->exhausted && !schedule->files) ||
           pool_run(batch->pool, !schedule->more_to_do && batch->sum_budget > 0 && schedule->files, error);
}

bool batch_run(struct batch *batch, struct error *error) {
    struct schedule schedule = {batch};
    bool working = true;
    while (working && (schedule.files || !schedule.exhausted))
        working = take_turn(&schedule, error);
    while (schedule.files)
        remove_file(&schedule, schedule.files);
    return working;
}
