// Listings in memory.
#include <ffdl/checkpoint/generations/listing.h>

#include <stdlib.h>

static int weight_of(char letter) {
    return letter == '/' ? 1 : letter ? (unsigned char)letter + 1 : 0;
}

int path_order(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return weight_of(*a) - weight_of(*b);
}

struct entry *listing_add(struct listing *listing, const struct entry *entry) {
    struct entry *copy = LIST_APPEND(*listing);
    *copy = *entry;
    copy->path = text_copy(entry->path);
    copy->link = text_copy(entry->link);
    return copy;
}

bool listing_check_count(size_t count, struct error *error) {
    return count <= LISTING_LIMIT ||
           store_fail(error, STORE_INVALID, "the checkpoints are over the limit of %d files", LISTING_LIMIT);
}

static int compare_entries(const void *first, const void *second) {
    const struct entry *a = first, *b = second;
    int order = path_order(a->path, b->path);
    return order ? order : a->rank != b->rank ? (a->rank < b->rank ? -1 : 1) : b->is_fresh - a->is_fresh;
}

void listing_sort(struct listing *listing) {
    if (listing->count > 1)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_entries);
}

size_t listing_seek(const struct listing *listing, const char *path) {
    size_t low = 0, high = listing->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (path_order(listing->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct entry *listing_find(const struct listing *listing, const char *path) {
    size_t at = listing_seek(listing, path);
    return at < listing->count && text_equal(listing->items[at].path, path) ? &listing->items[at] : NULL;
}

// The path stays, so that the listing can still be searched.
void entry_drop(struct entry *entry) {
    entry->attempt = -1;
}

void listing_compact(struct listing *listing) {
    size_t kept = 0;
    FOR_EACH (entry, *listing) {
        if (entry->attempt >= 0) {
            listing->items[kept++] = *entry;
        } else {
            free(entry->path);
            free(entry->link);
        }
    }
    listing->count = kept;
}

void listing_free(struct listing *listing) {
    FOR_EACH (entry, *listing) {
        free(entry->path);
        free(entry->link);
    }
    free(listing->items);
    *listing = (struct listing){0};
}

bool entry_is_log(const struct entry *entry) {
    return S_ISREG(entry->mode) && is_log_name(entry->path);
}

// FNV-1a, with a last mix so that sums of hashes do not cancel. Every scan hashes each file.
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length) {
    uint64_t hash = seed ^ 0xcbf29ce484222325;
    for (const unsigned char *at = bytes; length-- > 0; at++)
        hash = (hash ^ *at) * 0x100000001b3;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}
