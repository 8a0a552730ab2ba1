#include "contract.h"

#include <string.h>

#define EXPECT(condition) \
    do { \
        if (!(condition)) \
            return error_wrap(error, "line %d expects %s; the last failure was", __LINE__, #condition); \
    } while (0)
#define FAILS(call, failure) (!(call) && error->code == (failure))
#define RUN(direction, ...) run(trial, OBJECT_##direction, (struct object_item[]){__VA_ARGS__, {0}}, error)

struct outcome {
    int failure;
    int64_t size;
    char etag[80], checksum[OBJECT_CHECKSUM_SIZE], label[80];
};

struct trial {
    struct object_store *store;
    int scratch;
    bool keeps_labels, stops_at_failure;
    const struct object_item *items;
    size_t next;
    struct outcome outcomes[8];
};

static bool keep_object(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct outcome *outcome = context;
    *outcome = (struct outcome){.size = object->size};
    strncat(outcome->etag, object->etag, sizeof outcome->etag - 1);
    strncat(outcome->checksum, text_or(object->checksum, ""), sizeof outcome->checksum - 1);
    strncat(outcome->label, text_or(object->label, ""), sizeof outcome->label - 1);
    return true;
}

static bool next_item(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct trial *trial = context;
    *item = trial->items[trial->next];
    item->tag = trial->next++;
    return true;
}

static bool on_done(void *context, size_t tag, const struct object *object, struct error *error) {
    return keep_object(&((struct trial *)context)->outcomes[tag], object, error);
}

static bool on_failed(void *context, size_t tag, const struct object *object, struct error *error) {
    struct trial *trial = context;
    trial->outcomes[tag].failure = error->code;
    return !trial->stops_at_failure && text_equal(object->key, trial->items[tag].key);
}

static bool run(struct trial *trial, enum object_direction direction, const struct object_item *items,
                struct error *error) {
    trial->items = items;
    trial->next = 0;
    for (size_t i = 0; i < COUNT_OF(trial->outcomes); i++)
        trial->outcomes[i] = (struct outcome){.failure = -1};
    return STORE_CALL(trial->store, transfer, direction,
                      &(struct object_batch){next_item, on_done, on_failed, trial, trial->scratch}, error);
}

// Bytes that depend on their offset, so that a shorter pattern is the start of a longer one.
static char *pattern(int64_t size) {
    char *bytes = allocate((size_t)size + 1);
    for (int64_t i = 0; i < size; i++)
        bytes[i] = (char)('a' + (i + i / 4099) % 26);
    return bytes;
}

// The file has lost its name, as a checkpoint that was rotated away has.
static int open_pattern(const struct trial *trial, int64_t size) {
    autofree char *bytes = pattern(size);
    struct error error;
    tree_write(trial->scratch, "source", bytes, (size_t)size, &error);
    int file = tree_open_file(trial->scratch, "source", NULL, &error);
    tree_remove(trial->scratch, "source", &error);
    return file;
}

static bool append(void *context, const void *data, size_t length, struct error *error) {
    (void)error;
    buffer_append(context, data, length);
    return true;
}

static bool is_pattern(const struct buffer *content, int64_t size) {
    autofree char *bytes = pattern(size);
    return content->length == (size_t)size && text_equal(buffer_text(content), bytes);
}

static bool holds_pattern(const struct trial *trial, const char *key, int64_t size, struct error *error) {
    autobuffer content = {0};
    return STORE_CALL(trial->store, stream, key, size, append, &content, error) && is_pattern(&content, size);
}

static bool add_key(void *context, const struct object *object, struct error *error) {
    (void)error;
    buffer_printf(context, "%s=%lld ", object->key, (long long)object->size);
    return true;
}

static bool lists(const struct trial *trial, const char *folder, const char *expected, struct error *error) {
    autobuffer keys = {0};
    return STORE_CALL(trial->store, list, folder, add_key, &keys, error) &&
           (text_equal(keys.data, expected) || error_set(error, "it lists %s", buffer_text(&keys)));
}

static bool check_small_objects(struct trial *trial, struct error *error) {
    struct object_store *store = trial->store;
    autobuffer content = {0};
    struct outcome found;
    EXPECT(lists(trial, "", "", error) && lists(trial, "a/", "", error));
    EXPECT(FAILS(STORE_CALL(store, get, "a/b", &content, 9, error), STORE_NOT_FOUND));
    EXPECT(STORE_CALL(store, put, "a/b", "one", 3, NULL, error));
    EXPECT(STORE_CALL(store, put, "a/c d+%/e", "", 0, NULL, error));
    EXPECT(STORE_CALL(store, put, "ab", "three", 5, NULL, error));
    EXPECT(lists(trial, "", "a/b=3 a/c d+%/e=0 ab=5 ", error) &&
           lists(trial, "a/", "a/b=3 a/c d+%/e=0 ", error));
    EXPECT(FAILS(STORE_CALL(store, describe, "a", keep_object, &found, error), STORE_NOT_FOUND));
    EXPECT(FAILS(STORE_CALL(store, describe, "ab/c", keep_object, &found, error), STORE_NOT_FOUND));
    EXPECT(STORE_CALL(store, get, "a/b", &content, 9, error) &&
           STORE_CALL(store, get, "ab", &content, 9, error));
    EXPECT(text_equal(content.data, "onethree"));
    EXPECT(FAILS(STORE_CALL(store, get, "ab", &content, 4, error), STORE_INVALID));
    EXPECT(FAILS(STORE_CALL(store, stream, "ab", 4, append, &content, error), STORE_CHANGED));
    struct texts keys = {(char *[]){"a/b", "a/c d+%/e", "absent", "ab/c"}, 4};
    EXPECT(STORE_CALL(store, remove, &keys, error) && lists(trial, "", "ab=5 ", error));
    return true;
}

static bool check_conditional_puts(struct trial *trial, struct error *error) {
    struct object_store *store = trial->store;
    struct outcome first, second;
    EXPECT(STORE_CALL(store, put, "lock", "1", 1, IF_ABSENT, error));
    EXPECT(FAILS(STORE_CALL(store, put, "lock", "1", 1, IF_ABSENT, error), STORE_CONDITION_FAILED));
    EXPECT(STORE_CALL(store, describe, "lock", keep_object, &first, error));
    EXPECT(STORE_CALL(store, put, "lock", "2", 1, first.etag, error));
    EXPECT(FAILS(STORE_CALL(store, put, "lock", "3", 1, first.etag, error), STORE_CONDITION_FAILED));
    EXPECT(FAILS(STORE_CALL(store, put, "no-lock", "3", 1, first.etag, error), STORE_CONDITION_FAILED));
    EXPECT(STORE_CALL(store, describe, "lock", keep_object, &second, error));
    EXPECT(!text_equal(first.etag, second.etag) && !text_equal(first.checksum, second.checksum));
    return true;
}

static bool check_round_trip(struct trial *trial, int64_t size, struct error *error) {
    const struct outcome *outcomes = trial->outcomes;
    const char *label = "attempt  2, 100% ", *kept = trial->keeps_labels ? label : "";
    struct outcome sent, found;
    EXPECT(RUN(UPLOAD, {"up", size, .label = label, .descriptor = open_pattern(trial, size)}));
    sent = outcomes[0];
    EXPECT(!sent.failure && sent.size == size && *sent.checksum && text_equal(sent.label, kept));
    EXPECT(STORE_CALL(trial->store, describe, "up", keep_object, &found, error));
    EXPECT(text_equal(found.etag, sent.etag) && text_equal(found.checksum, sent.checksum));
    EXPECT(RUN(COPY, {"copy", size, .source = "absent"}, {"copy", size, .source = "up"},
               {"lock", size, .if_etag = IF_ABSENT, .source = "up"}));
    EXPECT(outcomes[0].failure == STORE_NOT_FOUND && outcomes[2].failure == STORE_CONDITION_FAILED);
    EXPECT(STORE_CALL(trial->store, describe, "copy", keep_object, &found, error));
    EXPECT(text_equal(found.etag, outcomes[1].etag) && text_equal(found.checksum, sent.checksum));
    EXPECT(text_equal(found.label, kept) && holds_pattern(trial, "copy", size, error));
    EXPECT(RUN(COPY, {"copy", size, .if_etag = found.etag, .source = "up"}) && !outcomes[0].failure);
    EXPECT(RUN(DOWNLOAD, {"absent", size, .path = "absent"}, {"copy", size, .path = "in/folder"},
               {"copy", size + 1, .path = "longer"}, {"copy", size, .path = "../outside"}));
    EXPECT(outcomes[0].failure == STORE_NOT_FOUND && outcomes[2].failure == STORE_CHANGED);
    EXPECT(outcomes[3].failure == STORE_INVALID && text_equal(outcomes[1].checksum, sent.checksum));
    autobuffer content = {0};
    EXPECT(tree_read(trial->scratch, "in/folder", &content, (size_t)size, error) &&
           is_pattern(&content, size));
    return true;
}

static bool check_failures_in_a_batch(struct trial *trial, struct error *error) {
    const struct outcome *outcomes = trial->outcomes;
    autofree char *long_key = pattern(OBJECT_KEY_LIMIT + 1);
    EXPECT(RUN(UPLOAD, {"batch/shrunk", 9, .descriptor = open_pattern(trial, 8), .may_grow = true},
               {"batch/grown", 7, .descriptor = open_pattern(trial, 8)},
               {long_key, 8, .descriptor = open_pattern(trial, 8)},
               {"lock", 8, .if_etag = IF_ABSENT, .descriptor = open_pattern(trial, 8)},
               {"batch/log", 7, .descriptor = open_pattern(trial, 8), .may_grow = true}));
    EXPECT(outcomes[0].failure == STORE_CHANGED && outcomes[1].failure == STORE_CHANGED);
    EXPECT(outcomes[2].failure == STORE_INVALID && outcomes[3].failure == STORE_CONDITION_FAILED);
    EXPECT(lists(trial, "batch/", "batch/log=7 ", error) && holds_pattern(trial, "batch/log", 7, error));
    trial->stops_at_failure = true;
    EXPECT(FAILS(RUN(COPY, {"copy", 1, .source = "absent"}), STORE_NOT_FOUND));
    trial->stops_at_failure = false;
    return true;
}

static bool check_extension(struct trial *trial, struct error *error) {
    const struct outcome *outcomes = trial->outcomes;
    struct outcome last = {0};
    for (int64_t size = 6 * MIB + 1; size < (int64_t)(20 * MIB); size += 6 * MIB) {
        EXPECT(RUN(UPLOAD,
                   {"log", size, .if_etag = last.etag, .descriptor = open_pattern(trial, size + 5),
                    .may_grow = true, .extends = "log"},
                   {"whole", size, .descriptor = open_pattern(trial, size)}));
        last = outcomes[0];
        EXPECT(!last.failure && text_equal(last.checksum, outcomes[1].checksum));
        EXPECT(RUN(COPY, {"log copy", size, .source = "log"}, {"whole copy", size, .source = "whole"}));
        EXPECT(!outcomes[0].failure && !outcomes[1].failure && holds_pattern(trial, "log copy", size, error));
    }
    return true;
}

bool store_meets_contract(struct object_store *store, int scratch, bool keeps_labels, struct error *error) {
    struct trial trial = {store, scratch, keeps_labels};
    return check_small_objects(&trial, error) && check_conditional_puts(&trial, error) &&
           check_round_trip(&trial, 0, error) && check_round_trip(&trial, 1000, error) &&
           check_round_trip(&trial, 17 * MIB, error) && check_failures_in_a_batch(&trial, error) &&
           check_extension(&trial, error);
}
