// The thread that stores checkpoints while the command runs, so that they never wait behind other files.
#pragma once

#include <ffdl/helper/metrics.h>
#include <ffdl/helper/storage.h>

struct watcher;

// Wakes `news` when it has any. Of the options' observer, only on_warning is used.
struct watcher *watcher_start(const struct own_pod *pod, const struct storage_options *options,
                              struct metrics_follower *metrics, uv_async_t *news, struct error *error);

// ---- On the loop

// `has_finished`: the command has succeeded, and what it left is stored.
void watcher_follow(struct watcher *self, int64_t attempt, bool is_running, bool has_finished,
                    bool is_broken);
void watcher_take_store(struct watcher *self); // as storage_take_store
void watcher_describe(struct watcher *self,
                      struct checkpoints_news *empty_news); // the caller frees its delay
// A later attempt has begun on a volume that the command still writes to, as when its node was cut off.
bool watcher_is_superseded(struct watcher *self);

// Between pods. Each `empty` is the caller's to clear.
struct offers *watcher_offers(const struct watcher *self);
void watcher_take_directive(struct watcher *self, const struct directive *directive);
void watcher_tell_status(struct watcher *self, struct cut_status *empty);
bool watcher_tell_directive(struct watcher *self, size_t rank,
                            struct directive *empty); // false: it leads none
void watcher_take_status(struct watcher *self, size_t rank, const struct cut_status *status);

// ---- On the worker's thread, while no command runs

struct checkpoints *watcher_lend(struct watcher *self); // waits until the thread has let go of them
void watcher_take_back(struct watcher *self);
