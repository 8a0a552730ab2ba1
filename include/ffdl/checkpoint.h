// A job's checkpoints, as generations: what all its pods' checkpoint folders held at one moment. This is what
// readers of a store need; docs/formats.md has the layout.
#pragma once

#include <ffdl/store.h>

#define CHECKPOINTS_FOLDER "checkpoints" // below the results
#define COMMITS_FOLDER ".ffdl/commits/"  // the last key there is the record that holds
#define COMMIT_SIZE_LIMIT (64 * KIB)

// Why a generation is taken for a whole save. One with none is unconfirmed.
#define CONFIRMED_BY_STEP "Step"        // training made a later step, and nothing was added
#define CONFIRMED_BY_QUIET "Quiet"      // nothing was added for a good while, in a job that shows no steps
#define CONFIRMED_BY_MARKER "Marker"    // every pod wrote .complete last
#define CONFIRMED_BY_END "End"          // every command succeeded
#define CONFIRMED_BY_RESUMING "Resumed" // a later attempt began from it, and saved again
#define CONFIRMED_AS_START "Start"      // generation 0

struct generation {
    int64_t number; // 0 is what the job started from
    int64_t attempt;
    int64_t time;
    int64_t step;
    int64_t total_steps;
    int64_t files;
    int64_t bytes;
    int64_t saved_bytes; // those that changed for it
    char *confirmed_by;
    bool is_cut_short; // a process was killed before it was confirmed, so it is restored only on request
    bool is_doubted;   // confirmed by a quiet that a killed process may have caused
    char *listing;     // the key of its listing. On a volume: the digest of its folder
    int64_t listing_size;
};

// The record that commits generations.
struct commit {
    int64_t version;
    int64_t attempt;
    int64_t sequence; // within that attempt
    char *roster;
    int64_t pods;       // that have folders of their own. On a volume: that share this one
    int64_t deciders;   // how many of those, from rank 0, must succeed for the job to
    int64_t restored;   // the generation that the attempt began from
    int64_t rejected;   // one that it went back from, or 0
    int64_t head;       // the one that the job would resume from
    int64_t cut;        // the attempt's changes up to this one are in the head
    int64_t save_gap;   // milliseconds between saves, once several have been seen
    bool is_sealed;     // the attempt has ended, and what it left is accounted for
    bool is_going_back; // on a volume: until the head is in place of
    int64_t set_aside;  // this generation
    LIST_OF(struct generation) generations; // those that are kept, oldest first
};

extern const struct record_type generation_type, commit_type;

bool commit_parse(struct commit *empty_commit, const char *text, size_t length, struct error *error);
// Leaves it empty, with no version, if the store has none.
bool commit_read(struct object_store *results, struct commit *empty_commit, struct error *error);
void commit_clear(struct commit *commit);
#define autocommit CLEANUP(commit_clear) struct commit
const struct generation *commit_find(const struct commit *commit, int64_t number); // NULL unless it is kept

// A file, folder or link of a generation, under its plain name.
struct generation_file {
    const char *path; // below the results
    mode_t mode;      // with the kind
    int64_t size;
    int64_t modified;
    const char *link; // a symlink's target
    const char *key;  // of a file's bytes
};

// In the order of their paths. Not for a volume, whose generations are folders.
bool generation_visit(struct object_store *results, const struct generation *generation,
                      bool (*visit)(void *context, const struct generation_file *file, struct error *error),
                      void *context, struct error *error);
