// Reads and writes the record that commits generations.
#include "keys.h"

#include <string.h>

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

bool commit_read(struct object_store *results, const char *roster, struct commit *empty_commit,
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
