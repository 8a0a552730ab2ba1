#include <ffdl/base/json.h>

#include <json-c/json.h>
#include <limits.h>
#include <string.h>

#define KEY_LIMIT 128

char json_end_marker;

void json_release(json_object **json) {
    json_object_put(*json);
    *json = NULL;
}

json_object *json_parse(const char *text, size_t length, struct error *error) {
    if (length == 0 || length >= INT_MAX) {
        error_set(error, "not JSON: it has %zu bytes", length);
        return NULL;
    }
    // json-c would stop there, and take what came before for the whole.
    if (memchr(text, '\0', length)) {
        error_set(error, "not JSON: it holds a NUL byte");
        return NULL;
    }
    json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_LIMIT);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *json = json_tokener_parse_ex(tokener, text, (int)length);
    // A number at the very end might go on, until the tokener is shown that it does not.
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        json = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    if (!json)
        error_set(error, "not JSON: %s", fault ? json_tokener_error_desc(fault) : "it is only `null`");
    json_tokener_free(tokener);
    return json;
}

json_object *json_parse_text(const char *text) {
    struct error ignored;
    return text_is_empty(text) ? NULL : json_parse(text, strlen(text), &ignored);
}

const char *json_render(json_object *json) {
    return json_object_to_json_string_ext(json, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

json_object *json_clone(json_object *json) {
    json_object *clone = NULL;
    if (json)
        json_object_deep_copy(json, &clone, NULL);
    return clone;
}

// Copies the path's first key, and returns the rest.
static const char *split_path(char key[KEY_LIMIT], const char *path) {
    size_t length = strcspn(path, ".");
    size_t kept = LESSER(length, KEY_LIMIT - 1);
    memcpy(key, path, kept);
    key[kept] = '\0';
    return path + length + (path[length] == '.');
}

json_object *json_member(json_object *json, const char *key) {
    json_object *member = NULL;
    return key && json_object_object_get_ex(json, key, &member) ? member : NULL;
}

json_object *json_at(json_object *json, const char *path) {
    while (json && *path) {
        char key[KEY_LIMIT];
        path = split_path(key, path);
        json = json_member(json, key);
    }
    return json;
}

static json_object *typed_at(json_object *json, const char *path, json_type type) {
    json = json_at(json, path);
    return json_object_is_type(json, type) ? json : NULL;
}

const char *json_text_at(json_object *json, const char *path) {
    return json_object_get_string(typed_at(json, path, json_type_string));
}

int64_t json_integer_at(json_object *json, const char *path) {
    return json_object_get_int64(typed_at(json, path, json_type_int));
}

bool json_flag_at(json_object *json, const char *path) {
    return json_object_get_boolean(typed_at(json, path, json_type_boolean));
}

size_t json_count(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *json_item(json_object *array, size_t index) {
    return index < json_count(array) ? json_object_array_get_idx(array, index) : NULL;
}

json_object *json_find(json_object *array, const char *key, const char *value) {
    JSON_FOR_EACH (item, array)
        if (text_equal(json_text_at(item, key), value))
            return item;
    return NULL;
}

json_object *json_text(const char *text) {
    return text ? json_object_new_string(text) : NULL;
}

json_object *json_integer(int64_t number) {
    return json_object_new_int64(number);
}

json_object *json_flag(bool flag) {
    return json_object_new_boolean(flag);
}

json_object *json_from_pairs(const struct json_pair *pairs) {
    json_object *object = json_object_new_object();
    for (size_t i = 0; pairs[i].key; i++)
        json_set_member(object, pairs[i].key, pairs[i].value);
    return object;
}

json_object *json_from_items(json_object *const *items) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; items[i] != (json_object *)&json_end_marker; i++)
        json_append(array, items[i]);
    return array;
}

void json_set_member(json_object *object, const char *key, json_object *value) {
    if (value)
        json_object_object_add(object, key, value);
}

void json_set(json_object *object, const char *path, json_object *value) {
    while (value) {
        char key[KEY_LIMIT];
        path = split_path(key, path);
        if (!*path) {
            json_set_member(object, key, value);
            return;
        }
        if (!json_object_is_type(json_member(object, key), json_type_object))
            json_set_member(object, key, json_object_new_object());
        object = json_member(object, key);
    }
}

void json_append(json_object *array, json_object *value) {
    if (value)
        json_object_array_add(array, value);
}
