// Format version 1 has no generations, but plain names and, for `Latest`, a list by pod and attempt.
#include "seed.h"

#include <stdlib.h>
#include <string.h>

#define LISTS_FOLDER METADATA_FOLDER "/" CHECKPOINTS_FOLDER "/" // then <attempt>/<role>-<N>.json
#define LIST_SIZE_LIMIT (256 * KIB)

// What one attempt's pods say of a subfolder.
struct verdict {
    char *name;
    int64_t attempt;
    int64_t shares;
    bool is_unfinished;
};

struct reading {
    struct object_store *store;
    LIST_OF(struct verdict) verdicts;
};

// A later attempt that wrote to a subfolder has the last word on it.
static void note_share(struct reading *reading, int64_t attempt, json_object *share) {
    const char *name = json_text_at(share, "name");
    if (text_is_empty(name) || json_flag_at(share, "inherited"))
        return;
    struct verdict *verdict = NULL;
    FOR_EACH (known, reading->verdicts)
        verdict = text_equal(known->name, name) ? known : verdict;
    if (!verdict)
        *(verdict = LIST_APPEND(reading->verdicts)) = (struct verdict){text_copy(name)};
    if (attempt > verdict->attempt)
        *verdict = (struct verdict){verdict->name, attempt};
    verdict->shares += attempt == verdict->attempt;
    verdict->is_unfinished |= attempt == verdict->attempt && !json_flag_at(share, "finished");
}

static bool read_list(void *context, const struct object *object, struct error *error) {
    struct reading *reading = context;
    autobuffer text = {0};
    if (!STORE_CALL(reading->store, get, object->key, &text, LIST_SIZE_LIMIT, error))
        return false;
    autojson *list = json_parse(buffer_text(&text), text.length, error);
    JSON_FOR_EACH (share, json_member(list, "checkpoints"))
        note_share(reading, strtoll(object->key + strlen(LISTS_FOLDER), NULL, 10), share);
    return true;
}

// One with fewer shares than another lacks that of a pod that was lost.
bool find_unfinished_folders(struct object_store *results, struct texts *folders, struct error *error) {
    struct reading reading = {results};
    bool is_read = STORE_CALL(results, list, LISTS_FOLDER, read_list, &reading, error);
    int64_t most = 0;
    FOR_EACH (verdict, reading.verdicts)
        most = GREATER(most, verdict->is_unfinished ? 0 : verdict->shares);
    FOR_EACH (verdict, reading.verdicts) {
        if (verdict->is_unfinished || verdict->shares < most)
            *LIST_APPEND(*folders) = text_join(CHECKPOINTS_FOLDER, '/', verdict->name);
        free(verdict->name);
    }
    free(reading.verdicts.items);
    return is_read;
}
