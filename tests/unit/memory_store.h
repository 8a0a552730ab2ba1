// An object store in memory, whose requests a test can fail or hold back.
#pragma once

#include <ffdl/store.h>

// What several stores share, as several pods share a bucket.
struct memory_bucket;

RETURNS_MEMORY struct memory_bucket *memory_bucket_open(void);
void memory_bucket_close(struct memory_bucket **bucket); // after its stores
#define automemory CLEANUP(memory_bucket_close) struct memory_bucket
// As with such a store, a condition is then checked when the write is sent, but not when it lands.
void memory_bucket_ignore_conditions(struct memory_bucket *bucket, bool ignores);

// Writes and deletions that were held back, oldest first. They outlive their stores.
size_t memory_bucket_count_late(const struct memory_bucket *bucket);
bool memory_bucket_land(struct memory_bucket *bucket, size_t index); // false if its condition failed
void memory_bucket_drop(struct memory_bucket *bucket, size_t index);

// Each object of a batch or a deletion is one request. A listing's key is its folder.
enum memory_request { MEMORY_LIST, MEMORY_READ, MEMORY_WRITE, MEMORY_REMOVE };

// All but the first fail the call with STORE_OUTAGE. For a read they are all the same.
enum memory_fate {
    MEMORY_SERVED,
    MEMORY_FAILED,     // it has no effect
    MEMORY_UNANSWERED, // it takes effect now
    MEMORY_LATE,       // it takes effect with memory_bucket_land
};

// May use other stores of the bucket, so that their requests come between this store's.
typedef enum memory_fate memory_hook(void *context, enum memory_request request, const char *key);

RETURNS_MEMORY struct object_store *memory_store_open(struct memory_bucket *bucket);
void memory_store_hook(struct object_store *store, memory_hook *hook, void *context);
