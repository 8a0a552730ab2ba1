#include "snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// FNV-1a. Should two paths ever collide, the snapshot fails its check.
static uint64_t key_of(const char *below) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *below; below++)
        hash = (hash ^ (uint8_t)*below) * 0x100000001b3;
    return hash;
}

static int compare_keys(const void *first, const void *second) {
    const struct index_entry *a = first, *b = second;
    return (a->key > b->key) - (a->key < b->key);
}

bool entry_matches(const struct index_entry *entry, const struct stat *found) {
    return (entry->mode & S_IFMT) == (found->st_mode & S_IFMT) && entry->size == found->st_size &&
           entry->modified == modified_time(found);
}

void entry_note_live(struct index_entry *entry, const struct stat *live) {
    entry->live_inode = live->st_ino;
    entry->live_changed = changed_time(live);
}

bool index_add(struct file_call *call, struct index *index, const char *below, const struct stat *found) {
    if (index->count == FILE_ENTRY_LIMIT)
        return call_fail(call, E2BIG, "the checkpoint folders hold more than %d files; keep fewer there",
                         FILE_ENTRY_LIMIT);
    struct index_entry *entry = LIST_APPEND(*index);
    *entry =
        (struct index_entry){key_of(below), found->st_size, modified_time(found), .mode = found->st_mode};
    entry_note_live(entry, found);
    return true;
}

struct index_entry *index_find(const struct index *index, const char *below) {
    struct index_entry wanted = {key_of(below)};
    return index->count ? bsearch(&wanted, index->items, index->count, sizeof wanted, compare_keys) : NULL;
}

// Not by file_replace: NFS reports a full disk only on closing, and the temporary file must have one
// name, to be reused.
bool index_write(struct file_call *call, struct index *index, const char *folder) {
    if (index->count)
        qsort(index->items, index->count, sizeof *index->items, compare_keys);
    autofree char *path = text_join(folder, '/', INDEX_NAME);
    autofree char *temp = text_join(path, '.', "draft");
    int file = open(temp, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool is_written = file >= 0 && file_write_all(file, index->items, index->count * sizeof *index->items);
    if (file >= 0 && close(file) == 0 && is_written && rename(temp, path) == 0)
        return true;
    error_from_errno(&call->error, "cannot write %s", path);
    unlink(temp);
    return false;
}

bool index_read(struct file_call *call, struct index *empty_index, const char *folder) {
    autofree char *path = text_join(folder, '/', INDEX_NAME);
    autoclose int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat found;
    if (file < 0 || fstat(file, &found) != 0)
        return error_from_errno(&call->error, "cannot open the snapshot %s", folder);
    size_t size = (size_t)found.st_size, count = size / sizeof(struct index_entry);
    if (size % sizeof(struct index_entry) != 0 || count > FILE_ENTRY_LIMIT)
        return call_fail(call, ESTALE, "%s is damaged", path);
    autofree struct index_entry *items = reallocate(NULL, count + 1, sizeof *items);
    errno = ESTALE; // if it is short
    if (read(file, items, size) != (ssize_t)size)
        return error_from_errno(&call->error, "cannot read %s", path);
    *empty_index = (struct index){STEAL(items), count};
    return true;
}
