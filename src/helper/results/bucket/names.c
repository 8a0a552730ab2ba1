// Copies staged objects to their names. Where pods write one path, the lowest rank has the name, and each
// other keeps its version in its own folder of conflicts.
#include <ffdl/helper/results/bucket.h>
#include <ffdl/store/checksum.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TRIES_FOR_A_NAME 20
#define COPIED_IN_PARTS (5 * MIB) // at the least
#define TOP_NAMES 8               // that are each worth a request

char *conflict_key(const char *member, const char *path) {
    return text_format("%s/" CONFLICTS_FOLDER "/%s", member, path);
}

char *round_label(const struct round *round) {
    return text_format("%" PRId64 " %s", round->attempt, round->owner);
}

static bool take_holder(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct holder *holder = context;
    char *member;
    *holder = (struct holder){true, strtoll(text_or(object->label, ""), &member, 10)};
    if (holder->attempt > 0 && *member == ' ' && path_is_clean(member + 1) && !strchr(member, '/'))
        snprintf(holder->member, sizeof holder->member, "%s", member + 1);
    else
        holder->attempt = 0;
    snprintf(holder->etag, sizeof holder->etag, "%s", object->etag);
    snprintf(holder->checksum, sizeof holder->checksum, "%s", text_or(object->checksum, ""));
    return true;
}

bool find_holder(struct round *round, const char *key, struct holder *holder, struct error *error) {
    *holder = (struct holder){0};
    return STORE_CALL(round->store, describe, key, take_holder, holder, error) ||
           error->code == STORE_NOT_FOUND;
}

// An ETag that is no sum may be a time or a count.
bool have_same_bytes(const struct holder *first, const struct holder *second) {
    return first->exists && second->exists &&
           ((etag_parts(first->etag) >= 0 && text_equal(first->etag, second->etag)) ||
            (*first->checksum && text_equal(first->checksum, second->checksum)));
}

static bool copy_one(struct round *round, struct object_item item, struct holder *copy, struct error *error) {
    if (object_store_transfer_one(round->store, OBJECT_COPY, item, take_holder, copy, error))
        return true;
    if (error->code == STORE_NOT_FOUND || error->code == STORE_CHANGED)
        error->code = STORE_CONDITION_FAILED;
    return false;
}

bool copy_fenced(struct round *round, const char *from, const struct holder *held, const char *to,
                 const char *if_etag, struct error *error) {
    autofree char *name = text_format("/%s", from);
    autofree char *staged = staging_key(round->owner, round->attempt, name);
    struct holder copy;
    if (!copy_one(round, (struct object_item){staged, .source = from}, &copy, error))
        return false;
    if (!have_same_bytes(&copy, held) && (*held->checksum || copy.attempt != held->attempt))
        return store_fail(error, STORE_CONDITION_FAILED, "another pod has replaced %s", from);
    return fence_holds(round, error) &&
           copy_one(round, (struct object_item){to, .if_etag = if_etag, .source = staged}, &copy, error);
}

// Another pod's bytes are kept before they lose the name.
static bool displace(struct round *round, const char *path, const struct holder *holder,
                     struct error *error) {
    autofree char *key = conflict_key(holder->member, path);
    return copy_fenced(round, path, holder, key, IF_ABSENT, error) || error->code == STORE_CONDITION_FAILED;
}

bool may_be_contested(const struct round *round, const struct result_entry *entry) {
    return round->storage->upload_state.has_peers && entry->origin != FROM_WORKDIR;
}

static bool choose_name(struct round *round, struct staged *file, bool is_first_try, struct error *error) {
    struct result_entry entry;
    if (!upload_index_find(round->uploads, file->path, &entry))
        return file->is_done = true;
    // The store makes an empty file without a source, and in parts one that is large or was extended.
    bool has_rivals = may_be_contested(round, &entry);
    bool is_conditional = has_rivals || entry.sent_size == 0 ||
                          entry.sent_size >= (entry.etag ? OBJECT_LEAST_EXTENDED : (int64_t)COPIED_IN_PARTS);
    struct holder holder = {0};
    if (is_conditional && (!is_first_try || entry.etag) && !find_holder(round, file->path, &holder, error))
        return false;
    int order = holder.attempt && has_rivals ? member_compare_ranks(holder.member, round->owner) : 0;
    autofree char *aside = conflict_key(round->owner, file->path);
    text_replace(&file->key, order < 0 ? aside : file->path);
    text_replace(&file->if_etag, is_conditional && order >= 0 ? holder.etag : NULL);
    // What this pod kept aside is out of date once it has the name again.
    if (order >= 0 && has_rivals && entry.etag && !text_equal(holder.member, round->owner) &&
        !remove_fenced(round, &(struct texts){&aside, 1}, error))
        return false;
    return order <= 0 || displace(round, file->path, &holder, error);
}

