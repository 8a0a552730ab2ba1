#include "splitter.h"

#include <string.h>

#define ENVELOPE_LIMIT (64 * KIB)
#define KEPT_CAPACITY (32 * KIB)
#define ITEM_DEPTH 2 // how many brackets are open around an item of a list

static void take_piece(struct splitter *splitter, struct span piece, bool is_last) {
    if (is_last && splitter->object.length == 0) {
        if (piece.length > 0)
            splitter->on_object(splitter->context, piece);
        return;
    }
    buffer_append(&splitter->object, piece.data, piece.length);
    if (is_last) {
        splitter->on_object(splitter->context, (struct span){splitter->object.data, splitter->object.length});
        if (splitter->object.capacity > KEPT_CAPACITY)
            buffer_free(&splitter->object);
        buffer_clear(&splitter->object);
    }
}

// Returns how many bytes belong to the line that is open.
static size_t read_line(struct splitter *splitter, const char *data, size_t length) {
    const char *end = memchr(data, '\n', length);
    size_t used = end ? (size_t)(end - data) : length;
    take_piece(splitter, (struct span){data, used}, end != NULL);
    return used + (end != NULL);
}

// Whether the byte is a bracket, a comma or the like, rather than part of a string.
static bool is_structure(struct splitter *splitter, char byte) {
    if (!splitter->in_string) {
        splitter->in_string = byte == '"';
        return !splitter->in_string;
    }
    splitter->in_string = splitter->after_backslash || byte != '"';
    splitter->after_backslash = !splitter->after_backslash && byte == '\\';
    return false;
}

// Gives the byte after the open string, or `end`.
static const char *read_string(struct splitter *splitter, const char *at, const char *end) {
    bool is_escaped = splitter->after_backslash;
    while (at < end && (is_escaped || *at != '"'))
        is_escaped = *at++ == '\\' && !is_escaped;
    splitter->after_backslash = is_escaped;
    splitter->in_string = at == end;
    return at + (at < end);
}

// Returns how many bytes belong to the object that is open.
static size_t read_object(struct splitter *splitter, const char *data, size_t length) {
    static const signed char depth_change[256] = {['{'] = 1, ['['] = 1, ['}'] = -1, [']'] = -1};
    const char *end = data + length;
    const char *at = splitter->in_string ? read_string(splitter, data, end) : data;
    int depth = splitter->depth;
    bool is_open = true;
    while (at < end && is_open) {
        unsigned char byte = *at++;
        if (byte == '"')
            at = read_string(splitter, at, end);
        depth += depth_change[byte];
        is_open = depth > ITEM_DEPTH;
    }
    size_t used = at - data;
    splitter->depth = depth;
    splitter->in_object = is_open;
    take_piece(splitter, (struct span){data, used}, !is_open);
    return used;
}

static void read_envelope(struct splitter *splitter, char byte) {
    bool was_in_items = splitter->in_items;
    if (is_structure(splitter, byte)) {
        splitter->depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        splitter->in_items = splitter->depth == ITEM_DEPTH && (was_in_items || byte == '[');
    }
    if (!(was_in_items && splitter->in_items))
        buffer_append(&splitter->envelope, &byte, 1);
}

static bool opens_object(const struct splitter *splitter, char byte) {
    return byte == '{' && !splitter->in_string && splitter->depth == ITEM_DEPTH && splitter->in_items;
}

bool splitter_feed(struct splitter *splitter, const char *data, size_t length) {
    for (size_t at = 0; at < length;) {
        splitter->in_object |= opens_object(splitter, data[at]);
        if (splitter->kind == SPLIT_EVENTS)
            at += read_line(splitter, data + at, length - at);
        else if (splitter->in_object)
            at += read_object(splitter, data + at, length - at);
        else
            read_envelope(splitter, data[at++]);
        if (splitter->object.length > OBJECT_LIMIT || splitter->envelope.length > ENVELOPE_LIMIT ||
            splitter->depth < 0 || (!splitter->in_object && splitter->depth > JSON_DEPTH_LIMIT))
            return false;
    }
    return true;
}

void splitter_reset(struct splitter *splitter) {
    buffer_free(&splitter->object);
    buffer_free(&splitter->envelope);
    *splitter = (struct splitter){
        .kind = splitter->kind, .on_object = splitter->on_object, .context = splitter->context};
}
