// What the grammar in parse.c, calls.c and the scanner in scan.c share.
#pragma once

#include "outline.h"

struct here_document {
    char *delimiter;
    bool strips_tabs;
    bool is_quoted;
};

struct parser {
    const char *script;
    const char *at; // moved to the end by a failure, which so ends every loop
    bool has_failed;
    int depth;
    const char *function;
    bool is_opted_out; // by `set +o pipefail`
    bool exports_all;  // by `set -a`
    LIST_OF(struct here_document) awaited;
    size_t first_awaited; // the earlier ones belong to a line outside this $(…)
    struct outline outline;
};

void parse_fail(struct parser *parser);
bool parse_descend(struct parser *parser);  // fails past the limit; the caller lowers `depth` again
void parse_captured(struct parser *parser); // commands, up to a closing parenthesis or the end

void note_python_path(struct parser *parser, const struct texts *before, const char *word);
void note_function(struct parser *parser, const char *name);
const char *note_command(struct parser *parser,
                         const struct texts *words); // gives the outline's copy of its name

void skip_blanks(struct parser *parser); // and a comment
void skip_lines(struct parser *parser);  // blanks, line ends, and the here-documents after those
void skip_parentheses(struct parser *parser);
bool take_operator(struct parser *parser, const char *text);
bool take_keyword(struct parser *parser, const char *keyword);
bool is_at_keyword(const struct parser *parser, const char *keyword);
bool take_redirection(struct parser *parser);
char *take_word(struct parser *parser); // as it is written; NULL if none is next
