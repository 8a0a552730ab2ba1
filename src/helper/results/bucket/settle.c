// Compares what the lists say with what the bucket holds, at the end of an attempt. The last pod to finish
// tidies up for all; two may do so at once.
#include <ffdl/checkpoint.h>
#include <ffdl/helper/results/bucket.h>
#include <ffdl/store/checksum.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DELETIONS_AT_ONCE 500
#define TRIES_BESIDE_ANOTHER 10
#define PEER_LIST "storage-peer-list"
#define FETCHED_LISTS "storage-peer-lists"
#define LIST_BYTES_AT_ONCE ((int64_t)(16 * MIB))

static uint64_t slot_value(uint64_t etag) {
    return etag >> 1;
}

static bool note_key(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct path_slot *slot = path_table_add(context, object->key);
    slot->value = slot_value(fingerprint_text(object->etag));
    slot->is_marked = etag_parts(object->etag) >= 0; // as a sum. Others may be times, and equal by chance
    return true;
}

static bool holds_own_version(const struct path_table *keys, const struct result_entry *entry) {
    const struct path_slot *slot = path_table_find(keys, entry->path);
    return slot && slot->value == slot_value(entry->etag);
}

// A late deletion by an earlier attempt can do that, and so can a peer in a store that ignores conditions. A
// file that this attempt has not touched gives way to a peer's, as it would on a shared disk.
bool find_overwritten(struct round *round, struct error *error) {
    autopaths keys = {0};
    autofree char *workdir = folder_prefix(round->workdir);
    if (!(round->is_at_workdir ? STORE_CALL(round->store, list, workdir, note_key, &keys, error)
                               : list_own_objects(round, note_key, &keys, error)))
        return false;
    bool has_peers = round->storage->upload_state.has_peers;
    struct result_entry entry;
    for (int64_t cursor = 0; upload_index_next(round->uploads, &cursor, &entry);) {
        if (!S_ISREG(entry.mode) || entry.state != RESULT_STORED || holds_own_version(&keys, &entry) ||
            !upload_index_is_marked(round->uploads, entry.path) || !is_in_turn(round, &entry))
            continue;
        autofree char *aside = conflict_key(round->owner, entry.path);
        bool may_be_tidied = has_peers && entry.attempt != round->attempt &&
                             (entry.origin == FROM_WORKDIR || path_table_find(&keys, entry.path));
        if (may_be_tidied || path_table_find(&keys, aside))
            continue;
        entry.state = RESULT_PENDING;
        round->has_pending = true;
        if (!upload_index_put(round->uploads, &entry, error))
            return false;
    }
    return true;
}

struct settling {
    struct round *round;
    const struct result_lists *lists;
    size_t rank; // of the list that is being read
    struct path_table keys;
    struct path_table versions; // of the working folders' files: by path and ETag, and by path and size
    struct texts needless;
    int64_t conflicts;
    char *first_conflict, *first_copy;
};

static bool drop(struct settling *settling, const char *key, size_t when_over, struct error *error) {
    if (key)
        texts_append(&settling->needless, key);
    if (settling->needless.count <= when_over)
        return true;
    autotexts keys = settling->needless;
    settling->needless = (struct texts){0};
    return remove_fenced(settling->round, &keys, error);
}

static bool drop_if_duplicate(struct settling *settling, const struct result_entry *entry, const char *inner,
                              struct error *error) {
    const struct path_slot *stored = path_table_find(&settling->keys, entry->path);
    if (!stored)
        return true;
    autofree char *by_etag = text_format("e%" PRIx64 " %s", (uint64_t)stored->value, inner);
    autofree char *by_size = text_format("s%" PRId64 " %s", entry->sent_size, inner);
    bool is_duplicate = stored->is_marked && path_table_find(&settling->versions, by_etag);
    const struct path_slot *alike = path_table_find(&settling->versions, by_size);
    // An encrypted object's ETag says nothing of its bytes.
    if (!is_duplicate && alike) {
        autofree char *other =
            text_format("%s/" WORKDIR_FOLDER "/%s", settling->lists->items[alike->value].member, inner);
        struct holder ours, theirs;
        if (!find_holder(settling->round, entry->path, &ours, error) ||
            !find_holder(settling->round, other, &theirs, error))
            return false;
        is_duplicate = have_same_bytes(&ours, &theirs);
    }
    if (is_duplicate)
        return drop(settling, entry->path, DELETIONS_AT_ONCE, error);
    if (!alike)
        path_table_add(&settling->versions, by_size)->value = settling->rank;
    path_table_add(&settling->versions, by_etag);
    return true;
}

