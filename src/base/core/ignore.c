#include <ffdl/base/core/ignore.h>
#include <ffdl/base/core/utf16.h>

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define PATTERN_LIMIT 4096

// PowerShell's `>` writes UTF-16, with a BOM. Without one, the NULs tell the order of the bytes.
static bool decode(struct buffer *utf8, const char *text, size_t length, struct error *error) {
    const uint8_t *bytes = (const uint8_t *)text, *zero = memchr(bytes, '\0', length);
    enum encoding encoding = encoding_detect(bytes, length);
    if (encoding == ENCODING_UTF8 && zero)
        encoding = (zero - bytes) % 2 == 0 ? ENCODING_UTF16_BIG : ENCODING_UTF16_LITTLE;
    if (encoding == ENCODING_UTF8) {
        buffer_append(utf8, text, length);
        return true;
    }
    buffer_append_text(utf8, "");
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t point = 0;
        size = utf16_take(&point, bytes + at, length - at, encoding);
        bool is_half_a_pair = point >= 0xD800 && point <= 0xDFFF;
        if (size == 0 || point == 0 || is_half_a_pair)
            return error_set(error, "it is not text; save it as UTF-8");
        buffer_append_utf8(utf8, point);
    }
    return true;
}

static void add_rule(struct ignore_rules *rules, const char *folder, char *line) {
    size_t length = 0;
    for (size_t at = 0; line[at]; at++) {
        bool is_escape = line[at] == '\\' && line[at + 1];
        at += is_escape;
        length = is_escape || line[at] != ' ' ? at + 1 : length;
    }
    struct ignore_rule rule = {.keeps = *line == '!', .only_folders = length > 0 && line[length - 1] == '/'};
    line[length - rule.only_folders] = '\0';
    const char *pattern = line + rule.keeps;
    if (*line == '#' || !*pattern)
        return;
    rule.is_anchored = strchr(pattern, '/');
    rule.pattern = text_copy(pattern + (*pattern == '/'));
    rule.folder = text_copy(folder);
    *LIST_APPEND(*rules) = rule;
}

bool ignore_rules_add(struct ignore_rules *rules, const char *folder, const char *text, size_t length,
                      struct error *error) {
    autobuffer utf8 = {0};
    if (!decode(&utf8, text, length, error))
        return false;
    char *rest = utf8.data + (text_starts_with(utf8.data, "\xEF\xBB\xBF") ? 3 : 0);
    const char *line_ends = strchr(rest, '\n') ? "\n" : "\r"; // macOS's "Icon[\r]" has a CR within
    for (char *line; (line = strsep(&rest, line_ends));) {
        while (text_ends_with(line, "\r"))
            line[strlen(line) - 1] = '\0';
        if (rules->count == IGNORE_RULE_LIMIT || strlen(line) > PATTERN_LIMIT)
            return error_set(error, "over the limit of 10,000 patterns, of 4,096 bytes each");
        add_rule(rules, folder, line);
    }
    return true;
}

void ignore_rules_cut(struct ignore_rules *rules, size_t count) {
    for (; rules->count > count; rules->count--) {
        free(rules->items[rules->count - 1].folder);
        free(rules->items[rules->count - 1].pattern);
    }
    if (count == 0)
        free(STEAL(rules->items));
}

static const char *after_name(const char *path) {
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool name_matches(const char *pattern, const char *path) {
    autofree char *one_pattern = text_copy_bytes(pattern, strcspn(pattern, "/"));
    autofree char *name = text_copy_bytes(path, strcspn(path, "/"));
    return fnmatch(one_pattern, name, 0) == 0;
}

// Name by name. Only the last "**" is ever tried again, which bounds the work.
static bool path_matches(const char *pattern, const char *path) {
    const char *after_stars = NULL, *resume = NULL;
    while (*path) {
        size_t stars = strspn(pattern, "*");
        if (stars >= 2 && !pattern[stars])
            return true;
        if (stars >= 2 && pattern[stars] == '/') {
            after_stars = pattern = after_name(pattern);
            resume = path;
        } else if (*pattern && name_matches(pattern, path)) {
            pattern = after_name(pattern);
            path = after_name(path);
        } else if (after_stars) {
            pattern = after_stars;
            path = resume = after_name(resume);
        } else {
            return false;
        }
    }
    return !*pattern;
}

int ignore_rules_judge(const struct ignore_rules *rules, const char *path, bool is_folder) {
    for (size_t i = rules->count; i-- > 0;) {
        const struct ignore_rule *rule = &rules->items[i];
        if ((rule->only_folders && !is_folder) || !text_starts_with(path, rule->folder))
            continue;
        if (rule->is_anchored ? path_matches(rule->pattern, path + strlen(rule->folder))
                              : fnmatch(rule->pattern, basename(path), 0) == 0)
            return rule->keeps ? -1 : 1;
    }
    return 0;
}
