// Results in a bucket: staged uploads that a later attempt fences off, conflicts between pods, and restoring.
#pragma once

#include <ffdl/helper/results/round.h>

// ---- names.c: how a staged object gets its name

struct holder {
    bool exists;
    int64_t attempt; // 0 if we did not write it
    char member[NAME_MAX + 1];
    char etag[256];
    char checksum[OBJECT_CHECKSUM_SIZE];
};

// A file that is staged, and to be copied to its name.
struct staged {
    char *path;
    char *key;     // the name
    char *if_etag; // what that holds
    bool is_done;
    // Of the staged object, if this round made it.
    char *etag, *checksum;
    int64_t size;
};

RETURNS_MEMORY char *conflict_key(const char *member, const char *path);
RETURNS_MEMORY char *round_label(const struct round *round);
bool find_holder(struct round *round, const char *key, struct holder *holder, struct error *error);
// At least those in this pod's folder and at the paths of its list. The whole job's grow with its pods.
bool list_own_objects(struct round *round, object_visit *visit, void *context, struct error *error);
bool have_same_bytes(const struct holder *first, const struct holder *second);
// Fails with STORE_CONDITION_FAILED unless `from` still holds that.
bool copy_fenced(struct round *round, const char *from, const struct holder *held, const char *to,
                 const char *if_etag, struct error *error);
bool may_be_contested(const struct round *round, const struct result_entry *entry);
bool note_named(struct round *round, struct result_entry *entry, const struct object *object,
                struct error *error);
bool publish_staged(struct round *round, struct staged *files, size_t count, struct error *error);

// ---- fence.c

RETURNS_MEMORY char *staging_key(const char *member, int64_t attempt, const char *path);
bool fence_begin(struct round *round, struct error *error); // once for an attempt
bool fence_holds(struct round *round, struct error *error);
bool remove_fenced(struct round *round, const struct texts *keys, struct error *error);
bool remove_own(struct round *round, const struct texts *keys, struct error *error); // no later attempt's
bool purge_staging(struct round *round, const char *member, int64_t up_to_attempt, struct error *error);
bool list_publish(struct round *round, struct error *error);        // if it has changed
bool purge_earlier_lists(struct round *round, struct error *error); // once this attempt's is published

// ---- direct.c, restore.c, send.c and settle.c

// Of the whole job, in a bucket that keeps them. Only a cancellation fails it.
bool remove_old_versions(struct round *round, struct error *error);
#define RESTORED_FILE "restored" // once it is done
bool restore_results(struct round *round, struct error *error);
bool inherit_unless_restored(struct round *round, struct error *error); // for the store pod
// Stores a pending file with no staged copy, if it may. Otherwise, or after a fault of its own, it stays
// pending.
bool send_directly(struct round *round, struct result_entry *entry, struct error *error);
int open_to_send(struct round *round, const struct result_entry *entry,
                 struct stat *status); // or leaves it out
bool may_extend_stored(const struct result_entry *entry, int64_t size);
bool send_files(struct round *round, struct error *error);
bool pass_on_deletions(struct round *round, bool only_in_the_way, struct error *error);
bool find_overwritten(struct round *round, struct error *error); // and makes them pending
bool settle_with_peers(struct round *round, struct error *error);
