#include <ffdl/store/http.h>

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    XML_Parser parser;
    xml_visit *visit;
    void *context;
    char names[XML_DEPTH_LIMIT + 1][48];
    size_t depth;
    struct buffer text;
};

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    struct reader *reader = context;
    buffer_clear(&reader->text);
    if (++reader->depth > XML_DEPTH_LIMIT)
        XML_StopParser(reader->parser, false);
    else
        snprintf(reader->names[reader->depth], sizeof reader->names[0], "%s", name);
}

static void on_end(void *context, const char *name) {
    struct reader *reader = context;
    if (reader->depth > XML_DEPTH_LIMIT)
        return;
    reader->visit(reader->context, reader->names[--reader->depth], name, buffer_text(&reader->text));
    buffer_clear(&reader->text);
}

static void on_text(void *context, const char *text, int length) {
    buffer_append(&((struct reader *)context)->text, text, (size_t)length);
}

static void on_doctype(void *context, const char *name, const char *system, const char *public, int subset) {
    (void)name, (void)system, (void)public, (void)subset;
    XML_StopParser(((struct reader *)context)->parser, false);
}

bool xml_read(const struct buffer *document, xml_visit *visit, void *context) {
    struct reader reader = {XML_ParserCreate(NULL), visit, context};
    if (!reader.parser)
        abort();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    size_t blank = strspn(buffer_text(document), " \t\r\n"); // sent to keep a slow reply alive
    bool whole = XML_Parse(reader.parser, buffer_text(document) + blank, (int)(document->length - blank),
                           true) == XML_STATUS_OK;
    XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    return whole;
}

struct search {
    const char *name;
    char *text;
};

static void keep_first(void *context, const char *parent, const char *name, const char *text) {
    (void)parent;
    struct search *search = context;
    if (!search->text && text_equal(name, search->name))
        search->text = text_copy(text);
}

char *xml_find(const struct buffer *document, const char *name) {
    struct search search = {name};
    if (!xml_read(document, keep_first, &search))
        free(STEAL(search.text));
    return search.text;
}

void xml_append_escaped(struct buffer *document, const char *text) {
    for (; *text; text++) {
        if (strchr("<>&", *text))
            buffer_printf(document, "&#%d;", *text);
        else
            buffer_append(document, text, 1);
    }
}
