#include "digest.h"

#include <ctype.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGE_LIMIT 500 // escaped, and with its headline, it is within the 3,000 characters of a block
#define REASON_LIMIT 64

static char *headline_of(const struct notice *notice) {
    static const char *const verbs[] = {
        [NOTICE_COMPLETED] = "completed", [NOTICE_FAILED] = "failed", [NOTICE_WARNING] = "has a warning"};
    // Slack parses the headlines, so only a word of the reason goes there.
    const char *reason = notice->kind == NOTICE_COMPLETED ? "" : text_or(notice->reason, "");
    int length = 0;
    while (length < REASON_LIMIT && isalnum((unsigned char)reason[length]))
        length++;
    return text_format("%s %s/%s %s%s%.*s", notice->noun, notice->about->namespace, notice->about->name,
                       verbs[notice->kind], length ? ": " : "", length, reason);
}

static void entry_clear(struct digest_entry *entry) {
    free(entry->headline);
    free(entry->message);
}

// Bad news takes the place of good.
static struct digest_entry *find_place(struct digest *digest, enum notice_kind kind) {
    if (digest->count < DIGEST_LIMIT)
        return &digest->entries[digest->count++];
    for (size_t i = DIGEST_LIMIT; kind != NOTICE_COMPLETED && i-- > 0;) {
        if (digest->entries[i].kind != NOTICE_COMPLETED)
            continue;
        digest->others[NOTICE_COMPLETED]++;
        entry_clear(&digest->entries[i]);
        return &digest->entries[i];
    }
    return NULL;
}

void digest_add(struct digest *digest, const struct notice *notice) {
    struct digest_entry *entry = find_place(digest, notice->kind);
    if (!entry) {
        digest->others[notice->kind]++;
        return;
    }
    *entry =
        (struct digest_entry){notice->kind, headline_of(notice), text_copy(text_or(notice->message, ""))};
    text_bound_line(&entry->message, MESSAGE_LIMIT); // so that it cannot pass for another notice
}

// Slack's mentions and links are written in angle brackets.
static json_object *escaped(const char *text) {
    autobuffer safe = {0};
    for (; *text; text++) {
        const char *entity = *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : NULL;
        buffer_append(&safe, entity ?: text, entity ? strlen(entity) : 1);
    }
    return json_text(buffer_text(&safe));
}

// Only in plain_text does Slack make no link of a bare address. `text` is parsed, so no message goes there.
static void add_section(json_object *blocks, struct buffer *headlines, const char *headline,
                        const char *message) {
    autofree char *whole =
        text_format("%s%s%s", headline, text_is_empty(message) ? "" : "\n", text_or(message, ""));
    json_object *text =
        JSON_OBJECT({"type", json_text("plain_text")}, {"text", escaped(whole)}, {"emoji", json_flag(false)});
    json_append(blocks, JSON_OBJECT({"type", json_text("section")}, {"text", text}));
    buffer_printf(headlines, "%s%s", headlines->length ? "\n" : "", headline);
}

char *digest_render(const struct digest *digest) {
    static const char *const words[] = {
        [NOTICE_COMPLETED] = "completed", [NOTICE_FAILED] = "failed", [NOTICE_WARNING] = "with a warning"};
    json_object *blocks = json_object_new_array();
    autobuffer headlines = {0};
    for (size_t i = 0; i < digest->count; i++)
        add_section(blocks, &headlines, digest->entries[i].headline, digest->entries[i].message);
    autobuffer others = {0};
    for (size_t kind = 0; kind < NOTICE_KIND_COUNT; kind++)
        if (digest->others[kind] > 0)
            buffer_printf(&others, "%s%" PRId64 " %s",
                          others.length ? ", " : "And more: ", digest->others[kind], words[kind]);
    if (others.length > 0)
        add_section(blocks, &headlines, others.data, NULL);
    autojson *post = JSON_OBJECT({"text", escaped(buffer_text(&headlines))}, {"blocks", blocks},
                                 {"mrkdwn", json_flag(false)}, {"unfurl_links", json_flag(false)},
                                 {"unfurl_media", json_flag(false)});
    return text_copy(json_render(post));
}

void digest_clear(struct digest *digest) {
    for (size_t i = 0; i < digest->count; i++)
        entry_clear(&digest->entries[i]);
    *digest = (struct digest){0};
}
