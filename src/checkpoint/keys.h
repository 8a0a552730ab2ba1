// Where things lie in a store, and what this module's files share.
#pragma once

#include <ffdl/checkpoint.h>

#define OBJECTS_FOLDER ".ffdl/objects/" // then <attempt>/<cut>/

// The order of an attempt's commits: its starts, its cuts, what its deciders left, and what all did.
#define SEQUENCE_OF_CUTS 1000000
#define SEQUENCE_DECIDED ((int64_t)9999999998)
#define SEQUENCE_SEALED ((int64_t)9999999999)

RETURNS_MEMORY char *commit_key(const struct commit *commit);
RETURNS_MEMORY char *fence_key(int64_t attempt);
RETURNS_MEMORY char *object_key(int64_t attempt, int64_t cut, uint64_t name);
RETURNS_MEMORY char *parts_folder(int64_t attempt, int64_t cut);
RETURNS_MEMORY char *sealer_key(int64_t attempt, bool is_last, bool is_decider);
bool key_parse(const char *key, int64_t *attempt, int64_t *cut); // of anything in OBJECTS_FOLDER
// Keys that may not delete only leave garbage behind.
bool remove_if_allowed(struct object_store *store, const struct texts *keys, struct error *error);

// ---- documents.c: listings and parts in the store

struct parts {
    struct part *items;
    size_t count;
};

// Stores the files as that generation's listing, and counts them. Does nothing if it is the same as before.
bool listing_store(struct history *history, int64_t attempt, int32_t cut, const struct listing *files,
                   struct generation *generation, struct error *error);
// How many pods have stored a part of the commit's attempt, and how many of those decide.
bool parts_count(struct history *history, int32_t cut, int64_t *pods, int64_t *deciders, struct error *error);
bool parts_fetch(struct history *history, int32_t cut, struct parts *parts, struct listing *changes,
                 struct error *error);
void parts_free(struct parts *parts);

// ---- publish.c and garbage.c

int compare_hashes(const void *a, const void *b);
bool publish_head(struct history *history, bool may_remove, struct error *error);
bool collect_garbage(struct history *history, struct error *error);
