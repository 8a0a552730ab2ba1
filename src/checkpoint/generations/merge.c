// Joins the pods' changes as one shared file system would have.
#include <ffdl/checkpoint/generations/listing.h>

#include <stdlib.h>

struct merge {
    struct listing *files;
    int32_t attempt;
    int64_t pods;
    int32_t *newest; // by rank: the last cut for which it wrote a file
    struct merge_outcome *outcome;
};

static bool is_dropped(const struct entry *entry) {
    return entry->attempt < 0;
}

static int32_t cut_of(const struct merge *merge, const struct entry *entry) {
    return entry->attempt == merge->attempt ? entry->cut : 0;
}

static void find_newest(struct merge *merge) {
    merge->newest = allocate((UINT16_MAX + 1) * sizeof *merge->newest);
    FOR_EACH (entry, *merge->files)
        if (!S_ISDIR(entry->mode) && !entry_is_log(entry))
            merge->newest[entry->rank] = GREATER(merge->newest[entry->rank], cut_of(merge, entry));
}

// Another pod's file goes only if it was there before the deletion, and is not of that pod's latest save:
// learners that go at their own paces may each rotate folders of the same names.
static bool deletes(const struct merge *merge, const struct entry *deletion, const struct entry *entry) {
    int32_t cut = cut_of(merge, entry);
    bool came_first = cut <= deletion->size;
    if (entry->rank == deletion->rank || cut == 0)
        return came_first;
    return S_ISDIR(entry->mode) || (came_first && merge->newest[entry->rank] > cut);
}

static void apply_deletion(const struct merge *merge, const struct entry *deletion) {
    const struct listing *files = merge->files;
    for (size_t i = listing_seek(files, deletion->path);
         i < files->count && path_is_within(files->items[i].path, deletion->path); i++) {
        struct entry *entry = &files->items[i];
        if (is_dropped(entry) || !deletes(merge, deletion, entry))
            continue;
        merge->outcome->has_removed = true;
        merge->outcome->changes += !entry->is_fresh && !entry_is_log(entry);
        entry_drop(entry);
    }
}

static bool have_same_content(const struct entry *a, const struct entry *b) {
    return (a->mode & S_IFMT) == (b->mode & S_IFMT) && text_equal(a->checksum, b->checksum) &&
           text_equal(a->link, b->link);
}

static bool differ_among(const struct entry *group, size_t count, bool fresh) {
    const struct entry *first = NULL;
    for (const struct entry *entry = group; entry < group + count; entry++) {
        if (entry->is_fresh != fresh)
            continue;
        if (first && !have_same_content(first, entry))
            return true;
        first = first ? first : entry;
    }
    return false;
}

static void count_change(const struct merge *merge, const struct entry *fresh, const struct entry *old) {
    bool is_known = old && (S_ISDIR(fresh->mode) ? S_ISDIR(old->mode) : old->version == fresh->version);
    if (is_known || entry_is_log(fresh))
        return;
    merge->outcome->changes++;
    merge->outcome->saved_bytes += S_ISREG(fresh->mode) ? fresh->size : 0;
}

// The entries of one path. Changed beats unchanged, unless each pod is known to keep a file of its own there.
static void merge_path(const struct merge *merge, struct entry *group, size_t count) {
    const struct entry *old = NULL, *fresh = NULL;
    for (const struct entry *entry = group + count; entry-- > group;)
        *(entry->is_fresh ? &fresh : &old) = entry;
    if (!fresh)
        return;
    count_change(merge, fresh, old);
    bool is_per_rank = differ_among(group, count, false);
    if (!merge->outcome->conflict && !entry_is_log(fresh) && differ_among(group, count, true))
        merge->outcome->conflict = text_copy(group->path);
    for (struct entry *entry = group; entry < group + count; entry++) {
        // A rank that has left the job must not come back to a file older than the others'.
        bool is_replaced = (entry > group && entry[-1].rank == entry->rank) || entry->rank >= merge->pods;
        bool is_twin = entry->is_fresh && entry != fresh && have_same_content(fresh, entry);
        if (entry->is_fresh ? is_twin && S_ISDIR(entry->mode) : is_replaced || !is_per_rank) {
            entry_drop(entry);
        } else if (is_twin) { // one object serves both
            entry->cut = fresh->cut;
            entry->version = fresh->version;
        }
    }
}

static size_t count_with_path(const struct listing *files, size_t first) {
    size_t end = first + 1;
    while (end < files->count && text_equal(files->items[end].path, files->items[first].path))
        end++;
    return end - first;
}

void listing_merge(struct listing *files, struct listing *changes, const struct commit *commit,
                   struct merge_outcome *outcome) {
    autolist deletions = {0};
    FOR_EACH (change, *changes) {
        // What a pod began with stands for the head's own, which any change beats.
        change->is_fresh = change->cut > 0;
        if (commit->cut > 0 && change->cut <= commit->cut)
            entry_drop(change);
        struct listing *target = change->mode ? files : &deletions;
        *LIST_APPEND(*target) = *change;
    }
    free(changes->items);
    *changes = (struct listing){0};
    listing_compact(files);
    listing_compact(&deletions);
    listing_sort(files);

    struct merge merge = {files, (int32_t)commit->attempt, commit->pods, .outcome = outcome};
    find_newest(&merge);
    FOR_EACH (deletion, deletions)
        apply_deletion(&merge, deletion);
    free(merge.newest);
    listing_compact(files);
    for (size_t first = 0, count; first < files->count; first += count)
        merge_path(&merge, &files->items[first], count = count_with_path(files, first));
    listing_compact(files);
}

void listing_select(struct listing *files, int32_t rank, bool own) {
    const struct entry *leaf = NULL; // the last one taken that is no folder, and so can hold nothing
    for (size_t first = 0, count; first < files->count; first += count) {
        count = count_with_path(files, first);
        struct entry *group = &files->items[first], *taken = group;
        for (struct entry *entry = group; entry < group + count; entry++)
            taken = entry->rank == rank ? entry : taken;
        if ((own && !S_ISDIR(taken->mode) && taken->rank != rank && taken->rank != 0) ||
            (leaf && path_is_within(taken->path, leaf->path)))
            taken = NULL;
        for (const struct entry *entry = group; taken && entry < taken; entry++)
            taken->rank = have_same_content(entry, taken) ? LESSER(entry->rank, taken->rank) : taken->rank;
        leaf = taken && !S_ISDIR(taken->mode) ? taken : leaf;
        for (struct entry *entry = group; entry < group + count; entry++)
            if (entry != taken)
                entry_drop(entry);
    }
    listing_compact(files);
}
