#include <ffdl/base/core/ignore.h>

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define PATTERN_LIMIT 4096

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
    if (memchr(text, '\0', length))
        return error_set(error, "it is not text, or is UTF-16 without a byte order mark; save it as UTF-8");
    autofree char *lines = text_copy_bytes(text, length);
    char *rest = lines + (text_starts_with(lines, "\xEF\xBB\xBF") ? 3 : 0);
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
