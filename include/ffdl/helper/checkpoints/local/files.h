// Scans a pod's checkpoint files, holds and uploads those of a cut, and restores those of a generation.
#pragma once

#include <ffdl/helper/checkpoints/local/saved_state.h>

// ---- scan.c

// `found` is optional.
bool scan_checkpoints(struct checkpoints *self, int64_t now, struct scan_summary *summary,
                      struct listing *found, struct error *error);
void note_summary(struct checkpoints *self, const struct scan_summary *summary);
void checkpoints_note_progress(struct checkpoints *self);
int64_t quiet_of(const struct checkpoints *self);
bool scan_directly(struct checkpoints *self, folders_visit *visit, void *context, struct error *error);
bool take_baseline(struct checkpoints *self, const struct listing *restored, struct error *error);
// Makes what the folders hold now the final cut, and says in the part whether that is confirmed.
bool take_final_cut(struct checkpoints *self, struct part *part, struct error *error);

// ---- hold.c

bool hold_files(struct checkpoints *self, struct error *error);
bool hold_upload(struct checkpoints *self, struct error *error);
void hold_note_log(struct checkpoints *self, const struct entry *entry); // if it is one, to be extended later
void hold_release(struct hold *hold);

// ---- throttling.c

struct throttling {
    int64_t time, throttled; // milliseconds: of the monotonic clock, and that the cgroup has been stopped for
};

enum throttled_work { THROTTLED_UPLOAD, THROTTLED_DROPPED_UPLOAD, THROTTLED_RESTORE };

struct throttling throttling_before(int64_t bytes); // a transfer of that size
void warn_if_throttled(struct checkpoints *self, struct throttling before, enum throttled_work work);
char *throttling_explain(struct throttling before, struct throttling after,
                         enum throttled_work work); // or NULL

// ---- restore.c

bool restore_files(struct checkpoints *self, struct object_store *store, struct listing *wanted,
                   struct error *error);
// The same from the job's own store, and as far as can be from the order's other pods, which do likewise.
bool restore_with_peers(struct checkpoints *self, const struct order *order, struct listing *wanted,
                        struct error *error);
struct ring ring_of(const struct checkpoints *self, const struct order *order);
// Makes what the helper has put there the command's own, since only an owner can set a mode or a time.
void hand_over_files(const struct checkpoints *self);
bool prune_files(struct checkpoints *self, const struct generation *generation, int32_t cut,
                 struct error *error);
