// A job's generations in a store: reads and commits them, publishes the head under plain names, and deletes
// what none refers to. docs/formats.md has the layout.
#pragma once

#include <ffdl/checkpoint/generations/listing.h>

#define CHECKPOINTS_FOLDER "checkpoints" // below the results
#define COMMITS_FOLDER ".ffdl/commits/"  // the last key there is the record that holds
// Then "<attempt>/". Its keys are never deleted, or a slow pod would be chosen for work that is done.
#define ELECTIONS_FOLDER ".ffdl/elections/"
#define COMMIT_SIZE_LIMIT (64 * KIB)

// The last, or the last of that roster. Leaves it empty, with no version, if the store has none.
bool commit_read(struct object_store *results, const char *roster, struct commit *empty_commit,
                 struct error *error);
// Not for a volume, whose generations are folders.
bool listing_fetch(struct object_store *results, const struct generation *generation, struct listing *files,
                   struct error *error);
RETURNS_MEMORY char *entry_key(const struct entry *entry); // of a file's bytes

// Zero but for the first three to begin with.
struct history {
    struct object_store *store;
    int scratch;               // a private folder
    const struct texts *paths; // the plain names of checkpoint.paths
    struct commit commit;
    struct etag_facts {
        uint64_t *items; // in order, each of an ETag and the checksum that it is known to stand for
        size_t count;
    } published;

    // News for the caller, who clears it.
    bool has_removed;
    char *conflict;
    char *unpublished; // why a file has no plain name
};

void history_clear(struct history *history);
bool history_put_part(struct history *history, int32_t cut, const struct part *part,
                      const struct listing *changes, struct error *error);

// Rank 0, before an attempt. Fences earlier ones, and reads the commit, which may be of this roster already.
bool history_fence(struct history *history, int64_t attempt, struct error *error);
bool history_settle(struct history *history, int64_t now, struct error *error); // what the last attempt left
// Makes these files generation 0, in a history that has no commit.
bool history_create(struct history *history, int64_t attempt, struct listing *files, int64_t now,
                    struct error *error);
// Commits the head as the start of that attempt.
bool history_begin(struct history *history, int64_t attempt, const char *roster, int64_t pods,
                   int64_t deciders, struct error *error);
// Without the store, which is empty: what history_begin would commit there. Any pod writes it later.
void history_assume_start(struct history *history, int64_t attempt, const char *roster, int64_t pods,
                          int64_t deciders, int64_t now);
bool history_write_start(struct history *history, struct error *error);              // unless another pod has
bool history_join(struct history *history, const char *roster, struct error *error); // no version: not yet

bool history_commit(struct history *history, int32_t cut, int64_t save_gap, struct save_pattern usual_save,
                    int64_t now, struct error *error);
bool history_note_soundness(struct history *history, struct soundness soundness, struct error *error);
// Any pod, after its final part. One of the last to come commits what the attempt left.
bool history_seal(struct history *history, int64_t rank, int64_t now, struct error *error);
// After a commit, unless a later one is there: renews the plain names, and deletes what nothing refers to.
bool history_tidy(struct history *history, struct error *error);

// For volumes, whose generations are folders.
bool commit_write(struct object_store *results, struct commit *commit, const char *if_etag,
                  struct error *error);
// Removes the records before it, if it is the last.
bool commit_supersede(struct object_store *results, const struct commit *commit, bool *is_last,
                      struct error *error);
