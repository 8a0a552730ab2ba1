#pragma once

#include <ffdl/store.h>

// Makes one call on the store for each JSON line of stdin, and prints one line for each.
bool serve_store_session(struct object_store *store, const char *(*name_failure)(int code));
