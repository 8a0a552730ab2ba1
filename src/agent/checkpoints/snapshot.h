// A snapshot is a plain tree that mirrors the roots, and an index of what each node was when it was taken.
// Its files are hard links to the live ones, or its own copies, which it may share with other snapshots.
#pragma once

#include "operations.h"

// At the top of a snapshot. No root's name starts with a dot.
#define INDEX_NAME ".index-v1" // written last and removed first, so a tree that has it is whole
#define FINISHED ""            // the endings of a snapshot's name
#define LINKED ".linked"
#define MOVING ".moving"

// ---- index.c

// The index is these, sorted by key. It has no paths, so that 100,000 files take under 5 MiB.
struct index_entry {
    uint64_t key; // a hash of the path below $RESULT_DIR
    int64_t size;
    int64_t modified;
    // The live file that had these bytes, and its ctime then, which no program can set back.
    uint64_t live_inode;
    int64_t live_changed;
    uint32_t mode;
    uint32_t is_rewritten; // the command has been seen to rewrite this file in place
};

struct index {
    struct index_entry *items;
    size_t count;
};

bool index_add(struct file_call *call, struct index *index, const char *below, const struct stat *found);
struct index_entry *index_find(const struct index *index, const char *below); // once written or read; or NULL
bool index_write(struct file_call *call, struct index *index, const char *folder);
bool index_read(struct file_call *call, struct index *empty_index, const char *folder);
bool entry_matches(const struct index_entry *entry, const struct stat *found); // in kind, size and time
void entry_note_live(struct index_entry *entry, const struct stat *live);

// ---- snapshot.c

struct snapshot {
    char *folder;
    struct index index;
};

void snapshot_clear(struct snapshot *snapshot);
#define autosnapshot CLEANUP(snapshot_clear) struct snapshot

struct snapshot snapshot_named(const struct file_call *call, int64_t number, const char *ending);
struct snapshot snapshot_earlier(struct file_call *call); // with an empty index if there is none
bool snapshot_has(const struct snapshot *snapshot, const char *name);
bool snapshot_remove(struct file_call *call, const char *folder);

// `below` is a path from the slash after $RESULT_DIR, or after the snapshot's folder.
const char *below_results(const struct file_call *call, const char *path);
char *live_path(const struct file_call *call, const char *below);
char *snapshot_path(const struct snapshot *snapshot, const char *below);
bool is_folder_or_missing(struct file_call *call, const char *below); // ENOTDIR for a symlink too

// Whether the snapshot's file at that path is known to have the bytes of this live one.
bool snapshot_holds(const struct snapshot *snapshot, const char *below, const struct stat *live);
// If so, gives that file the name `to` as well.
bool snapshot_share(const struct snapshot *snapshot, const char *below, const struct stat *live,
                    const char *to);

// Starts it afresh, with the roots' folders and an index. `take` gets each file and link, and its entry.
struct taking {
    struct snapshot *snapshot;
    struct snapshot *earlier;
    bool (*take)(struct file_call *call, struct taking *taking, const struct node *node, const char *to,
                 struct index_entry *entry);
    int64_t copied_bytes;
};

bool snapshot_take(struct file_call *call, struct taking *taking);
bool snapshot_verify(struct file_call *call, struct snapshot *snapshot); // ESTALE if it is not as indexed
bool snapshot_finish(struct file_call *call, struct snapshot *snapshot); // as the request's `number`
