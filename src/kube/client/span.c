#include <ffdl/kube/client.h>

#include <ctype.h>
#include <string.h>

#define UNREAD_LIMIT 32

static const char *skip_space(const char *at, const char *end) {
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at;
}

// Each of these gives NULL if the text ends first.
static const char *skip_string(const char *at, const char *end) {
    for (const char *quote = at; (quote = memchr(quote + 1, '"', end - quote - 1));) {
        const char *before = quote - 1;
        while (*before == '\\')
            before--;
        if ((quote - before) % 2 == 1)
            return quote + 1;
    }
    return NULL;
}

static const char *skip_value(const char *at, const char *end) {
    static const bool is_structure[256] = {
        ['"'] = true, ['{'] = true, ['}'] = true, ['['] = true, [']'] = true, [','] = true};
    for (size_t depth = 0; at && at < end;) {
        if (!is_structure[(unsigned char)*at]) {
            at++;
            continue;
        }
        bool closes = *at == '}' || *at == ']';
        if (depth == 0 && (closes || *at == ','))
            return at;
        depth += (*at == '{' || *at == '[') - closes;
        at = *at == '"' ? skip_string(at, end) : at + 1;
    }
    return NULL;
}

// `at` is the "{" or "," before a member. Gives the start of its value, or NULL if there is no member.
static const char *enter_member(const char *at, const char *end, struct span *key) {
    const char *start = skip_space(at + 1, end);
    const char *key_end = start < end && *start == '"' ? skip_string(start, end) : NULL;
    const char *colon = key_end ? skip_space(key_end, end) : end;
    if (colon == end || *colon != ':')
        return NULL;
    *key = (struct span){start + 1, key_end - start - 2};
    return skip_space(colon + 1, end);
}

static bool is_at(const char *at, const char *end, char byte) {
    return at && at < end && *at == byte;
}

// What is left of the path if it starts with this key, or NULL.
static const char *path_below(const char *path, struct span key) {
    if (strnlen(path, key.length) != key.length || memcmp(path, key.data, key.length) != 0 ||
        (path[key.length] != '.' && path[key.length]) || memchr(key.data, '.', key.length))
        return NULL;
    return path + key.length + (path[key.length] == '.');
}

struct span span_from(struct span object, const char *path) {
    if (!*path || !object.data)
        return object;
    const char *end = object.data + object.length;
    const char *at = skip_space(object.data, end);
    for (char before = '{'; is_at(at, end, before);) {
        struct span key;
        const char *value = enter_member(at, end, &key);
        const char *below = value ? path_below(path, key) : NULL;
        if (below && !*below)
            return (struct span){value, end - value};
        at = below ? value : skip_value(value, end);
        before = below ? '{' : ',';
        path = below ? below : path;
    }
    return (struct span){0};
}

// It reads no further than the end of the value that it finds.
struct span span_at(struct span object, const char *path) {
    struct span rest = span_from(object, path);
    if (!*path || !rest.data)
        return rest;
    const char *end = skip_value(rest.data, rest.data + rest.length);
    while (end && end > rest.data && isspace((unsigned char)end[-1]))
        end--;
    return end ? (struct span){rest.data, end - rest.data} : (struct span){0};
}

char *span_text(struct span string) {
    if (string.length < 2 || string.data[0] != '"')
        return NULL;
    if (!memchr(string.data, '\\', string.length))
        return text_copy_bytes(string.data + 1, string.length - 2);
    struct error ignored;
    autojson *text = json_parse(string.data, string.length, &ignored);
    return text_copy(json_text_at(text, ""));
}

// Copies the object that opens at `at`, and gives what follows it; or NULL if it is not an object.
static const char *copy_without(struct buffer *copy, const char *at, const char *end,
                                const char *const *paths, size_t count) {
    buffer_append_text(copy, "{");
    const char *first = skip_space(at + 1, end);
    const char *separator = "";
    bool has_member = !is_at(first, end, '}');
    for (at = has_member ? at : first; has_member; has_member = is_at(at, end, ',')) {
        struct span key;
        const char *value = enter_member(at, end, &key);
        if (!value)
            return NULL;
        const char *below[UNREAD_LIMIT];
        size_t below_count = 0;
        bool is_unread = false;
        for (size_t i = 0; i < count; i++) {
            const char *rest = path_below(paths[i], key);
            if (rest)
                below[below_count++] = rest;
            is_unread |= rest && !*rest;
        }
        bool is_trimmed = !is_unread && below_count > 0 && is_at(value, end, '{');
        at = is_trimmed ? value : skip_value(value, end);
        if (is_unread || !at)
            continue;
        buffer_append_text(copy, separator);
        buffer_append(copy, key.data - 1, at - key.data + 1);
        separator = ",";
        if (is_trimmed)
            at = copy_without(copy, value, end, below, below_count);
    }
    buffer_append_text(copy, "}");
    return is_at(at, end, '}') ? skip_space(at + 1, end) : NULL;
}

const char *span_trim(struct buffer *empty_copy, struct span object, const char *const *unread) {
    const char *paths[UNREAD_LIMIT] = {"metadata.managedFields"};
    size_t count = 1;
    while (unread && *unread && count < UNREAD_LIMIT)
        paths[count++] = *unread++;
    if (!object.data)
        return NULL;
    const char *end = object.data + object.length;
    const char *start = skip_space(object.data, end);
    if (is_at(start, end, '{'))
        return copy_without(empty_copy, start, end, paths, count);
    buffer_append(empty_copy, object.data, object.length);
    return end;
}

json_object *span_parse(struct span object, const char *const *unread) {
    autobuffer copy = {0};
    struct error ignored;
    const char *end = span_trim(&copy, object, unread);
    return end && end == object.data + object.length ? json_parse(copy.data, copy.length, &ignored) : NULL;
}
