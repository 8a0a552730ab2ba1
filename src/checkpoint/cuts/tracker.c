// One pod's changes. Cuts are the job's only clock: each version is stamped with the first cut that had it,
// and each deletion with the last, which tells of any two on different pods whether the version came first.
#include <ffdl/checkpoint/cuts.h>

#include <ctype.h>
#include <string.h>

static void note_deletion(struct tracker *tracker, const struct entry *gone, int32_t cut) {
    const struct entry *last =
        tracker->deletions.count ? &tracker->deletions.items[tracker->deletions.count - 1] : NULL;
    if (last && last->cut == cut && path_is_within(gone->path, last->path))
        return;
    listing_add(&tracker->deletions, &(struct entry){.path = gone->path,
                                                     .size = tracker->cut,
                                                     .attempt = tracker->attempt,
                                                     .cut = cut,
                                                     .rank = tracker->rank});
}

// A folder's time is kept, but is no change by which a save is noticed, so its version leaves it out.
static bool is_same(const struct entry *old, const struct entry *new) {
    return old->version == new->version && (!S_ISDIR(new->mode) || old->modified == new->modified);
}

void tracker_cut(struct tracker *tracker, struct listing *found, int32_t cut) {
    FOR_EACH (old, tracker->files) {
        const struct entry *new = listing_find(found, old->path);
        if (!new || (new->mode &S_IFMT) != (old->mode & S_IFMT))
            note_deletion(tracker, old, cut);
    }
    FOR_EACH (new, *found) {
        const struct entry *old = listing_find(&tracker->files, new->path);
        bool is_unchanged = old && is_same(old, new);
        new->attempt = tracker->attempt;
        new->rank = tracker->rank;
        new->cut = is_unchanged ? old->cut : cut;
        new->is_rewritten = old && old->is_rewritten;
        if (is_unchanged)
            memcpy(new->checksum, old->checksum, sizeof new->checksum);
    }
    listing_free(&tracker->files);
    tracker->files = *found;
    *found = (struct listing){0};
    tracker->cut = cut;
}

void tracker_changes(struct tracker *tracker, int32_t committed_cut, struct listing *empty_changes) {
    FOR_EACH (deletion, tracker->deletions) {
        if (deletion->cut > committed_cut)
            listing_add(empty_changes, deletion);
        else
            entry_drop(deletion);
    }
    listing_compact(&tracker->deletions);
    FOR_EACH (entry, tracker->files)
        if (entry->cut > committed_cut || (tracker->owes_base && committed_cut == 0))
            listing_add(empty_changes, entry);
}

static bool is_new_marker(const struct tracker *tracker, const struct entry *entry) {
    return entry && entry->cut > tracker->confirmed_cut && text_ends_with(entry->path, "/" COMPLETE_MARKER);
}

static bool is_vouched_for(const struct tracker *tracker, const struct entry *entry) {
    autofree char *folder = text_copy(entry->path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        autofree char *path = text_join(folder, '/', COMPLETE_MARKER);
        const struct entry *marker = listing_find(&tracker->files, path);
        if (is_new_marker(tracker, marker) && marker->modified >= entry->modified)
            return true;
    }
    return false;
}

int64_t tracker_marker(const struct tracker *tracker) {
    const struct listing *files = &tracker->files;
    uint64_t markers = 0;
    FOR_EACH (entry, *files)
        if (is_new_marker(tracker, entry))
            markers += hash_bytes(0, entry->path, strlen(entry->path));
    for (size_t i = 0; markers && i < files->count; i++) {
        const struct entry *entry = &files->items[i];
        bool has_content = i + 1 < files->count && path_is_within(entry[1].path, entry->path);
        if (entry->cut > tracker->confirmed_cut && !has_content && !entry_is_log(entry) &&
            !is_vouched_for(tracker, entry))
            return 0;
    }
    return (int64_t)(markers >> 12); // small enough for any reader of JSON
}

// Steps, scores and hexadecimal ids differ between saves that are alike.
void save_size_add(struct save_size *size, const char *path, int64_t bytes) {
    uint64_t digest = 0;
    while (*path) {
        size_t length = strspn(path, "0123456789abcdef");
        bool is_number =
            length > 0 && (isdigit((unsigned char)*path) || !isalpha((unsigned char)path[length]));
        digest = is_number ? digest : hash_bytes(digest, path, GREATER(length, 1));
        path += GREATER(length, 1);
    }
    size->files++;
    size->bytes += bytes;
    size->names += (int64_t)(digest >> 40); // any sum of these suits any reader of JSON
}

void tracker_free(struct tracker *tracker) {
    listing_free(&tracker->files);
    listing_free(&tracker->deletions);
    *tracker = (struct tracker){0};
}
