// JSON on json-c, YAML read as JSON, and structs that are stored as JSON.
#pragma once

#include <ffdl/base/core/system.h>

// ---- JSON. A path is keys joined by dots, and "" is the value itself.
// Readers take NULL and values of the wrong type, and then give NULL, 0 or false.

typedef struct json_object json_object;

#define JSON_DEPTH_LIMIT 100
void json_release(json_object **json);
#define autojson CLEANUP(json_release) json_object

json_object *json_parse(const char *text, size_t length, struct error *error);
json_object *json_parse_text(const char *text); // for text that we rendered ourselves; NULL if empty
const char *json_render(json_object *json);     // compact; lives until json is changed or rendered again
json_object *json_clone(json_object *json);

json_object *json_at(json_object *json, const char *path);
json_object *json_member(json_object *json, const char *key); // for keys that may hold dots
const char *json_text_at(json_object *json, const char *path);
int64_t json_integer_at(json_object *json, const char *path);
bool json_flag_at(json_object *json, const char *path);
size_t json_count(json_object *array);
json_object *json_item(json_object *array, size_t index);
json_object *json_find(json_object *array, const char *key, const char *value); // first with that member

#define JSON_FOR_EACH(item, array) \
    for (size_t item##_index = 0; item##_index < json_count(array); item##_index++) \
        for (json_object * (item) = json_item(array, item##_index); (item); (item) = NULL)

// Builders take over the values that they are given, and leave out those that are NULL.
struct json_pair {
    const char *key;
    json_object *value;
};

json_object *json_text(const char *text); // NULL for NULL
json_object *json_integer(int64_t number);
json_object *json_flag(bool flag);
json_object *json_from_pairs(const struct json_pair *pairs);
json_object *json_from_items(json_object *const *items);
void json_set(json_object *object, const char *path, json_object *value); // makes the objects on the way
void json_set_member(json_object *object, const char *key, json_object *value);
void json_append(json_object *array, json_object *value);

// Each ends its list with a marker rather than counting it, which would expand nested uses twice a level.
extern char json_end_marker;
#define JSON_OBJECT(...) json_from_pairs((struct json_pair[]){__VA_ARGS__, {NULL, NULL}})
#define JSON_ARRAY(...) json_from_items((json_object *[]){__VA_ARGS__, (json_object *)&json_end_marker})

// ---- A private file for an object that changes often. Loading gives the last one that was saved in full.

bool json_save(const char *path, json_object *value, struct error *error);
json_object *json_load_saved(const char *path, size_t limit,
                             struct error *error); // error->code is errno, or 0

// ---- YAML, read as JSON. UTF-8 or UTF-16, with anchors and merge keys.

#define YAML_SIZE_LIMIT (4 * MIB)
#define YAML_NODE_LIMIT 200000 // after aliases are expanded; a mapping counts as 8

// An array of the documents that are not empty. A number keeps its spelling: json-c renders 2.10 as 2.10.
json_object *yaml_parse_documents(const char *text, size_t length, struct error *error);
// The file's one document, or an empty object if it has none. Errors name the file.
json_object *yaml_read_file(const char *path, struct error *error);

// ---- Records: structs whose fields are listed once, and then read, written, copied and compared.

enum field_kind {
    FIELD_TEXT,    // char *
    FIELD_INTEGER, // int64_t
    FIELD_FLAG,    // bool
    FIELD_TIME,    // int64_t, as RFC 3339 in whole seconds
    FIELD_JSON,    // char *: any value, kept as compact text
    FIELD_TEXTS,   // struct texts
    FIELD_RECORD,  // a struct of the type `of`
    FIELD_RECORDS, // a LIST_OF that type
};

struct field {
    const char *path;
    enum field_kind kind;
    size_t offset;
    const struct record_type *of;
    bool keep_zero; // zero, false and empty values are otherwise left out of the JSON
    // For a tagged union, whose first member is its enum: the tag under which the field exists, or 0 for all.
    int variant;
    bool selects_variant; // a text, which in JSON stands for the tag
};

struct record_type {
    size_t size;
    const struct field *fields;
    size_t field_count;
};

#define RECORD_TYPE(type, fields) \
    { sizeof(type), fields, COUNT_OF(fields) }

// Fields that the JSON lacks keep their values, so set defaults first.
void record_read(const struct record_type *type, void *record, json_object *json);
json_object *record_write(const struct record_type *type, const void *record);
void record_copy(const struct record_type *type, void *empty_target, const void *source);
bool record_equal(const struct record_type *type, const void *a, const void *b);
void record_clear(const struct record_type *type, void *record); // frees what it holds, and zeroes it
