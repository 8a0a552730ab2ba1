// Tells the observer of progress and of stores that are down, and asks it whether to go on.
#include <ffdl/helper/storage/session.h>

#include <stdlib.h>
#include <unistd.h>

#define RATE_WINDOW SECONDS(3)
#define RETRY_PAUSE SECONDS(1)
#define PAUSE_STEP 50

static bool is_cancelled(const struct storage *storage) {
    const struct storage_observer *observer = &storage->options.observer;
    return observer->is_cancelled && observer->is_cancelled(observer->context);
}

static void tell_transfer(const struct storage *storage) {
    const struct storage_observer *observer = &storage->options.observer;
    if (observer->on_transfer)
        observer->on_transfer(observer->context, &storage->transfer);
}

static void update_rate(struct storage *storage) {
    int64_t now = time_monotonic(), elapsed = now - storage->rate_time;
    bool is_first_window = storage->rate_bytes == 0;
    if (elapsed >= RATE_WINDOW || (is_first_window && elapsed > 0))
        storage->transfer.bytes_per_second =
            (storage->transfer.done_bytes - storage->rate_bytes) * SECONDS(1) / elapsed;
    if (elapsed >= RATE_WINDOW) {
        storage->rate_time = now;
        storage->rate_bytes = storage->transfer.done_bytes;
    }
}

static bool on_progress(void *context, int64_t bytes) {
    struct storage *storage = context;
    struct transfer *transfer = &storage->transfer;
    if (transfer->what) {
        transfer->done_bytes = GREATER(transfer->done_bytes, storage->earlier_bytes + bytes);
        if (transfer->total_bytes > 0)
            transfer->done_bytes = LESSER(transfer->done_bytes, transfer->total_bytes);
        update_rate(storage);
        tell_transfer(storage);
    }
    return !is_cancelled(storage);
}

void storage_set_waiting(struct storage *storage, const char *reason, const char *message) {
    const struct storage_observer *observer = &storage->options.observer;
    if (reason && !storage->is_retrying)
        log_warning("storage is waiting", "cause", message);
    if (observer->on_trouble && (reason || storage->is_retrying))
        observer->on_trouble(observer->context,
                             &(struct trouble){.reason = (char *)reason, .message = (char *)message});
    storage->is_retrying = reason != NULL;
}

void storage_warn(struct storage *storage, const char *reason, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *message = text_vformat(format, values);
    va_end(values);
    const struct storage_observer *observer = &storage->options.observer;
    if (observer->on_warning)
        observer->on_warning(observer->context, reason, message);
}

static void on_retrying(void *context, const char *cause) {
    autofree char *message = cause ? text_format("%s; trying again", cause) : NULL;
    storage_set_waiting(context, cause ? REASON_STORE_UNAVAILABLE : NULL, message);
}

void storage_begin_call(struct storage *storage, int64_t patience) {
    storage->disk_use.may_come = false;
    storage->progress = (struct store_observer){.progress = on_progress,
                                                .retrying = on_retrying,
                                                .has_room = disk_has_room,
                                                .context = storage,
                                                .patience = patience,
                                                .stall = SECONDS(storage->setup->store_silence_seconds)};
    if (storage->results)
        STORE_CALL(storage->results, observe, &storage->progress);
}

void storage_announce(struct storage *storage, const char *what, int64_t total_bytes) {
    if (!what && !storage->transfer.what)
        return;
    free(storage->transfer.what);
    storage->transfer = (struct transfer){.what = text_copy(what), .total_bytes = total_bytes};
    storage->earlier_bytes = storage->rate_bytes = 0;
    storage->rate_time = time_monotonic();
    tell_transfer(storage);
}

bool storage_end_call(struct storage *storage, bool succeeded, const char *reason, const struct error *error,
                      struct trouble *trouble) {
    storage_announce(storage, NULL, 0);
    storage_set_waiting(storage, NULL, NULL);
    *trouble = (struct trouble){0};
    if (succeeded || error->code == STORE_CANCELLED)
        return succeeded;
    bool is_unavailable = error->code == STORE_UNAVAILABLE || error->code == STORE_OUTAGE;
    if (error->code == STORE_DATA_CHANGED)
        reason = REASON_DATA_CHANGED;
    if (storage->disk_use.may_come)
        reason = REASON_DISK_FULL;
    trouble->reason = text_copy(is_unavailable ? REASON_STORE_UNAVAILABLE : reason);
    trouble->message = text_copy(error->message);
    trouble->is_final = true;
    return false;
}

bool storage_goes_on(struct storage *storage, struct error *error) {
    return !is_cancelled(storage) || store_fail(error, STORE_CANCELLED, "cancelled");
}

bool storage_pause(struct storage *storage, int64_t duration, struct error *error) {
    for (int64_t end = time_monotonic() + duration, left; (left = end - time_monotonic()) > 0;) {
        if (!storage_goes_on(storage, error))
            return false;
        usleep((useconds_t)LESSER(left, PAUSE_STEP) * 1000);
    }
    return true;
}

bool storage_may_retry(struct storage *storage, struct error *error) {
    if (!store_failure_passes(error))
        return false;
    on_retrying(storage, error->message);
    bool goes_on = storage_pause(storage, RETRY_PAUSE, error);
    on_retrying(storage, NULL);
    return goes_on;
}
