// On a volume, keeps one copy of a file that several pods have in their working folders: the lowest rank's.
#include "steps.h"

#include <inttypes.h>
#include <string.h>

#define COPIED_FOLDER METADATA_FOLDER "/workdirs" // then "<attempt>/<member>", once that pod's copy is whole
#define CHUNK_SIZE (64 * KIB)

static bool are_equal(const struct round *round, const char *first, const char *second) {
    struct stat one, other;
    struct error error;
    autoclose int a = tree_open_file(round->results, first, &one, &error);
    autoclose int b = a < 0 ? -1 : tree_open_file(round->results, second, &other, &error);
    if (b < 0 || one.st_size != other.st_size)
        return false;
    autofree char *chunks = reallocate(NULL, 2, CHUNK_SIZE);
    for (int64_t done = 0; done < one.st_size; done += (int64_t)CHUNK_SIZE) {
        size_t length = LESSER(CHUNK_SIZE, (size_t)(one.st_size - done));
        if (!tree_read_at(a, chunks, length, done, &error) ||
            !tree_read_at(b, chunks + CHUNK_SIZE, length, done, &error) ||
            memcmp(chunks, chunks + CHUNK_SIZE, length) != 0 || !storage_goes_on(round->storage, &error))
            return false;
    }
    return true;
}

static void remove_with_empty_folders(const struct round *round, const char *member, const char *path) {
    struct error ignored;
    autofree char *rest = text_copy(path);
    while (tree_remove(round->results, rest, &ignored)) {
        *strrchr(rest, '/') = '\0';
        if (text_equal(rest, member) || !tree_is_empty(round->results, rest))
            return;
    }
}

// Only copies of this attempt are compared, since an older one may be about to change.
bool volume_drop_duplicates(struct round *round, struct error *error) {
    autofree char *folder = text_format(COPIED_FOLDER "/%" PRId64, round->attempt);
    autofree char *marker = text_join(folder, '/', round->owner);
    struct error ignored;
    if (tree_is_empty(round->results, round->workdir) || !tree_write(round->results, marker, "", 0, &ignored))
        return true;
    autowalk *walk = tree_walk_open(round->results, folder);
    for (const struct tree_entry *peer; (peer = tree_walk_next(walk));) {
        tree_walk_skip(walk);
        int order = member_compare_ranks(peer->name, round->owner);
        struct result_entry entry;
        for (int64_t cursor = 0; order != 0 && upload_index_next(round->uploads, &cursor, &entry);) {
            if (entry.origin != FROM_WORKDIR || !S_ISREG(entry.mode) ||
                !text_starts_with(entry.path, round->workdir))
                continue;
            autofree char *theirs = text_format("%s%s", peer->name, entry.path + strlen(round->owner));
            if (are_equal(round, entry.path, theirs))
                remove_with_empty_folders(round, order < 0 ? round->owner : peer->name,
                                          order < 0 ? entry.path : theirs);
        }
    }
    return storage_goes_on(round->storage, error);
}
