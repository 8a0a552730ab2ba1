// What a script's simple commands tell: which functions they call or export, the shell's options, and
// PYTHONPATH.
#include "parser.h"

#include <string.h>

static const char *add_call(struct parser *parser, const char *name, enum checking checking) {
    struct call *call = LIST_APPEND(parser->outline.calls);
    *call = (struct call){text_copy(name), text_copy(parser->function), checking};
    return call->name;
}

// Another shell may get it, and would lack the functions that a rewritten pipeline calls.
static void note_export(struct parser *parser, const char *function) {
    add_call(parser, function, UNCHECKED);
}

void note_function(struct parser *parser, const char *name) {
    texts_append(&parser->outline.functions, name);
    if (parser->exports_all)
        note_export(parser, name);
}

static void note_declaration(struct parser *parser, const struct texts *words) {
    bool is_of_functions = false, has_names = false;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (*word == '-') {
            is_of_functions |= text_contains(word, "f");
        } else if (is_of_functions) {
            has_names = true;
            parser->outline.exports_any_function |= strpbrk(word, "$`'\"\\{") != NULL;
            note_export(parser, word);
        }
    }
    parser->outline.exports_any_function |= is_of_functions && !has_names;
}

static void note_options(struct parser *parser, const struct texts *words) {
    for (size_t i = 1; i < words->count && !text_equal(words->items[i], "--"); i++) {
        const char *word = words->items[i];
        bool is_turned_off = *words->items[i - 1] == '+';
        if (text_equal(word, "pipefail"))
            parser->is_opted_out = is_turned_off;
        else if (text_equal(word, "allexport"))
            parser->exports_all = !is_turned_off;
        else if ((*word == '-' || *word == '+') && strchr(word, 'a'))
            parser->exports_all = *word == '-';
    }
}

const char *note_command(struct parser *parser, const struct texts *words) {
    const char *name = words->items[0];
    if (text_equal(name, "export") || text_equal(name, "declare") || text_equal(name, "typeset"))
        note_declaration(parser, words);
    else if (text_equal(name, "set"))
        note_options(parser, words);
    parser->outline.waits_for_status |= text_equal(name, "wait") && words->count > 1;
    return add_call(parser, name, CHECKED);
}

void note_python_path(struct parser *parser, const struct texts *before, const char *word) {
    static const char start[] = "PYTHONPATH=";
    const char *command = before->count > 0 ? before->items[0] : NULL;
    if (!text_starts_with(word, start)) {
        parser->outline.uses_python_path |=
            !text_equal(command, "echo") &&
            (text_contains(word, "$PYTHONPATH") || text_contains(word, "${PYTHONPATH"));
        return;
    }
    const char *value = word + strlen(start);
    bool is_assigning = !command || text_equal(command, "export") || text_equal(command, "env");
    if (is_assigning && *value && !text_contains(value, "PYTHONPATH"))
        *LIST_APPEND(parser->outline.python_paths) = (size_t)(parser->at - parser->script) - strlen(value);
}
