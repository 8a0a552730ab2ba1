// The record that commits generations, and its place in a store.
#include "keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_LIMIT ((int64_t)1 << 52)

#define AT(member) offsetof(struct generation, member)
static const struct field generation_fields[] = {
    {"generation", FIELD_INTEGER, AT(number), .keep_zero = true},
    {"attempt", FIELD_INTEGER, AT(attempt)},
    {"time", FIELD_TIME, AT(time)},
    {"step", FIELD_INTEGER, AT(step)},
    {"totalSteps", FIELD_INTEGER, AT(total_steps)},
    {"files", FIELD_INTEGER, AT(files)},
    {"bytes", FIELD_INTEGER, AT(bytes)},
    {"savedBytes", FIELD_INTEGER, AT(saved_bytes)},
    {"confirmedBy", FIELD_TEXT, AT(confirmed_by)},
    {"cutShort", FIELD_FLAG, AT(is_cut_short)},
    {"doubted", FIELD_FLAG, AT(is_doubted)},
    {"listing", FIELD_TEXT, AT(listing)},
    {"listingSize", FIELD_INTEGER, AT(listing_size)},
};
const struct record_type generation_type = RECORD_TYPE(struct generation, generation_fields);
#undef AT

#define AT(member) offsetof(struct commit, member)
static const struct field commit_fields[] = {
    {"version", FIELD_INTEGER, AT(version)},
    {"attempt", FIELD_INTEGER, AT(attempt)},
    {"sequence", FIELD_INTEGER, AT(sequence)},
    {"roster", FIELD_TEXT, AT(roster)},
    {"pods", FIELD_INTEGER, AT(pods)},
    {"deciders", FIELD_INTEGER, AT(deciders)},
    {"rejected", FIELD_INTEGER, AT(rejected)},
    {"saveGap", FIELD_INTEGER, AT(save_gap)},
    {"goingBack", FIELD_FLAG, AT(is_going_back)},
    {"setAside", FIELD_INTEGER, AT(set_aside)},
    {"restored", FIELD_INTEGER, AT(restored)},
    {"head", FIELD_INTEGER, AT(head)},
    {"cut", FIELD_INTEGER, AT(cut)},
    {"sealed", FIELD_FLAG, AT(is_sealed)},
    {"generations", FIELD_RECORDS, AT(generations), &generation_type},
};
const struct record_type commit_type = RECORD_TYPE(struct commit, commit_fields);
#undef AT

static bool has_sane_numbers(const struct record_type *type, const void *record) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count; field++) {
        const void *slot = (const char *)record + field->offset;
        if (field->kind == FIELD_INTEGER &&
            (*(const int64_t *)slot < 0 || *(const int64_t *)slot > NUMBER_LIMIT))
            return false;
    }
    return true;
}

bool commit_parse(struct commit *empty_commit, const char *text, size_t length, struct error *error) {
    autojson *json = json_parse(text, length, error);
    int64_t version = json_integer_at(json, "version");
    if (version > COMMIT_VERSION)
        return store_fail(error, STORE_INVALID,
                          "it has format version %" PRId64
                          ", and this program reads version %d; use a newer one",
                          version, COMMIT_VERSION);
    record_read(&commit_type, empty_commit, json);
    bool is_sound = version == COMMIT_VERSION && has_sane_numbers(&commit_type, empty_commit) &&
                    commit_find(empty_commit, empty_commit->head);
    FOR_EACH (generation, empty_commit->generations)
        is_sound &= has_sane_numbers(&generation_type, generation);
    if (!is_sound)
        commit_clear(empty_commit);
    return is_sound || store_fail(error, STORE_INVALID, "it is damaged");
}

struct search {
    const char *ending;
    char *last;
};

static bool note_last_key(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct search *search = context;
    if (text_ends_with(object->key, search->ending))
        text_replace(&search->last, object->key);
    return true;
}

bool commit_read_roster(struct object_store *results, const char *roster, struct commit *empty_commit,
                        struct error *error) {
    autofree char *ending = text_format("%s%s.json", roster ? "-" : "", text_or(roster, ""));
    // A record is removed once a later one is there, which the next listing shows.
    for (autofree char *vanished = NULL;;) {
        struct search search = {ending};
        bool is_listed = STORE_CALL(results, list, COMMITS_FOLDER, note_last_key, &search, error);
        autofree char *key = search.last;
        autobuffer text = {0};
        if (!is_listed || !key)
            return is_listed;
        if (STORE_CALL(results, get, key, &text, COMMIT_SIZE_LIMIT, error))
            return commit_parse(empty_commit, buffer_text(&text), text.length, error) ||
                   error_wrap(error, "cannot read %s", key);
        if (error->code != STORE_NOT_FOUND || text_equal(key, vanished))
            return false;
        text_replace(&vanished, key);
    }
}

bool commit_read(struct object_store *results, struct commit *empty_commit, struct error *error) {
    return commit_read_roster(results, NULL, empty_commit, error);
}

bool commit_write(struct object_store *results, struct commit *commit, const char *if_etag,
                  struct error *error) {
    commit->version = COMMIT_VERSION;
    autojson *json = record_write(&commit_type, commit);
    const char *text = json_render(json);
    autofree char *key = commit_key(commit);
    return STORE_CALL(results, put, key, text, strlen(text), if_etag, error);
}

struct sweep {
    const char *own;
    struct texts earlier;
    bool has_own;
    bool has_later;
};

static bool sort_key(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct sweep *sweep = context;
    int order = strcmp(object->key, sweep->own);
    sweep->has_own |= order == 0;
    sweep->has_later |= order > 0;
    if (order < 0)
        texts_append(&sweep->earlier, object->key);
    return true;
}

bool commit_supersede(struct object_store *results, const struct commit *commit, bool *is_last,
                      struct error *error) {
    autofree char *own = commit_key(commit);
    struct sweep sweep = {own};
    bool is_listed = STORE_CALL(results, list, COMMITS_FOLDER, sort_key, &sweep, error);
    autotexts earlier = sweep.earlier;
    *is_last = is_listed && sweep.has_own && !sweep.has_later;
    return is_listed && (!*is_last || remove_if_allowed(results, &earlier, error));
}

void commit_clear(struct commit *commit) {
    record_clear(&commit_type, commit);
}

const struct generation *commit_find(const struct commit *commit, int64_t number) {
    FOR_EACH (generation, commit->generations)
        if (generation->number == number)
            return generation;
    return NULL;
}
