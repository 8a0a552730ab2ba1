#include "field_table.h"

#include <json-c/json.h>
#include <stdio.h>
#include <string.h>

struct walk {
    json_object *table;
    outcome_of *outcome;
    struct texts used_rows;
    struct buffer faults;
};

static json_object *read_yaml(const char *path) {
    autofree char *whole = path_join(FFDL_SOURCE_DIR, path);
    struct error error;
    json_object *json = yaml_read_file(whole, &error);
    if (!json)
        fail_msg("%s", error.message);
    return json;
}

// The entry with the longest name that ends the path.
static const char *find_name(json_object *entries, const char *path) {
    for (const char *end = path; end; end = strchr(end, '.') ? strchr(end, '.') + 1 : NULL)
        if (json_member(entries, end))
            return end;
    return NULL;
}

static void overlay(json_object *target, json_object *patch) {
    if (!patch)
        return;
    json_object_object_foreach (patch, key, value) {
        if (!value)
            json_object_object_del(target, key);
        else if (json_object_is_type(value, json_type_object) && json_member(target, key))
            overlay(json_member(target, key), value);
        else
            json_set_member(target, key, json_clone(value));
    }
}

// Makes the objects on the way to a field, each as the table's `parents` have it. "a[]" is a list of one.
static json_object *make_parent(const struct walk *walk, json_object *spec, const char *path) {
    json_object *parents = json_member(walk->table, "parents"), *parent = spec;
    for (const char *start = path, *dot; (dot = strchr(start, '.')); start = dot + 1) {
        autofree char *so_far = text_copy_bytes(path, (size_t)(dot - path));
        autofree char *key = text_copy_bytes(start, strcspn(start, "[."));
        json_object *given = json_member(parents, find_name(parents, so_far));
        json_object *child = given ? json_clone(given) : json_object_new_object();
        if (dot[-1] != ']')
            overlay(child, json_member(parent, key));
        json_set_member(parent, key, dot[-1] == ']' ? JSON_ARRAY(child) : child);
        parent = child;
    }
    return parent;
}

static char *try_value(const struct walk *walk, const char *path, json_object *row, json_object *value) {
    autojson *spec = json_clone(json_member(walk->table, "spec"));
    overlay(spec, json_member(row, "spec"));
    json_object *parent = make_parent(walk, spec, path);
    const char *key = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
    overlay(parent, json_member(row, "beside"));
    if (value)
        json_set_member(parent, key, json_clone(value));
    return walk->outcome(spec);
}

static bool holds(json_object *row, const char *with, const char *without) {
    const char *shown = json_text_at(row, "shows"), *refusal = json_text_at(row, "refused");
    if (json_member(row, "inert"))
        return text_equal(with, without) && !text_starts_with(with, REFUSED);
    const char *sign = refusal ? refusal : shown ? shown : json_text_at(row, "value");
    return sign && text_starts_with(with, REFUSED) == (refusal != NULL) && text_contains(with, sign) &&
           !text_contains(without, sign);
}

static void check_field(struct walk *walk, const char *path) {
    json_object *rows = json_member(walk->table, "rows");
    const char *name = find_name(rows, path);
    if (!name) {
        buffer_printf(&walk->faults, "%s has no row\n", path);
        return;
    }
    texts_append(&walk->used_rows, name);
    json_object *given = json_member(rows, name);
    autojson *row = json_object_is_type(given, json_type_object) ? json_clone(given)
                                                                 : JSON_OBJECT({"value", json_clone(given)});
    autofree char *with = try_value(walk, path, row, json_member(row, "value"));
    autofree char *without = try_value(walk, path, row, NULL);
    if (!holds(row, with, without))
        buffer_printf(&walk->faults, "%s does not do what its row says: %.200s\n", path, with);
}

static void check_fields(struct walk *walk, json_object *schema, const char *prefix) {
    json_object *untyped = json_member(walk->table, "untyped");
    json_object_object_foreach (json_member(schema, "properties"), name, field) {
        json_object *items = json_at(field, "items.properties") ? json_member(field, "items") : NULL;
        autofree char *path = text_format("%s%s", prefix, name);
        autofree char *inner = text_format("%s%s.", path, items ? "[]" : "");
        if (items || json_member(field, "properties"))
            check_fields(walk, items ? items : field, inner);
        else
            check_field(walk, path);
        JSON_FOR_EACH (part, json_member(untyped, find_name(untyped, path))) {
            autofree char *below = text_format("%s[].%s", path, json_text_at(part, ""));
            check_field(walk, below);
        }
    }
}

void assert_fields_take_effect(const char *crd_path, const char *table_path, outcome_of *outcome) {
    autojson *crd = read_yaml(crd_path);
    autojson *table = read_yaml(table_path);
    struct walk walk = {table, outcome};
    check_fields(
        &walk, json_at(json_item(json_at(crd, "spec.versions"), 0), "schema.openAPIV3Schema.properties.spec"),
        "");
    json_object_object_foreach (json_member(table, "rows"), name, row)
        if (row && !texts_contain(&walk.used_rows, name))
            buffer_printf(&walk.faults, "the row %s is of no field\n", name);
    texts_free(&walk.used_rows);
    autofree char *faults = buffer_take(&walk.faults);
    fputs(faults, stderr);
    if (*faults)
        fail_msg("%s is not true of %s", table_path, crd_path);
}