static void count_conflict(struct settling *settling, const char *path, const char *copy) {
    if (settling->conflicts++ > 0)
        return;
    settling->first_conflict = text_copy(path);
    settling->first_copy = text_copy(copy);
}

// Lists are read by rank, so the name goes to the first who lacks it.
static bool judge_conflict(struct settling *settling, const char *path, const char *aside,
                           struct error *error) {
    struct round *round = settling->round;
    const char *member = settling->lists->items[settling->rank].member;
    struct holder ours, named;
    if (!find_holder(round, aside, &ours, error) || !find_holder(round, path, &named, error))
        return false;
    if (!ours.exists)
        return true;
    if (have_same_bytes(&ours, &named) || text_equal(named.member, member))
        return drop(settling, aside, DELETIONS_AT_ONCE, error);
    if (named.exists && (!named.attempt || member_compare_ranks(named.member, member) < 0)) {
        count_conflict(settling, path, aside);
        return true;
    }
    if (named.exists) {
        autofree char *theirs = conflict_key(named.member, path);
        if (!copy_fenced(round, path, &named, theirs, NULL, error))
            return false;
        path_table_add(&settling->keys, theirs);
    }
    return copy_fenced(round, aside, &ours, path, named.etag, error) &&
           drop(settling, aside, DELETIONS_AT_ONCE, error);
}

// Two pods may both have found a name free, in a store that ignores conditions.
static bool rescue(struct settling *settling, const struct result_entry *entry, const char *aside,
                   struct error *error) {
    struct round *round = settling->round;
    autofree char *staged =
        staging_key(settling->lists->items[settling->rank].member, round->attempt, entry->path);
    struct holder held;
    if (holds_own_version(&settling->keys, entry) || !path_table_find(&settling->keys, staged))
        return true;
    return find_holder(round, staged, &held, error) &&
           (!held.exists || (copy_fenced(round, staged, &held, aside, NULL, error) &&
                             judge_conflict(settling, entry->path, aside, error)));
}

static bool settle_entry(struct settling *settling, const struct result_entry *entry, struct error *error) {
    const char *member = settling->lists->items[settling->rank].member;
    if (!S_ISREG(entry->mode))
        return true;
    autofree char *workdir = text_format("%s/" WORKDIR_FOLDER "/", member);
    if (entry->origin != FROM_RESULTS && text_starts_with(entry->path, workdir))
        return drop_if_duplicate(settling, entry, entry->path + strlen(workdir), error);
    autofree char *aside = conflict_key(member, entry->path);
    if (path_table_find(&settling->keys, aside))
        return judge_conflict(settling, entry->path, aside, error);
    return rescue(settling, entry, aside, error);
}

static bool keep_entry(void *context, struct result_entry *entry, struct error *error) {
    return upload_index_put(context, entry, error);
}

static bool settle_list(struct settling *settling, struct object_store *fetched, int state,
                        struct error *error) {
    autouploads *copy =
        tree_remove(state, PEER_LIST, error) ? upload_index_open(state, PEER_LIST, error) : NULL;
    if (!copy || !tree_remove(state, PEER_LIST, error) ||
        !result_list_read(fetched, &settling->lists->items[settling->rank], keep_entry, copy, error))
        return false;
    struct result_entry entry;
    for (int64_t cursor = 0; upload_index_next(copy, &cursor, &entry);)
        if (!settle_entry(settling, &entry, error))
            return false;
    return true;
}

struct fetching {
    const struct result_lists *lists;
    size_t next;
    int64_t bytes;
    char *key;
};

static bool next_list(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct fetching *fetching = context;
    if (fetching->next == fetching->lists->count || fetching->bytes >= LIST_BYTES_AT_ONCE)
        return true;
    const struct result_list *list = &fetching->lists->items[fetching->next++];
    fetching->bytes += list->size;
    free(fetching->key);
    fetching->key = result_list_key(list->member, list->attempt);
    *item = (struct object_item){fetching->key, list->size, .path = fetching->key};
    return true;
}

