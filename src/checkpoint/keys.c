#include "keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A request that arrives late can only add a key that sorts before those of the attempts that followed.
char *commit_key(const struct commit *commit) {
    return text_format(COMMITS_FOLDER "%010" PRId64 "-%010" PRId64 "-%s.json", commit->attempt,
                       commit->sequence, text_or(commit->roster, ""));
}

char *fence_key(int64_t attempt) {
    return text_format(COMMITS_FOLDER "%010" PRId64 "-%010d", attempt, 0);
}

char *object_key(int64_t attempt, int64_t cut, uint64_t name) {
    return text_format(OBJECTS_FOLDER "%" PRId64 "/%" PRId64 "/%016" PRIx64, attempt, cut, name);
}

char *entry_key(const struct entry *entry) {
    return object_key(entry->attempt, entry->cut, entry->version);
}

char *parts_folder(int64_t attempt, int64_t cut) {
    return text_format(OBJECTS_FOLDER "%" PRId64 "/%" PRId64 "/parts/", attempt, cut);
}

char *sealer_key(int64_t attempt, bool is_last, bool is_decider) {
    return text_format(ELECTIONS_FOLDER "%" PRId64 "/%s-%s", attempt, is_last ? "sealed" : "decided",
                       is_decider ? "decider" : "other");
}

bool key_parse(const char *key, int64_t *attempt, int64_t *cut) {
    if (!text_starts_with(key, OBJECTS_FOLDER))
        return false;
    char *end;
    *attempt = strtoll(key + strlen(OBJECTS_FOLDER), &end, 10);
    if (*end != '/')
        return false;
    *cut = strtoll(end + 1, &end, 10);
    return *end == '/';
}

bool remove_if_allowed(struct object_store *store, const struct texts *keys, struct error *error) {
    if (keys->count == 0 || STORE_CALL(store, remove, keys, error))
        return true;
    if (error->code == STORE_DENIED)
        log_warning("deleted checkpoints stay in the bucket", "cause", error->message);
    return error->code == STORE_DENIED;
}
