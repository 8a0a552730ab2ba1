// A record is three letters, eight hexadecimal numbers of fixed widths, "<path>\0" and "<text>\0".
#include <ffdl/export/result_list.h>

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLAGS_SIZE 4
#define AT(member) offsetof(struct result_entry, member)

static const struct {
    size_t offset;
    int digits;
} numbers[] = {{AT(mode), 4},    {AT(size), 12},      {AT(modified), 12},  {AT(version), 16},
               {AT(attempt), 8}, {AT(sent_size), 12}, {AT(sent_time), 12}, {AT(etag), 16}};

uint64_t fingerprint_text(const char *text) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text_or(text, ""), strlen(text_or(text, "")), digest);
    uint64_t value = 0;
    for (size_t i = 0; i < sizeof value; i++)
        value = value << 8 | digest[i];
    return value ? value : 1;
}

size_t result_entry_format(char record[RESULT_RECORD_LIMIT], const struct result_entry *entry) {
    char *at =
        record + snprintf(record, FLAGS_SIZE + 1, "%c%c%c ", entry->state, entry->origin, entry->location);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uint64_t value;
        memcpy(&value, (const char *)entry + numbers[i].offset, sizeof value);
        for (int digit = numbers[i].digits; digit-- > 0;)
            *at++ = "0123456789abcdef"[value >> 4 * digit & 15];
        *at++ = ' ';
    }
    at = stpcpy(at, entry->path) + 1;
    return (size_t)(stpcpy(at, entry->text) + 1 - record);
}

static const char *parse_text(char text[PATH_MAX], const char *at, const char *end) {
    const char *zero = at ? memchr(at, '\0', LESSER((size_t)(end - at), PATH_MAX)) : NULL;
    if (zero)
        memcpy(text, at, (size_t)(zero + 1 - at));
    return zero ? zero + 1 : NULL;
}

size_t result_entry_parse(struct result_entry *entry, const char *bytes, size_t length) {
    if (length <= RESULT_HEAD_SIZE || memchr(bytes, '\0', RESULT_HEAD_SIZE) || !strchr("PTSF", bytes[0]) ||
        !strchr("rlwxe", bytes[1]) || !strchr("-pc", bytes[2]))
        return 0;
    entry->state = (enum result_state)bytes[0];
    entry->origin = (enum result_origin)bytes[1];
    entry->location = (enum result_location)bytes[2];
    const char *at = bytes + FLAGS_SIZE;
    for (size_t i = 0; i < COUNT_OF(numbers); at += numbers[i++].digits + 1) {
        if (at[numbers[i].digits] != ' ' || strspn(at, "0123456789abcdef") != (size_t)numbers[i].digits)
            return 0;
        uint64_t value = strtoull(at, NULL, 16);
        memcpy((char *)entry + numbers[i].offset, &value, sizeof value);
    }
    at = parse_text(entry->text, parse_text(entry->path, at, bytes + length), bytes + length);
    return at && path_is_clean(entry->path) ? (size_t)(at - bytes) : 0;
}

int member_compare_ranks(const char *first, const char *second) {
    const char *members[] = {first, second};
    bool is_learner[2];
    for (size_t i = 0; i < 2; i++)
        is_learner[i] = text_starts_with(members[i], "learner-") &&
                        strrchr(members[i], '-') == members[i] + strlen("learner");
    return is_learner[0] != is_learner[1] ? is_learner[1] - is_learner[0] : strverscmp(first, second);
}

char *result_list_key(const char *member, int64_t attempt) {
    return text_format(RESULT_LISTS_FOLDER "%s/%" PRId64, member, attempt);
}

// The keys of one pod come together.
static bool add_list(void *context, const struct object *object, struct error *error) {
    struct result_lists *lists = context;
    autofree char *member = text_copy(object->key + strlen(RESULT_LISTS_FOLDER));
    char *number = strchr(member, '/');
    bool is_marker = text_ends_with(member, RESULT_LIST_FINISHED);
    if (!number || number - member > NAME_MAX)
        return true;
    *number++ = '\0';
    number[strlen(number) - (is_marker ? strlen(RESULT_LIST_FINISHED) : 0)] = '\0';
    struct result_list found = {.size = object->size};
    if (!text_to_integer(number, &found.attempt) || !path_is_clean(member))
        return true;
    snprintf(found.member, sizeof found.member, "%s", member);
    struct result_list *last = lists->count ? &lists->items[lists->count - 1] : NULL;
    bool is_known = last && text_equal(last->member, member);
    if (is_marker && is_known && last->attempt == found.attempt)
        last->is_finished = true;
    if (is_marker || (is_known && last->attempt >= found.attempt))
        return true;
    if (!is_known && lists->count == RESULT_LIST_LIMIT)
        return store_fail(error, STORE_INVALID, "over %d pods have lists in " RESULT_LISTS_FOLDER,
                          RESULT_LIST_LIMIT);
    *(is_known ? last : LIST_APPEND(*lists)) = found;
    return true;
}

static int compare_lists(const void *first, const void *second) {
    return member_compare_ranks(((const struct result_list *)first)->member,
                                ((const struct result_list *)second)->member);
}

bool result_lists_find(struct object_store *store, struct result_lists *lists, struct error *error) {
    if (!STORE_CALL(store, list, RESULT_LISTS_FOLDER, add_list, lists, error))
        return false;
    if (lists->count > 1)
        qsort(lists->items, lists->count, sizeof *lists->items, compare_lists);
    return true;
}

void result_lists_free(struct result_lists *lists) {
    free(STEAL(lists->items));
    lists->count = 0;
}

struct reading {
    result_visit *visit;
    void *context;
    const char *key;
    bool has_header;
    bool has_failed;
    struct error failure; // a store takes every failure of its writer for a file's
    struct buffer rest;
    struct result_entry entry;
};

static bool take_records(struct reading *reading, struct error *error) {
    struct buffer *rest = &reading->rest;
    size_t at = 0;
    if (!reading->has_header && rest->length >= strlen(RESULT_LIST_HEADER)) {
        if (!text_starts_with(rest->data, RESULT_LIST_HEADER))
            return store_fail(error, STORE_INVALID, "%s is of a later format; use a newer version",
                              reading->key);
        reading->has_header = true;
        at = strlen(RESULT_LIST_HEADER);
    }
    for (size_t length; (length = result_entry_parse(&reading->entry, rest->data + at, rest->length - at));
         at += length)
        if (reading->entry.state != RESULT_FORGOTTEN &&
            !reading->visit(reading->context, &reading->entry, error))
            return false;
    buffer_drop_front(rest, at);
    return rest->length < RESULT_RECORD_LIMIT ||
           store_fail(error, STORE_INVALID, "%s is damaged; delete it to go on without", reading->key);
}

static bool take_bytes(void *context, const void *data, size_t length, struct error *error) {
    struct reading *reading = context;
    buffer_append(&reading->rest, data, length);
    reading->has_failed = !take_records(reading, &reading->failure);
    return !reading->has_failed || error_set(error, "%s", reading->failure.message);
}

bool result_list_read(struct object_store *store, const struct result_list *list, result_visit *visit,
                      void *context, struct error *error) {
    autofree char *key = result_list_key(list->member, list->attempt);
    struct reading reading = {visit, context, key};
    bool is_read = STORE_CALL(store, stream, key, list->size, take_bytes, &reading, error);
    buffer_free(&reading.rest);
    if (reading.has_failed)
        *error = reading.failure;
    else if (!is_read && error->code == STORE_NOT_FOUND)
        error->code = STORE_CHANGED;
    return is_read;
}