// They are fetched together, since a restart waits for this.
static bool settle_some_lists(struct settling *settling, struct error *error) {
    autoclose int state = open_state_folder(settling->round->storage, error);
    autoclose int folder = state < 0 ? -1 : tree_open_folder(state, FETCHED_LISTS, true, error);
    if (folder < 0)
        return false;
    struct fetching fetching = {settling->lists, settling->rank};
    struct object_batch batch = {.next = next_list, .context = &fetching, .root = folder};
    bool is_settled = STORE_CALL(settling->round->store, transfer, OBJECT_DOWNLOAD, &batch, error);
    free(fetching.key);
    if (!is_settled && error->code == STORE_NOT_FOUND)
        error->code = STORE_CHANGED;
    autostore *fetched = folder_store_open(folder);
    for (; is_settled && settling->rank < fetching.next; settling->rank++)
        is_settled = settle_list(settling, fetched, state, error);
    tree_remove(state, FETCHED_LISTS, &(struct error){0});
    return is_settled;
}

static bool settle(struct settling *settling, struct error *error) {
    struct round *round = settling->round;
    if (!STORE_CALL(round->store, list, "", note_key, &settling->keys, error))
        return false;
    while (settling->rank < settling->lists->count)
        if (!settle_some_lists(settling, error))
            return false;
    if (!drop(settling, NULL, 0, error))
        return false;
    if (settling->conflicts > 0)
        storage_warn(round->storage, REASON_RESULTS_CONFLICT,
                     "Pods left different bytes in %s. The lowest rank's are there, and another's are in %s; "
                     "%" PRId64 " %s kept that way. Let one rank write each file.",
                     settling->first_conflict, settling->first_copy, settling->conflicts,
                     settling->conflicts == 1 ? "file is" : "files are");
    return true;
}

// An attempt may have been prepared for more learners than it ran with.
static bool is_beyond_size(const struct storage *storage, const char *member) {
    int64_t learner;
    return storage->membership.learners && text_starts_with(member, ROLE_OF_LEARNERS "-") &&
           text_to_integer(member + strlen(ROLE_OF_LEARNERS "-"), &learner) &&
           learner > storage->membership.learners;
}

// Pods that are stopped together all see that the others have finished, and would each read every list. One
// that comes again may have stored more since the chosen one looked.
static bool elect_settler(struct round *round, bool is_again, bool *is_chosen, struct error *error) {
    autofree char *key = text_format(ELECTIONS_FOLDER "%" PRId64 "/settler", round->attempt);
    bool is_stopped = round->occasion == UPLOAD_BEFORE_RESTART || round->occasion == UPLOAD_STOPPED;
    *is_chosen = true;
    return !is_stopped || is_again || object_store_elect(round->store, key, round->owner, is_chosen, error);
}

// Each pod says that it has finished and then looks at the others, so at least one sees them all.
bool settle_with_peers(struct round *round, struct error *error) {
    autofree char *list = result_list_key(round->owner, round->attempt);
    autofree char *marker = text_format("%s" RESULT_LIST_FINISHED, list);
    bool is_again = round->storage->upload_state.has_finished;
    round->storage->upload_state.has_finished = true;
    if (!STORE_CALL(round->store, put, marker, "", 0, NULL, error))
        return false;
    for (int tries = 1;; tries++) {
        autolists lists = {0};
        if (!result_lists_find(round->store, &lists, error))
            return false;
        // In a store that was deferred, a pod may have yet to publish its first list.
        int64_t awaited = round->storage->membership.pods ?: round->storage->setup->pods;
        FOR_EACH (other, lists) {
            if (is_beyond_size(round->storage, other->member))
                continue;
            if (other->attempt >= round->attempt && !other->is_finished)
                return true;
            awaited -= other->attempt >= round->attempt;
        }
        if (awaited > 0)
            return true;
        bool is_chosen;
        if (!elect_settler(round, is_again, &is_chosen, error))
            return false;
        if (!is_chosen)
            return true;
        struct settling settling = {round, &lists};
        bool is_settled = settle(&settling, error);
        path_table_free(&settling.keys);
        path_table_free(&settling.versions);
        texts_free(&settling.needless);
        free(settling.first_conflict);
        free(settling.first_copy);
        // Pods that had finished may be sending their working folders too.
        if (is_settled)
            return purge_staging(round, round->occasion == UPLOAD_WORKDIR ? round->owner : NULL,
                                 round->attempt, error) &&
                   remove_old_versions(round, error);
        if ((error->code != STORE_CONDITION_FAILED && error->code != STORE_CHANGED) ||
            tries == TRIES_BESIDE_ANOTHER) // another pod is at the same work
            return false;
    }
}
