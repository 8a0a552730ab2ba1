// The files of a generation, or a pod's changes to them.
#pragma once

#include <ffdl/checkpoint/generations.h>

#define LISTING_LIMIT 1000000 // entries
#define COMPLETE_MARKER ".complete"

// One version of a file, folder or link, or its deletion.
struct entry {
    char *path; // below the results
    char *link;
    int64_t size;     // of a deletion: the last cut at which the path was there
    int64_t modified; // nanoseconds
    // The three name the object with its bytes, which is never overwritten with others.
    uint64_t version; // changes when the file does, on the disk where it was written
    int32_t attempt;
    int32_t cut; // the first that had it
    int32_t rank;
    uint16_t mode;     // with the kind; 0 for a deletion
    bool is_fresh;     // in a merge: it comes from a part
    bool is_rewritten; // on a disk: the command has written over this path while it was held
    char checksum[OBJECT_CHECKSUM_SIZE]; // of a file, once it is in the store
};

// In the order of path_order, and then of ranks. Where pods wrote to one path, each has its entry.
struct listing {
    struct entry *items;
    size_t count;
};

int path_order(const char *a, const char *b); // what a folder holds comes straight after it
struct entry *listing_add(struct listing *listing, const struct entry *entry); // a copy
bool listing_check_count(size_t count, struct error *error);                   // against LISTING_LIMIT
void listing_sort(struct listing *listing);
size_t listing_seek(const struct listing *listing, const char *path); // the first entry that is not before it
struct entry *listing_find(const struct listing *listing, const char *path);
void entry_drop(struct entry *entry); // listing_compact closes the gaps
void listing_compact(struct listing *listing);
void listing_free(struct listing *listing);
#define autolist CLEANUP(listing_free) struct listing

bool entry_is_log(const struct entry *entry); // which holds up no cut, and is no save by itself
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length);

// Its text is a line of JSON, and then a line for each entry. Both read what nobody vouches for.
bool listing_write(int descriptor, json_object *header, const struct listing *const *listings, uint64_t *hash,
                   struct error *error); // the listings end with NULL
bool listing_read(int descriptor, json_object **header, struct listing *listing, struct error *error);

// The same, as it arrives.
struct listing_reader {
    struct listing *listing; // to add to
    json_object *header;
    struct buffer line;
};

bool listing_reader_take(void *reader, const void *bytes, size_t length, struct error *error);
bool listing_reader_end(const struct listing_reader *reader, struct error *error);
void listing_reader_free(struct listing_reader *reader);

struct merge_outcome {
    int64_t changes; // but to logs
    int64_t saved_bytes;
    bool has_removed;
    char *conflict; // a path to which pods wrote different bytes
};

// Applies all pods' changes after the commit's cut to a generation's files, and empties `changes`.
void listing_merge(struct listing *files, struct listing *changes, const struct commit *commit,
                   struct merge_outcome *outcome);
// Leaves one entry a path: what that rank gets. With `own`, only what it and rank 0 wrote. Each then has
// the lowest rank that wrote those bytes there.
void listing_select(struct listing *files, int32_t rank, bool own);
