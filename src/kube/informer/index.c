#include <ffdl/kube/informer.h>

#include <uthash.h>
#include <utlist.h>

struct index_bucket {
    UT_hash_handle hh;
    struct index_entry *entries;
    char key[];
};

static struct index_bucket *find_bucket(const struct index *index, const char *key) {
    struct index_bucket *bucket = NULL;
    HASH_FIND_STR(index->buckets, key, bucket);
    return bucket;
}

void index_add(struct index *index, const char *key, struct index_entry *entry, void *item) {
    struct index_bucket *bucket = find_bucket(index, key);
    if (!bucket) {
        size_t size = strlen(key) + 1;
        bucket = allocate(sizeof *bucket + size);
        memcpy(bucket->key, key, size);
        HASH_ADD_STR(index->buckets, key, bucket);
    }
    entry->item = item;
    entry->bucket = bucket;
    DL_APPEND(bucket->entries, entry);
}

void index_remove(struct index *index, struct index_entry *entry) {
    struct index_bucket *bucket = STEAL(entry->bucket);
    if (!bucket)
        return;
    DL_DELETE(bucket->entries, entry);
    if (bucket->entries)
        return;
    HASH_DEL(index->buckets, bucket);
    free(bucket);
}

const struct index_entry *index_find(const struct index *index, const char *key) {
    const struct index_bucket *bucket = find_bucket(index, key);
    return bucket ? bucket->entries : NULL;
}
