#include <ffdl/base/json.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

// Stands for a LIST_OF any record.
struct __attribute__((may_alias)) records {
    char *items;
    size_t count;
};

#define FOR_EACH_FIELD(each, type, record) \
    for (const struct field *(each) = (type)->fields; (each) < (type)->fields + (type)->field_count; \
         (each)++) \
        if (!(each)->variant || (each)->variant == *(const int *)(record))

static void *append_record(const struct record_type *type, struct records *list) {
    list->items = list_grow(list->items, list->count, type->size);
    return list->items + type->size * list->count++;
}

static void clear_field(const struct field *field, void *slot) {
    if (field->kind == FIELD_TEXT || field->kind == FIELD_JSON) {
        text_replace(slot, NULL);
    } else if (field->kind == FIELD_TEXTS) {
        texts_free(slot);
    } else if (field->kind == FIELD_RECORD) {
        record_clear(field->of, slot);
    } else if (field->kind == FIELD_RECORDS) {
        struct records *list = slot;
        for (size_t i = 0; i < list->count; i++)
            record_clear(field->of, list->items + i * field->of->size);
        free(list->items);
        *list = (struct records){0};
    }
}

void record_clear(const struct record_type *type, void *record) {
    FOR_EACH_FIELD (field, type, record)
        clear_field(field, (char *)record + field->offset);
    memset(record, 0, type->size);
}

static void read_field(const struct field *field, void *slot, json_object *value) {
    switch (field->kind) {
    case FIELD_TEXT:
        text_replace(slot, json_text_at(value, ""));
        break;
    case FIELD_JSON:
        text_replace(slot, json_render(value));
        break;
    case FIELD_INTEGER:
        *(int64_t *)slot = json_integer_at(value, "");
        break;
    case FIELD_TIME:
        *(int64_t *)slot = time_parse(json_text_at(value, ""));
        break;
    case FIELD_FLAG:
        *(bool *)slot = json_flag_at(value, "");
        break;
    case FIELD_TEXTS:
        clear_field(field, slot);
        JSON_FOR_EACH (item, value)
            texts_append(slot, json_text_at(item, ""));
        break;
    case FIELD_RECORD:
        record_read(field->of, slot, value);
        break;
    case FIELD_RECORDS:
        clear_field(field, slot);
        JSON_FOR_EACH (item, value)
            record_read(field->of, append_record(field->of, slot), item);
        break;
    }
}

void record_read(const struct record_type *type, void *record, json_object *json) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count; field++)
        if (field->selects_variant && !*(int *)record && !text_is_empty(json_text_at(json, field->path)))
            *(int *)record = field->variant;
    FOR_EACH_FIELD (field, type, record) {
        json_object *value = json_at(json, field->path);
        if (value)
            read_field(field, (char *)record + field->offset, value);
    }
}

static bool is_zero(const struct field *field, const void *slot) {
    switch (field->kind) {
    case FIELD_TEXT:
    case FIELD_JSON:
        return text_is_empty(*(char *const *)slot);
    case FIELD_INTEGER:
    case FIELD_TIME:
        return *(const int64_t *)slot == 0;
    case FIELD_FLAG:
        return !*(const bool *)slot;
    case FIELD_TEXTS:
    case FIELD_RECORDS:
        return ((const struct records *)slot)->count == 0;
    case FIELD_RECORD:
        FOR_EACH_FIELD (inner, field->of, slot)
            if (!is_zero(inner, (const char *)slot + inner->offset))
                return false;
    }
    return true;
}

static json_object *write_list(const struct field *field, const struct records *list) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < list->count; i++)
        json_append(array, field->kind == FIELD_TEXTS
                               ? json_text(((char *const *)list->items)[i])
                               : record_write(field->of, list->items + i * field->of->size));
    return array;
}

static json_object *write_field(const struct field *field, const void *slot) {
    switch (field->kind) {
    case FIELD_TEXT:
        return json_text(text_or(*(char *const *)slot, ""));
    case FIELD_JSON:
        return json_parse_text(*(char *const *)slot);
    case FIELD_INTEGER:
        return json_integer(*(const int64_t *)slot);
    case FIELD_TIME:
        return json_text(time_format(*(const int64_t *)slot).text);
    case FIELD_FLAG:
        return json_flag(*(const bool *)slot);
    case FIELD_RECORD:
        return record_write(field->of, slot);
    default:
        return write_list(field, slot);
    }
}

json_object *record_write(const struct record_type *type, const void *record) {
    json_object *json = json_object_new_object();
    FOR_EACH_FIELD (field, type, record) {
        const void *slot = (const char *)record + field->offset;
        if (field->keep_zero || !is_zero(field, slot))
            json_set(json, field->path, write_field(field, slot));
    }
    return json;
}

static void copy_field(const struct field *field, void *target, const void *source) {
    const struct records *list = source;
    switch (field->kind) {
    case FIELD_TEXT:
    case FIELD_JSON:
        *(char **)target = text_copy(*(char *const *)source);
        break;
    case FIELD_TEXTS:
        *(struct texts *)target = (struct texts){0};
        FOR_EACH (item, *(const struct texts *)source)
            texts_append(target, *item);
        break;
    case FIELD_RECORD:
        record_copy(field->of, target, source);
        break;
    case FIELD_RECORDS:
        *(struct records *)target = (struct records){0};
        for (size_t i = 0; i < list->count; i++)
            record_copy(field->of, append_record(field->of, target), list->items + i * field->of->size);
        break;
    default:
        break;
    }
}

void record_copy(const struct record_type *type, void *empty_target, const void *source) {
    memcpy(empty_target, source, type->size);
    FOR_EACH_FIELD (field, type, source)
        copy_field(field, (char *)empty_target + field->offset, (const char *)source + field->offset);
}

static bool lists_equal(const struct field *field, const struct records *a, const struct records *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = field->kind == FIELD_TEXTS
                    ? text_equal(((char *const *)a->items)[i], ((char *const *)b->items)[i])
                    : record_equal(field->of, a->items + i * field->of->size, b->items + i * field->of->size);
    return equal;
}

static bool fields_equal(const struct field *field, const void *a, const void *b) {
    switch (field->kind) {
    case FIELD_TEXT:
    case FIELD_JSON:
        return text_equal(*(char *const *)a, *(char *const *)b);
    case FIELD_INTEGER:
        return *(const int64_t *)a == *(const int64_t *)b;
    case FIELD_TIME:
        return *(const int64_t *)a / 1000 == *(const int64_t *)b / 1000;
    case FIELD_FLAG:
        return *(const bool *)a == *(const bool *)b;
    case FIELD_RECORD:
        return record_equal(field->of, a, b);
    default:
        return lists_equal(field, a, b);
    }
}

bool record_equal(const struct record_type *type, const void *a, const void *b) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count; field++)
        if (field->selects_variant && *(const int *)a != *(const int *)b)
            return false;
    FOR_EACH_FIELD (field, type, a)
        if (!fields_equal(field, (const char *)a + field->offset, (const char *)b + field->offset))
            return false;
    return true;
}
