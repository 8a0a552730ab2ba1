#include <ffdl/plugin/output.h>

#include <ctype.h>
#include <json-c/json.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

// libyaml quotes only for syntax. kubectl reads YAML 1.1, in which these would be no text.
static bool looks_like_another_type(const char *text) {
    static const char *const words[] = {"y",     "n",    "yes", "no", "on", "off", "true",
                                        "false", "null", "~",   "<<", "=",  ""};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    const char *unsigned_part = text + (*text == '-' || *text == '+');
    return isdigit((unsigned char)*unsigned_part) || *unsigned_part == '.' || *unsigned_part == '_';
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style) {
    yaml_event_t event;
    if (yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, -1, 1, 1, style))
        yaml_emitter_emit(emitter, &event);
}

static void emit_text(yaml_emitter_t *emitter, const char *text) {
    autofree char *valid = text_valid_utf8(text, strlen(text));
    emit_scalar(emitter, valid,
                strchr(valid, '\n')              ? YAML_LITERAL_SCALAR_STYLE
                : looks_like_another_type(valid) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                 : YAML_ANY_SCALAR_STYLE);
}

// YAML 1.1 wants a dot in a number that has an exponent.
char *yaml_spelling(json_object *value) {
    const char *text = json_render(value);
    size_t whole = strcspn(text, ".eE");
    bool lacks_dot = json_object_is_type(value, json_type_double) && text[whole] && text[whole] != '.';
    return text_format("%.*s%s%s", (int)whole, text, lacks_dot ? ".0" : "", text + whole);
}

static void emit_value(yaml_emitter_t *emitter, json_object *value) {
    yaml_event_t event;
    if (json_object_is_type(value, json_type_object)) {
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
        yaml_emitter_emit(emitter, &event);
        json_object_object_foreach (value, key, member) {
            emit_text(emitter, key);
            emit_value(emitter, member);
        }
        yaml_mapping_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_object_is_type(value, json_type_array)) {
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
        yaml_emitter_emit(emitter, &event);
        for (size_t i = 0; i < json_count(value); i++)
            emit_value(emitter, json_item(value, i));
        yaml_sequence_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_object_is_type(value, json_type_string)) {
        emit_text(emitter, json_object_get_string(value));
    } else {
        autofree char *text = yaml_spelling(value);
        emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
    }
}

void yaml_print(FILE *stream, json_object *document) {
    yaml_emitter_t emitter;
    yaml_event_t event;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_file(&emitter, stream);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(&emitter, &event);
    emit_value(&emitter, document);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
}

void outcome_print(json_object *object, const char *format, const char *outcome) {
    if (format_is_document(format))
        return;
    const char *version = text_or(json_text_at(object, "apiVersion"), "");
    int group_length = strchr(version, '/') ? (int)strcspn(version, "/") : 0;
    autofree char *kind = text_for_cell(json_text_at(object, "kind"));
    autofree char *name = text_for_cell(
        text_or(json_text_at(object, "metadata.name"), json_text_at(object, "metadata.generateName")));
    for (char *at = kind; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    printf("%s%s%.*s/%s%s%s\n", kind, group_length ? "." : "", group_length, version, name, format ? "" : " ",
           format ? "" : outcome);
}

bool format_is_document(const char *format) {
    return text_equal(format, "json") || text_equal(format, "yaml");
}

void document_print(FILE *stream, json_object *document, const char *format) {
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    if (text_equal(format, "json"))
        fprintf(stream, "%s\n", json_object_to_json_string_ext(document, style));
    else
        yaml_print(stream, document);
}

void documents_print(FILE *stream, json_object *documents, const char *format) {
    if (json_count(documents) != 1 && text_equal(format, "json")) {
        autojson *list = JSON_OBJECT({"apiVersion", json_text("v1")}, {"kind", json_text("List")},
                                     {"items", json_object_get(documents)});
        document_print(stream, list, format);
        return;
    }
    JSON_FOR_EACH (document, documents) {
        fputs(document_index > 0 ? "---\n" : "", stream);
        document_print(stream, document, format);
    }
}

// Where the comma is a decimal mark, a spreadsheet cuts unquoted fields at semicolons.
void csv_print_text(FILE *stream, const char *text) {
    text = text_or(text, "");
    const char *first = text + strspn(text, " ");
    bool is_formula = *first && strchr("=+-@\t\r", *first), is_quoted = strpbrk(text, ",;\t\"\r\n");
    fprintf(stream, "%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
    for (; *text; text++)
        fputs(*text == '"' ? "\"\"" : (char[]){*text, '\0'}, stream);
    fputs(is_quoted ? "\"" : "", stream);
}
