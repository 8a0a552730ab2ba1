// Finds a script's pipelines, and tells which of them `set -e` would look at. It is more lenient than a
// shell, which still has the last word on the syntax.
#include "parser.h"

#include <stdlib.h>
#include <string.h>

// How much of the outline there was before a construct began.
struct mark {
    size_t pipelines, calls;
};

static void parse_list(struct parser *parser);
static const char *parse_command(struct parser *parser);

void parse_fail(struct parser *parser) {
    parser->has_failed = true;
    parser->at += strlen(parser->at);
}

bool parse_descend(struct parser *parser) {
    if (++parser->depth > SCRIPT_NESTING_LIMIT)
        parse_fail(parser);
    return !parser->has_failed;
}

static struct mark mark_of(const struct parser *parser) {
    return (struct mark){parser->outline.pipelines.count, parser->outline.calls.count};
}

static void relax_since(struct parser *parser, struct mark mark, enum checking checking) {
    struct outline *outline = &parser->outline;
    for (size_t i = mark.pipelines; i < outline->pipelines.count; i++)
        outline->pipelines.items[i].checking = GREATER(outline->pipelines.items[i].checking, checking);
    for (size_t i = mark.calls; i < outline->calls.count; i++)
        outline->calls.items[i].checking = GREATER(outline->calls.items[i].checking, checking);
}

void parse_captured(struct parser *parser) {
    struct mark mark = mark_of(parser);
    parse_list(parser);
    relax_since(parser, mark, UNCHECKED);
}

static void expect(struct parser *parser, const char *keyword) {
    if (!take_keyword(parser, keyword))
        parse_fail(parser);
}

static bool has_passed(const struct parser *parser, const char *start, const char *text) {
    return memmem(start, (size_t)(parser->at - start), text, strlen(text)) != NULL;
}

// PIPESTATUS tells of the pipeline before, whose stages the script thus looks at by itself.
static void heed_statuses(struct parser *parser, const char *start) {
    size_t count = parser->outline.pipelines.count;
    if (count > 0 && has_passed(parser, start, "PIPESTATUS"))
        parser->outline.pipelines.items[count - 1].checking = UNCHECKED;
    bool only_prints = text_starts_with(start, "echo ") || text_starts_with(start, "printf ");
    parser->outline.decides_its_status |=
        !only_prints && (has_passed(parser, start, "$?") || has_passed(parser, start, "${?}"));
}

static bool skip_word(struct parser *parser) {
    const char *start = parser->at;
    autofree char *word = take_word(parser);
    heed_statuses(parser, start);
    return word != NULL;
}

static void parse_if(struct parser *parser) {
    do {
        parse_captured(parser);
        expect(parser, "then");
        parse_list(parser);
    } while (take_keyword(parser, "elif"));
    if (take_keyword(parser, "else"))
        parse_list(parser);
    expect(parser, "fi");
}

static void parse_loop_body(struct parser *parser) {
    expect(parser, "do");
    parse_list(parser);
    expect(parser, "done");
}

static void parse_for(struct parser *parser) {
    skip_blanks(parser);
    if (*parser->at == '(') {
        skip_parentheses(parser);
    } else {
        skip_word(parser);
        skip_lines(parser);
        if (take_keyword(parser, "in"))
            while (skip_word(parser))
                continue;
    }
    take_operator(parser, ";");
    skip_lines(parser);
    if (is_at_keyword(parser, "{"))
        parse_command(parser);
    else
        parse_loop_body(parser);
}

static void parse_case(struct parser *parser) {
    skip_word(parser);
    skip_lines(parser);
    expect(parser, "in");
    for (skip_lines(parser); *parser->at && !is_at_keyword(parser, "esac"); skip_lines(parser)) {
        take_operator(parser, "(");
        while (skip_word(parser) && take_operator(parser, "|"))
            continue;
        if (!take_operator(parser, ")"))
            parse_fail(parser);
        parse_list(parser);
        if (!take_operator(parser, ";;&") && !take_operator(parser, ";;") && !take_operator(parser, ";&"))
            break;
    }
    expect(parser, "esac");
}

// Between [[ and ]], `|` is part of a regular expression or of `||`.
static void skip_test(struct parser *parser) {
    for (skip_lines(parser); *parser->at && !is_at_keyword(parser, "]]"); skip_lines(parser))
        if (!skip_word(parser))
            parser->at++;
    expect(parser, "]]");
}

static void parse_function(struct parser *parser, const char *name) {
    note_function(parser, name);
    const char *outer = parser->function;
    parser->function = name;
    skip_lines(parser);
    parse_command(parser);
    parser->function = outer;
}

static bool take_empty_parentheses(struct parser *parser) {
    const char *before = parser->at;
    if (take_operator(parser, "(") && take_operator(parser, ")"))
        return true;
    parser->at = before;
    return false;
}

static bool is_assignment(const char *word) {
    size_t name = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return name > 0 && word[name] && strchr("=+[", word[name]) && strchr(word + name, '=');
}

static const char *parse_simple_command(struct parser *parser) {
    autotexts words = {0};
    const char *start = parser->at, *end = start;
    for (;; end = parser->at) {
        if (take_redirection(parser))
            continue;
        autofree char *word = take_word(parser);
        if (!word)
            break;
        if (end == start && take_empty_parentheses(parser)) {
            parse_function(parser, word);
            return NULL;
        }
        note_python_path(parser, &words, word);
        if (words.count > 0 || !is_assignment(word))
            texts_append(&words, word);
    }
    if (end == start)
        parse_fail(parser);
    if (parser->has_failed)
        return NULL;
    parser->at = end;
    heed_statuses(parser, start);
    return words.count > 0 ? note_command(parser, &words) : NULL;
}

