// Results go to stdout and messages to stderr. Text from a cluster is made harmless before a terminal sees
// it.
#pragma once

#include <ffdl/base.h>

#include <stdio.h>

PRINTF_LIKE(1) void notice(const char *format, ...);
bool output_flush(struct error *error); // fails, with errno as the code, if anything could not be written

RETURNS_MEMORY char *text_for_cell(const char *text); // printable, and on one line
// Keeps colours and what progress bars need, and drops the escapes that retitle, query or reprogram a
// terminal.
void text_for_terminal(struct buffer *shown, const char *data, size_t length);
RETURNS_MEMORY char *text_valid_utf8(const char *data, size_t length); // keeps controls but NUL
int terminal_columns(int descriptor);                                  // 80 if it is no terminal
bool terminal_has_unicode(void);

// As kubectl: "kind.group/name outcome"; only the first word for the format "name", and nothing for a
// document's.
void outcome_print(json_object *object, const char *format, const char *outcome);
bool format_is_document(const char *format); // "json" or "yaml", which are the formats of what follows
void document_print(FILE *stream, json_object *document, const char *format);
// One document as it is; several as a v1 List in JSON, or one after another in YAML.
void documents_print(FILE *stream, json_object *documents, const char *format);
void yaml_print(FILE *stream, json_object *document);
RETURNS_MEMORY char *yaml_spelling(json_object *value); // on one line

// One field. A text that a spreadsheet would run as a formula gets a leading '.
void csv_print_text(FILE *stream, const char *text);

struct table {
    size_t columns;
    struct texts cells;
};

PRINTF_LIKE(2) void table_add(struct table *table, const char *format, ...);
void table_print(FILE *stream, struct table *table); // and empties it
