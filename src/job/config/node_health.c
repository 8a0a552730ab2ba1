// The chart's `nodeHealth`: the rules by which a node counts as bad.
#include "private.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define SHORTEST_ERROR 6
#define LONGEST_ERROR 200

static const struct field signal_fields[] = {
    {"conditions", FIELD_TEXTS, offsetof(struct signal_rule, conditions), .keep_zero = true},
    {"taints", FIELD_TEXTS, offsetof(struct signal_rule, taints), .keep_zero = true},
    {"labels", FIELD_TEXTS, offsetof(struct signal_rule, labels), .keep_zero = true},
    {"except", FIELD_TEXTS, offsetof(struct signal_rule, exceptions), .keep_zero = true},
    {"leaving", FIELD_FLAG, offsetof(struct signal_rule, is_leaving), .keep_zero = true},
    {"noticeSeconds", FIELD_INTEGER, offsetof(struct signal_rule, notice_seconds), .keep_zero = true},
};
static const struct record_type signal_type = RECORD_TYPE(struct signal_rule, signal_fields);

// With no value, a condition's pattern would match healthy nodes too.
static bool check_patterns(json_object *entry, const char *key, const char *path, struct error *error) {
    json_object *patterns = json_member(entry, key);
    for (size_t i = 0; i < json_count(patterns); i++) {
        const char *pattern = text_or(json_text_at(json_item(patterns, i), ""), "");
        if (*pattern == '=' || !strchr(pattern, '='))
            return error_set(error,
                             "%s.%s[%zu] is %.80s; give KEY=VALUE, where * stands for any text, such as "
                             "KernelDeadlock=True",
                             path, key, i, json_render(json_item(patterns, i)));
    }
    return true;
}

static bool read_signal(struct signal_rule *rule, const char *name, json_object *entry, struct error *error) {
    autofree char *path = text_format("nodeHealth.signals.%s", name);
    autojson *shape = record_write(&signal_type, rule);
    record_read(&signal_type, rule, entry);
    if (!check_shape(entry, shape, path, error))
        return false;
    if (rule->notice_seconds < 0 || (rule->notice_seconds > 0 && !rule->is_leaving))
        return error_set(error, "%s.noticeSeconds needs `leaving: true`, and a number from 0", path);
    if (LIST_ANY(text, rule->exceptions, text_is_empty(*text)))
        return error_set(error, "%s.except has an empty text; give a part of a condition's reason or message",
                         path);
    return check_patterns(entry, "conditions", path, error) && check_patterns(entry, "taints", path, error) &&
           check_patterns(entry, "labels", path, error);
}

// A short text would match errors of every kind.
static bool read_error_texts(struct texts *texts, json_object *list, const char *path, struct error *error) {
    for (size_t i = 0; i < json_count(list); i++) {
        const char *text = text_or(json_text_at(json_item(list, i), ""), "");
        if (strlen(text) < SHORTEST_ERROR || strlen(text) > LONGEST_ERROR || strchr(text, '\n'))
            return error_set(error,
                             "%s[%zu] is %.80s; give a part of one line of the error, of %d to %d bytes",
                             path, i, json_render(json_item(list, i)), SHORTEST_ERROR, LONGEST_ERROR);
        texts_append(texts, text);
    }
    return true;
}

static bool read_errors(struct node_health_config *health, const char *name, json_object *entry,
                        struct error *error) {
    static const char *const classes[ERROR_CLASS_COUNT] = {
        [ERROR_HARDWARE] = "hardware", [ERROR_NETWORK] = "network", [ERROR_SUSPECT] = "suspect",
        [ERROR_TIMEOUT] = "timeout",   [ERROR_ECHO] = "echo",       [ERROR_USER] = "user"};
    autofree char *path = text_format("nodeHealth.errors.%s", name);
    autojson *shape = json_object_new_object();
    for (size_t i = ERROR_HARDWARE; i < ERROR_CLASS_COUNT; i++)
        json_set_member(shape, classes[i], json_object_new_array());
    bool is_valid = check_shape(entry, shape, path, error);
    for (size_t i = ERROR_HARDWARE; is_valid && i < ERROR_CLASS_COUNT; i++) {
        autofree char *inner = text_join(path, '.', classes[i]);
        is_valid = read_error_texts(&health->errors[i], json_member(entry, classes[i]), inner, error);
    }
    return is_valid;
}

bool read_node_health(struct node_health_config *health, json_object *values, struct error *error) {
    if (health->most_suspected_percent > 100)
        return error_set(error, "nodeHealth.maxSuspectedPercent is %d; give a number from 0 to 100",
                         (int)health->most_suspected_percent);
    json_object_object_foreach (json_member(values, "errors"), source, texts)
        if (texts && !read_errors(health, source, texts, error))
            return false;
    json_object_object_foreach (json_member(values, "signals"), name, entry)
        if (entry && !read_signal(LIST_APPEND(health->signals), name, entry, error))
            return false;
    return true;
}

void node_health_clear(struct node_health_config *health) {
    FOR_EACH (rule, health->signals)
        record_clear(&signal_type, rule);
    free(health->signals.items);
    for (size_t i = 0; i < ERROR_CLASS_COUNT; i++)
        texts_free(&health->errors[i]);
}