static bool parse_compound_command(struct parser *parser) {
    const char *start = parser->at;
    if (text_starts_with(start, "((")) {
        skip_parentheses(parser);
        heed_statuses(parser, start);
    } else if (take_operator(parser, "(")) {
        parse_list(parser);
        if (!take_operator(parser, ")"))
            parse_fail(parser);
    } else if (take_keyword(parser, "{")) {
        parse_list(parser);
        expect(parser, "}");
    } else if (take_keyword(parser, "if")) {
        parse_if(parser);
    } else if (take_keyword(parser, "while") || take_keyword(parser, "until")) {
        parse_captured(parser);
        struct mark mark = mark_of(parser);
        parse_loop_body(parser);
        relax_since(parser, mark, NOT_REMEMBERED);
    } else if (take_keyword(parser, "for") || take_keyword(parser, "select")) {
        parse_for(parser);
    } else if (take_keyword(parser, "case")) {
        parse_case(parser);
    } else if (take_keyword(parser, "[[")) {
        skip_test(parser);
    } else if (take_keyword(parser, "function")) {
        autofree char *name = take_word(parser);
        take_empty_parentheses(parser);
        parse_function(parser, text_or(name, ""));
    } else {
        return false;
    }
    return true;
}

// Leaves the parser just after the command's last token. Gives the name of a simple command.
static const char *parse_command(struct parser *parser) {
    const char *name = NULL;
    if (parse_descend(parser) && take_keyword(parser, "time"))
        take_keyword(parser, "-p");
    skip_blanks(parser);
    if (parse_compound_command(parser)) {
        const char *end = parser->at;
        while (take_redirection(parser))
            end = parser->at;
        parser->at = end;
    } else {
        name = parse_simple_command(parser);
    }
    parser->depth--;
    return name;
}

static bool take_pipe(struct parser *parser) {
    skip_blanks(parser);
    return !text_starts_with(parser->at, "||") && (take_operator(parser, "|&") || take_operator(parser, "|"));
}

static void parse_pipeline(struct parser *parser) {
    struct mark mark = mark_of(parser);
    struct pipeline pipeline = {0};
    bool is_negated = take_keyword(parser, "!");
    do {
        skip_lines(parser);
        size_t start = (size_t)(parser->at - parser->script);
        const char *name = parse_command(parser);
        bool may_train = name && parser->outline.calls.items[parser->outline.calls.count - 1].may_train;
        *LIST_APPEND(pipeline.stages) =
            (struct stage){start, (size_t)(parser->at - parser->script), name, may_train};
        if (pipeline.stages.count > 1 && !text_equal(basename(text_or(name, "")), "tee"))
            relax_since(parser, mark, NOT_REMEMBERED);
    } while (take_pipe(parser));
    if (pipeline.stages.count > 1 || pipeline.stages.items->may_train) {
        pipeline.checking = parser->is_opted_out && pipeline.stages.count > 1 ? UNCHECKED : CHECKED;
        pipeline.function = text_copy(parser->function);
        pipeline.is_background = parser->at[0] == '&' && parser->at[1] != '&';
        *LIST_APPEND(parser->outline.pipelines) = pipeline;
    } else {
        free(pipeline.stages.items);
    }
    if (is_negated)
        relax_since(parser, mark, UNCHECKED);
}

static void parse_and_or(struct parser *parser) {
    for (;;) {
        struct mark mark = mark_of(parser);
        parse_pipeline(parser);
        if (!take_operator(parser, "&&") && !take_operator(parser, "||"))
            return;
        relax_since(parser, mark, CHECKED_BEHIND_TEE);
        skip_lines(parser);
    }
}

static bool is_at_list_end(const struct parser *parser) {
    static const char *const keywords[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (is_at_keyword(parser, keywords[i]))
            return true;
    return !*parser->at || *parser->at == ')' || text_starts_with(parser->at, ";;") ||
           text_starts_with(parser->at, ";&");
}

static void parse_list(struct parser *parser) {
    for (skip_lines(parser); !is_at_list_end(parser);) {
        struct mark mark = mark_of(parser);
        parse_and_or(parser);
        if (take_operator(parser, "&"))
            relax_since(parser, mark, NOT_REMEMBERED);
        else if (!is_at_list_end(parser) && *parser->at != '\n' && !take_operator(parser, ";"))
            parse_fail(parser);
        skip_lines(parser);
        if (parser->depth == 0 && !parser->has_failed)
            parser->outline.understood = (size_t)(parser->at - parser->script);
    }
}

struct outline outline_of(const char *script) {
    struct parser parser = {.script = script, .at = script};
    skip_lines(&parser);
    parser.outline.understood = (size_t)(parser.at - script);
    parse_list(&parser);
    FOR_EACH (document, parser.awaited)
        free(document->delimiter);
    free(parser.awaited.items);
    return parser.outline;
}

void outline_free(struct outline *outline) {
    FOR_EACH (pipeline, outline->pipelines) {
        free(pipeline->stages.items);
        free(pipeline->function);
    }
    FOR_EACH (call, outline->calls) {
        free(call->name);
        free(call->function);
    }
    free(outline->pipelines.items);
    free(outline->calls.items);
    free(outline->python_paths.items);
    texts_free(&outline->functions);
}
