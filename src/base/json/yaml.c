// Built from libyaml's events rather than its loader, which bounds neither depth nor aliases.
#include <ffdl/base/json.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#define DEPTH_LIMIT 64
#define MAPPING_WEIGHT 8 // in nodes: an empty one takes json-c some 800 bytes
#define EXPANDED_TEXT_LIMIT (4 * YAML_SIZE_LIMIT)

struct reader {
    yaml_parser_t parser;
    json_object *anchors;
    size_t nodes;
    size_t text_bytes;
    struct error *error;
};

#define autoevent CLEANUP(yaml_event_delete) yaml_event_t

static bool refuse(struct reader *reader, const yaml_event_t *event, const char *problem) {
    return error_set(reader->error, "line %zu: %s", event->start_mark.line + 1, problem);
}

static bool next_event(struct reader *reader, yaml_event_t *event) {
    yaml_event_delete(event);
    if (yaml_parser_parse(&reader->parser, event))
        return true;
    const char *problem = text_or(reader->parser.problem, "not YAML");
    if (reader->parser.error == YAML_READER_ERROR)
        return error_set(reader->error, "byte %zu: %s; save the file as UTF-8",
                         reader->parser.problem_offset + 1, problem);
    bool may_be_tab = text_contains(problem, "cannot start any token");
    return error_set(reader->error, "line %zu: %s%s", reader->parser.problem_mark.line + 1, problem,
                     may_be_tab ? "; indent with spaces, not tabs, and quote special characters" : "");
}

static bool spend(struct reader *reader, const yaml_event_t *event, int depth, size_t text_bytes) {
    reader->text_bytes += text_bytes;
    if (depth > DEPTH_LIMIT)
        return refuse(reader, event, "nested more than 64 levels deep");
    if (++reader->nodes > YAML_NODE_LIMIT || reader->text_bytes > EXPANDED_TEXT_LIMIT)
        return refuse(reader, event,
                      "more than 200,000 values, 25,000 mappings or 16 MiB once aliases are expanded");
    return true;
}

// An alias costs as much as what it stands for.
static bool spend_on_copy(struct reader *reader, const yaml_event_t *event, int depth, json_object *json) {
    reader->nodes += json_object_is_type(json, json_type_object) ? MAPPING_WEIGHT - 1 : 0;
    bool affordable = spend(reader, event, depth, (size_t)json_object_get_string_len(json));
    for (size_t i = 0; affordable && i < json_count(json); i++)
        affordable = spend_on_copy(reader, event, depth + 1, json_item(json, i));
    if (json_object_is_type(json, json_type_object)) {
        json_object_object_foreach (json, key, member)
            affordable = affordable && spend(reader, event, depth, strlen(key)) &&
                         spend_on_copy(reader, event, depth + 1, member);
    }
    return affordable;
}

// Anything that is not spelt as a JSON number, such as 010 or 1_000, stays text.
static json_object *number_from(const char *text) {
    const char *digits = text + (*text == '-');
    size_t whole = strspn(digits, "0123456789");
    if (whole == 0 || (whole > 1 && *digits == '0') || whole > 18 || text_ends_with(text, "."))
        return NULL;
    if (!digits[whole])
        return json_integer(strtoll(text, NULL, 10));
    const char *rest = digits + whole;
    if (*rest == '.' && strspn(rest + 1, "0123456789") == 0)
        return NULL;
    char *end = NULL;
    double value = strtod(text, &end);
    return *end || !strchr(".eE", *rest) ? NULL : json_object_new_double_s(value, text);
}

static json_object *scalar_from(const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE ||
        text_equal((const char *)event->data.scalar.tag, YAML_STR_TAG))
        return json_text(text);
    if (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0)
        return NULL;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_flag(strcasecmp(text, "true") == 0);
    json_object *number = number_from(text);
    return number ? number : json_text(text);
}

static bool read_node(struct reader *reader, const yaml_event_t *event, int depth, json_object **node);

static bool read_sequence(struct reader *reader, int depth, json_object *array) {
    autoevent event = {0};
    while (next_event(reader, &event)) {
        autojson *item = NULL;
        if (event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!read_node(reader, &event, depth + 1, &item))
            break;
        json_object_array_add(array, STEAL(item));
    }
    return false;
}

// What the mapping says itself wins, and then the earlier of several merged mappings.
static void merge_into(json_object *object, json_object *merged) {
    JSON_FOR_EACH (part, merged)
        merge_into(object, part);
    if (json_object_is_type(merged, json_type_object)) {
        json_object_object_foreach (merged, key, member)
            if (!json_object_object_get_ex(object, key, NULL))
                json_object_object_add(object, key, json_object_get(member));
    }
}

static bool is_mergeable(json_object *json) {
    for (size_t i = 0; i < json_count(json); i++)
        if (!json_object_is_type(json_item(json, i), json_type_object))
            return false;
    return json_object_is_type(json, json_type_object) || json_object_is_type(json, json_type_array);
}

