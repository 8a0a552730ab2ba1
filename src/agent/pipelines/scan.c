// The shell's tokens. Only their extent matters, and the commands that are substituted in them.
#include "parser.h"

#include <stdlib.h>
#include <string.h>

#define WORD_ENDS " \t\n;&|<>()"

static void skip_part(struct parser *parser, bool is_in_quotes);

void skip_blanks(struct parser *parser) {
    while (*parser->at == ' ' || *parser->at == '\t' || text_starts_with(parser->at, "\\\n"))
        parser->at += *parser->at == '\\' ? 2 : 1;
    if (*parser->at == '#')
        parser->at += strcspn(parser->at, "\n");
}

static bool is_continued(const char *line, size_t length) {
    size_t backslashes = 0;
    while (backslashes < length && line[length - backslashes - 1] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

static void skip_here_document(struct parser *parser, const struct here_document *document) {
    for (bool is_joined = false; *parser->at;) {
        const char *line = parser->at + (document->strips_tabs ? strspn(parser->at, "\t") : 0);
        size_t length = strcspn(line, "\n");
        parser->at = line + length + (line[length] == '\n');
        if (!is_joined && length == strlen(document->delimiter) &&
            text_starts_with(line, document->delimiter))
            return;
        is_joined = !document->is_quoted && is_continued(line, length);
    }
}

void skip_lines(struct parser *parser) {
    for (skip_blanks(parser); *parser->at == '\n'; skip_blanks(parser)) {
        parser->at++;
        for (size_t i = parser->first_awaited; i < parser->awaited.count; i++) {
            skip_here_document(parser, &parser->awaited.items[i]);
            free(parser->awaited.items[i].delimiter);
        }
        parser->awaited.count = parser->first_awaited;
    }
}

bool take_operator(struct parser *parser, const char *text) {
    skip_blanks(parser);
    if (!text_starts_with(parser->at, text))
        return false;
    parser->at += strlen(text);
    return true;
}

bool is_at_keyword(const struct parser *parser, const char *keyword) {
    return text_starts_with(parser->at, keyword) && strchr(WORD_ENDS, parser->at[strlen(keyword)]);
}

bool take_keyword(struct parser *parser, const char *keyword) {
    skip_blanks(parser);
    return is_at_keyword(parser, keyword) && take_operator(parser, keyword);
}

static void skip_closing(struct parser *parser, char closing) {
    if (*parser->at == closing)
        parser->at++;
    else
        parse_fail(parser);
}

static void skip_flat(struct parser *parser, char closing, bool has_escapes) {
    while (*parser->at && *parser->at != closing)
        parser->at += has_escapes && *parser->at == '\\' && parser->at[1] ? 2 : 1;
    skip_closing(parser, closing);
}

static void skip_nested(struct parser *parser, char closing, bool is_in_quotes) {
    parse_descend(parser);
    while (*parser->at && *parser->at != closing) {
        if (closing == ')' && *parser->at == '(')
            skip_parentheses(parser);
        else
            skip_part(parser, is_in_quotes);
    }
    parser->depth--;
    skip_closing(parser, closing);
}

void skip_parentheses(struct parser *parser) {
    parser->at++;
    skip_nested(parser, ')', false);
}

// An array's items may have comments between them.
static void skip_array(struct parser *parser) {
    parse_descend(parser);
    parser->at++;
    for (char *item; skip_lines(parser), item = take_word(parser);)
        free(item);
    parser->depth--;
    skip_closing(parser, ')');
}

static void skip_substitution(struct parser *parser) {
    size_t first_awaited = parser->first_awaited;
    parser->first_awaited = parser->awaited.count;
    parser->at += 2;
    parse_captured(parser);
    parser->first_awaited = first_awaited;
    skip_closing(parser, ')');
}

// Backquotes end wherever the next one stands, so their commands are read from a copy.
static void skip_backquotes(struct parser *parser) {
    const char *start = ++parser->at;
    skip_flat(parser, '`', true);
    if (parser->has_failed)
        return;
    autofree char *commands = text_copy_bytes(start, (size_t)(parser->at - start) - 1);
    const char *script = parser->script, *after = parser->at;
    size_t first_awaited = parser->first_awaited;
    parser->first_awaited = parser->awaited.count;
    size_t python_paths = parser->outline.python_paths.count;
    parser->script = parser->at = commands;
    parse_captured(parser);
    parser->outline.python_paths.count = python_paths;
    parser->script = script;
    parser->at = after;
    parser->first_awaited = first_awaited;
    parser->has_failed = false;
}

static void skip_part(struct parser *parser, bool is_in_quotes) {
    const char *at = parser->at;
    if (text_starts_with(at, "$((")) {
        parser->at++;
        skip_parentheses(parser);
    } else if (text_starts_with(at, "$(")) {
        skip_substitution(parser);
    } else if (text_starts_with(at, "${") || text_starts_with(at, "$[")) {
        parser->at += 2;
        skip_nested(parser, at[1] == '{' ? '}' : ']', is_in_quotes);
    } else if (*at == '`') {
        skip_backquotes(parser);
    } else if (*at == '"') {
        parser->at++;
        skip_nested(parser, '"', true);
    } else if (!is_in_quotes && (*at == '\'' || text_starts_with(at, "$'"))) {
        parser->at += *at == '$' ? 2 : 1;
        skip_flat(parser, '\'', *at == '$');
    } else {
        parser->at += (*at == '\\' && at[1]) || text_starts_with(at, "$$") ? 2 : 1;
    }
}

static bool is_process_substitution(const char *at) {
    return text_starts_with(at, "<(") || text_starts_with(at, ">(");
}

char *take_word(struct parser *parser) {
    skip_blanks(parser);
    const char *start = parser->at;
    while (*parser->at) {
        const char *before = parser->at > start ? parser->at - 1 : " ";
        if (is_process_substitution(parser->at))
            skip_substitution(parser);
        else if (*parser->at == '(' && *before == '=')
            skip_array(parser);
        else if (*parser->at == '(' && strchr("?*+@!", *before))
            skip_parentheses(parser);
        else if (strchr(WORD_ENDS, *parser->at))
            break;
        else
            skip_part(parser, false);
    }
    return parser->at > start ? text_copy_bytes(start, (size_t)(parser->at - start)) : NULL;
}

static void await_here_document(struct parser *parser, const char *word, bool strips_tabs) {
    struct buffer delimiter = {0};
    for (const char *at = word; *at; at++)
        if (!strchr("\\'\"", *at))
            buffer_append(&delimiter, at, 1);
    *LIST_APPEND(parser->awaited) =
        (struct here_document){buffer_take(&delimiter), strips_tabs, strpbrk(word, "\\'\"") != NULL};
}

bool take_redirection(struct parser *parser) {
    static const char *const operators[] = {"<<<", "<<-", "<<", "&>>", "&>", ">>",
                                            ">|",  ">&",  "<&", "<>",  "<",  ">"};
    skip_blanks(parser);
    const char *after_number = parser->at + strspn(parser->at, "0123456789");
    for (size_t i = 0; i < COUNT_OF(operators) && !is_process_substitution(after_number); i++) {
        const char *operator= operators[i];
        if (!text_starts_with(after_number, operator))
            continue;
        parser->at = after_number + strlen(operator);
        autofree char *target = take_word(parser);
        if (!target)
            parse_fail(parser);
        else if (text_equal(operator, "<<") || text_equal(operator, "<<-"))
            await_here_document(parser, target, operator[2] == '-');
        return true;
    }
    return false;
}
