// A table of paths that holds only their fingerprints: 16 bytes a slot, where uthash would take over 100.
#pragma once

#include <ffdl/base.h>

struct path_slot {
    uint64_t key; // 0 while the slot is free
    uint64_t value : 63;
    bool is_marked : 1;
};

struct path_table {
    struct path_slot *slots;
    size_t capacity;
    size_t count;
};

struct path_slot *path_table_find(const struct path_table *table, const char *path);
struct path_slot *path_table_add(struct path_table *table, const char *path); // moves the other slots
struct path_slot *path_table_add_key(struct path_table *table, uint64_t key); // a path's fingerprint_text
void path_table_free(struct path_table *table);
#define autopaths CLEANUP(path_table_free) struct path_table
