// Patterns of files to leave out, as in gitignore(5).
#pragma once

#include <ffdl/base/core/text.h>

#define IGNORE_FILE_LIMIT MIB
#define IGNORE_RULE_LIMIT 10000

struct ignore_rule {
    char *folder; // that holds its file: "" or "a/b/"
    char *pattern;
    bool keeps; // it began with "!"
    bool only_folders;
    bool is_anchored;
};

// Later rules win.
struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
};

// Takes UTF-8, with or without a BOM and CRs.
bool ignore_rules_add(struct ignore_rules *rules, const char *folder, const char *text, size_t length,
                      struct error *error);
void ignore_rules_cut(struct ignore_rules *rules, size_t count); // keeps the first `count`
// 1 if the last rule that matches leaves the path out, -1 if it keeps it, 0 if none matches.
int ignore_rules_judge(const struct ignore_rules *rules, const char *path, bool is_folder);