struct naming {
    struct round *round;
    struct staged *files;
    size_t count, next;
    char *source;
    const char *label;
    bool has_failed;
};

static bool next_name(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct naming *naming = context;
    while (naming->next < naming->count && naming->files[naming->next].is_done)
        naming->next++;
    if (naming->next == naming->count)
        return true;
    const struct staged *file = &naming->files[naming->next];
    free(naming->source);
    naming->source = staging_key(naming->round->owner, naming->round->attempt, file->path);
    *item = (struct object_item){file->key,
                                 file->size,
                                 naming->next++,
                                 file->if_etag,
                                 naming->label,
                                 .source = naming->source,
                                 .source_etag = file->etag,
                                 .source_checksum = file->checksum};
    return true;
}

bool note_named(struct round *round, struct result_entry *entry, const struct object *object,
                struct error *error) {
    entry->state = RESULT_STORED;
    entry->location = text_equal(object->key, entry->path) ? LOCATION_PLAIN : LOCATION_CONFLICTS;
    entry->etag = fingerprint_text(object->etag);
    round->storage->upload_state.is_list_current &= !round->is_last;
    return upload_index_put(round->uploads, entry, error);
}

static bool on_named(void *context, size_t tag, const struct object *object, struct error *error) {
    struct naming *naming = context;
    struct staged *file = &naming->files[tag];
    struct result_entry entry;
    file->is_done = true;
    return !upload_index_find(naming->round->uploads, file->path, &entry) ||
           note_named(naming->round, &entry, object, error);
}

static bool on_not_named(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)object;
    struct naming *naming = context;
    struct staged *file = &naming->files[tag];
    struct result_entry entry;
    if (error->code == STORE_CONDITION_FAILED ||
        !upload_index_find(naming->round->uploads, file->path, &entry))
        return true;
    file->is_done = naming->has_failed = true;
    leave_out(naming->round, entry.origin, error->code == STORE_NOT_FOUND ? STORE_CHANGED : error->code,
              entry.path, "cannot be stored: %s", error->message);
    entry.state = RESULT_PENDING;
    return upload_index_put(naming->round->uploads, &entry, error);
}

bool publish_staged(struct round *round, struct staged *files, size_t count, struct error *error) {
    autofree char *label = round_label(round);
    for (int tries = 0;; tries++) {
        const char *unnamed = NULL;
        for (struct staged *file = files; file < files + count; file++) {
            if (!file->is_done && !choose_name(round, file, tries == 0, error))
                return false;
            unnamed = file->is_done ? unnamed : file->path;
        }
        if (!unnamed)
            return true;
        if (tries == TRIES_FOR_A_NAME)
            return store_fail(error, STORE_CHANGED, "another writer keeps replacing %s", unnamed);
        struct naming naming = {round, files, count, .label = label};
        struct object_batch batch = {next_name, on_named, on_not_named, &naming};
        bool is_copied =
            fence_holds(round, error) && STORE_CALL(round->store, transfer, OBJECT_COPY, &batch, error);
        free(naming.source);
        if (!is_copied || (naming.has_failed && !fence_holds(round, error))) // which is then the likely cause
            return false;
    }
}

// The first components of the list's files, with the slash of a folder. False if they are too many.
static bool find_top_names(struct round *round, struct texts *names) {
    struct result_entry entry;
    *LIST_APPEND(*names) = folder_prefix(round->owner);
    for (int64_t cursor = 0;
         names->count <= TOP_NAMES && upload_index_next(round->uploads, &cursor, &entry);) {
        char *slash = strchr(entry.path, '/');
        if (slash)
            slash[1] = '\0';
        if (S_ISREG(entry.mode) && !texts_contain(names, entry.path))
            texts_append(names, entry.path);
    }
    return names->count <= TOP_NAMES;
}

bool list_own_objects(struct round *round, object_visit *visit, void *context, struct error *error) {
    const struct helper_setup *setup = round->storage->setup;
    autotexts names = {0};
    if (setup->has_workspace || (setup->learners <= 1 && !setup->takes_ranks) ||
        !find_top_names(round, &names))
        return STORE_CALL(round->store, list, "", visit, context, error);
    FOR_EACH (name, names) {
        bool is_seen = text_ends_with(*name, "/")
                           ? STORE_CALL(round->store, list, *name, visit, context, error)
                           : STORE_CALL(round->store, describe, *name, visit, context, error) ||
                                 error->code == STORE_NOT_FOUND;
        if (!is_seen)
            return false;
    }
    return true;
}
