// Cuts a reply into its objects as its bytes arrive, so that no more than one is held at a time.
#pragma once

#include <ffdl/kube/informer.h>

#define OBJECT_LIMIT (8 * MIB) // the API server takes requests of at most 3 MiB

enum split_kind {
    SPLIT_EVENTS, // of a watch, which has one on each line
    SPLIT_ITEMS,  // of a list
};

struct splitter {
    enum split_kind kind;
    void (*on_object)(void *context, struct span object);
    void *context;
    struct buffer envelope; // what lies outside the array of a list's items

    struct buffer object;
    int depth;
    bool in_items;
    bool in_object;
    bool in_string;
    bool after_backslash;
};

bool splitter_feed(struct splitter *splitter, const char *data, size_t length); // false past a limit
void splitter_reset(struct splitter *splitter); // frees what it holds, ready for another reply
