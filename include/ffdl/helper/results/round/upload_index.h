// This pod's list of results, and which version of each file is stored. The upload index is a file, so that
// it outlives the process and takes little memory. It has one writer at a time.
#pragma once

#include <ffdl/export/result_list.h>

struct upload_index;

// Makes the file if it is missing. A damaged one is cut off at the damage, which only costs uploads.
struct upload_index *upload_index_open(int folder, const char *name, struct error *error);
void upload_index_close(struct upload_index **uploads);
#define autouploads CLEANUP(upload_index_close) struct upload_index
int upload_index_descriptor(const struct upload_index *uploads);

bool upload_index_find(struct upload_index *uploads, const char *path, struct result_entry *entry);
bool upload_index_put(struct upload_index *uploads, const struct result_entry *entry, struct error *error);
// Visits all but the forgotten. Start *cursor at 0. upload_index_put may be called meanwhile.
bool upload_index_next(struct upload_index *uploads, int64_t *cursor, struct result_entry *entry);

// Marks last until the upload index is closed.
void upload_index_mark(struct upload_index *uploads, const char *path);
bool upload_index_is_marked(const struct upload_index *uploads, const char *path);