static bool read_mapping(struct reader *reader, int depth, json_object *object) {
    autoevent key = {0};
    autoevent event = {0};
    autojson *merged = json_object_new_array();
    while (next_event(reader, &key)) {
        if (key.type == YAML_MAPPING_END_EVENT) {
            merge_into(object, merged);
            return true;
        }
        if (key.type != YAML_SCALAR_EVENT)
            return refuse(reader, &key, "a key must be plain text");
        const char *name = (const char *)key.data.scalar.value;
        if (strlen(name) != key.data.scalar.length)
            return refuse(reader, &key, "this key holds a NUL character; remove it");
        if (json_object_object_get_ex(object, name, NULL))
            return error_set(reader->error, "line %zu: `%s` is given twice; remove one",
                             key.start_mark.line + 1, name);
        autojson *member = NULL;
        if (!next_event(reader, &event) || !read_node(reader, &event, depth + 1, &member))
            break;
        if (!text_equal(name, "<<") || key.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
            json_object_object_add(object, name, STEAL(member));
        else if (is_mergeable(member))
            json_append(merged, STEAL(member));
        else
            return refuse(reader, &key, "`<<` takes a mapping, or a list of them");
    }
    return false;
}

static bool read_alias(struct reader *reader, const yaml_event_t *event, int depth, json_object **node) {
    json_object *anchored = NULL;
    if (!json_object_object_get_ex(reader->anchors, (const char *)event->data.alias.anchor, &anchored))
        return refuse(reader, event, "this alias names no anchor that is complete above it");
    if (!spend_on_copy(reader, event, depth, anchored))
        return false;
    *node = json_clone(anchored);
    return true;
}

static bool read_node(struct reader *reader, const yaml_event_t *event, int depth, json_object **node) {
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, event, depth, node);
    reader->nodes += event->type == YAML_MAPPING_START_EVENT ? MAPPING_WEIGHT - 1 : 0;
    if (!spend(reader, event, depth, 0))
        return false;
    const yaml_char_t *anchor = NULL;
    bool complete = true;
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        complete = read_sequence(reader, depth, *node = json_object_new_array());
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        anchor = event->data.mapping_start.anchor;
        complete = read_mapping(reader, depth, *node = json_object_new_object());
    } else if (memchr(event->data.scalar.value, '\0', event->data.scalar.length)) {
        return refuse(reader, event, "this value holds a NUL character; remove it");
    } else {
        anchor = event->data.scalar.anchor;
        *node = scalar_from(event);
    }
    if (complete && anchor)
        json_object_object_add(reader->anchors, (const char *)anchor, json_object_get(*node));
    return complete;
}

static bool read_documents(struct reader *reader, json_object *documents) {
    autoevent event = {0};
    while (next_event(reader, &event)) {
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        autojson *document = NULL;
        if (!next_event(reader, &event) || !read_node(reader, &event, 0, &document))
            break;
        json_append(documents, STEAL(document));
    }
    return false;
}

// Text that is copied from a web page often has these, and no editor shows them.
static void mention_no_break_space(const char *text, size_t length, struct error *error) {
    const char *found = memmem(text, length, "\xC2\xA0", 2);
    size_t line = 1;
    for (const char *at = text; found && at < found; at++)
        line += *at == '\n';
    if (found)
        error_set(error, "%s; line %zu has a no-break space, which YAML does not take for a space",
                  error->message, line);
}

// At the start of a line it is never YAML. An indented one may lie in a script, unless the fault is there.
static bool name_fence(const char *text, size_t length, size_t faulty_line, struct error *error) {
    const char *end = text + length;
    text += length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (size_t line = 1; text; line++) {
        while (line == faulty_line && text < end && *text == ' ')
            text++;
        if (end - text >= 3 && (memcmp(text, "```", 3) == 0 || memcmp(text, "~~~", 3) == 0))
            return !error_set(
                error,
                "line %zu: %.3s is a Markdown code fence, and no part of YAML; keep only what lies "
                "between the fences",
                line, text);
        text = memchr(text, '\n', (size_t)(end - text));
        text = text ? text + 1 : NULL;
    }
    return false;
}

json_object *yaml_parse_documents(const char *text, size_t length, struct error *error) {
    if (length > YAML_SIZE_LIMIT) {
        error_set(error, "over the limit of 4 MiB for YAML");
        return NULL;
    }
    text = text ? text : "";
    autojson *anchors = json_object_new_object();
    autojson *documents = json_object_new_array();
    struct reader reader = {.anchors = anchors, .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    bool complete = read_documents(&reader, documents);
    if ((reader.parser.error == YAML_SCANNER_ERROR || reader.parser.error == YAML_PARSER_ERROR) &&
        !name_fence(text, length, reader.parser.problem_mark.line + 1, error))
        mention_no_break_space(text, length, error);
    yaml_parser_delete(&reader.parser);
    return complete ? STEAL(documents) : NULL;
}

json_object *yaml_read_file(const char *path, struct error *error) {
    autobuffer content = {0};
    if (!file_read(&content, path, YAML_SIZE_LIMIT, error))
        return NULL;
    autojson *documents = yaml_parse_documents(content.data, content.length, error);
    if (!documents)
        error_wrap(error, "%s", path);
    else if (json_count(documents) > 1)
        error_set(error, "%s holds %zu YAML documents; keep one", path, json_count(documents));
    else
        return json_count(documents) ? json_object_get(json_item(documents, 0)) : json_object_new_object();
    return NULL;
}
