#include <ffdl/export/result_list.h>
#include <ffdl/helper/storage/session/path_table.h>

#include <stdlib.h>

static struct path_slot *slot_for(const struct path_table *table, uint64_t key) {
    size_t at = key % table->capacity;
    while (table->slots[at].key && table->slots[at].key != key)
        at = (at + 1) % table->capacity;
    return &table->slots[at];
}

static void grow(struct path_table *table) {
    struct path_table larger = {.capacity = GREATER(table->capacity * 3 / 2, 256), .count = table->count};
    larger.slots = allocate(larger.capacity * sizeof *larger.slots);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].key)
            *slot_for(&larger, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = larger;
}

struct path_slot *path_table_find(const struct path_table *table, const char *path) {
    struct path_slot *slot = table->count ? slot_for(table, fingerprint_text(path)) : NULL;
    return slot && slot->key ? slot : NULL;
}

struct path_slot *path_table_add(struct path_table *table, const char *path) {
    return path_table_add_key(table, fingerprint_text(path));
}

struct path_slot *path_table_add_key(struct path_table *table, uint64_t key) {
    if (table->count >= table->capacity * 4 / 5)
        grow(table);
    struct path_slot *slot = slot_for(table, key);
    table->count += !slot->key;
    slot->key = key;
    return slot;
}

void path_table_free(struct path_table *table) {
    free(table->slots);
    *table = (struct path_table){0};
}
