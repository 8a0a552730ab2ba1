// Asks Git what only it knows: its configuration, where a linked work tree keeps its files, and what is
// tracked.
#include "code.h"

#include <ffdl/store/git.h>

#include <stdlib.h>
#include <string.h>

#define ANSWER_LIMIT (64 * MIB)

static bool append_record(void *context, char *record, struct error *error) {
    (void)error;
    struct buffer *answer = context;
    buffer_append(answer, record, strlen(record) + 1);
    return answer->length < ANSWER_LIMIT;
}

static char *ask_for_path(const char *tree, const char *const *question, const char *fallback) {
    autobuffer answer = {0};
    if (!git_ask(tree, question, append_record, &answer) || strlen(buffer_text(&answer)) < 2)
        return text_copy(fallback);
    return text_format("%s%.*s", answer.data[0] == '/' ? "" : tree, (int)strlen(answer.data) - 1,
                       answer.data);
}

char *git_excludes_of_user(const char *tree) {
    const char *configuration = getenv("XDG_CONFIG_HOME");
    autofree char *usual = text_format("%s%s/git/ignore", text_or(configuration, text_or(getenv("HOME"), "")),
                                       text_is_empty(configuration) ? "/.config" : "");
    return ask_for_path(tree, GIT_WORDS("config", "--path", "--get", "core.excludesFile"), usual);
}

char *git_excludes_of_tree(const char *tree) {
    autofree char *usual = text_format("%s.git/info/exclude", tree);
    return ask_for_path(tree, GIT_WORDS("rev-parse", "--git-path", "info/exclude"), usual);
}

json_object *git_tracked_though_ignored(const char *tree) {
    json_object *tracked = JSON_OBJECT({NULL, NULL});
    autobuffer answer = {0};
    if (!git_ask(tree, GIT_WORDS("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"),
                 append_record, &answer))
        return tracked;
    for (size_t at = 0; at < answer.length; at += strlen(answer.data + at) + 1) {
        autofree char *path = text_copy(answer.data + at);
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            json_set_member(tracked, path, json_flag(true));
        }
    }
    return tracked;
}
