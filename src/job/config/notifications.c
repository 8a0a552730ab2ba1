// The chart's notifications. No error quotes a value that could be an address.
#include "private.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define WEBHOOK_LIMIT 64
#define NAME_LIMIT 63

static const char *const kinds[NOTICE_KIND_COUNT] = {
    [NOTICE_COMPLETED] = "Completed", [NOTICE_FAILED] = "Failed", [NOTICE_WARNING] = "Warning"};

static bool is_label(const char *text) {
    return !text_is_empty(text) && strlen(text) <= NAME_LIMIT &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

static bool read_webhook(struct webhook_config *webhook, json_object *entry, struct error *error) {
    autofree char *path = text_format("notifications.%s", webhook->name);
    autojson *shape =
        json_parse_text("{\"secretName\":\"\",\"secretKey\":\"\",\"events\":[],\"namespaces\":[]}");
    if (!json_object_is_type(entry, json_type_object))
        return error_set(error, "%s must be a mapping; its address belongs in the Secret of its secretName",
                         path);
    if (!check_shape(entry, shape, path, error))
        return false;
    json_object *events = json_member(entry, "events"), *namespaces = json_member(entry, "namespaces");
    if (events && json_count(events) == 0)
        return error_set(error, "%s.events is empty; leave it out to get all", path);
    for (size_t kind = 0; kind < NOTICE_KIND_COUNT; kind++)
        webhook->gets[kind] = !events;
    for (size_t i = 0; i < json_count(events); i++) {
        size_t kind = 0;
        while (kind < NOTICE_KIND_COUNT && !text_equal(kinds[kind], json_text_at(json_item(events, i), "")))
            kind++;
        if (kind == NOTICE_KIND_COUNT)
            return error_set(error, "%s.events[%zu] must be Completed, Failed or Warning", path, i);
        webhook->gets[kind] = true;
    }
    for (size_t i = 0; i < json_count(namespaces); i++) {
        const char *name = json_text_at(json_item(namespaces, i), "");
        if (!is_label(name))
            return error_set(error, "%s.namespaces[%zu] must be a namespace's name", path, i);
        texts_append(&webhook->namespaces, name);
    }
    return true;
}

bool read_notifications(struct config *config, json_object *section, struct error *error) {
    json_object_object_foreach (section, name, entry) {
        if (!entry)
            continue;
        if (!is_label(name) || config->webhooks.count == WEBHOOK_LIMIT)
            return error_set(error,
                             "notifications has up to %d webhooks, each named with 1 to 63 lower-case "
                             "letters, digits and dashes",
                             WEBHOOK_LIMIT);
        struct webhook_config *webhook = LIST_APPEND(config->webhooks);
        webhook->name = text_copy(name);
        if (!read_webhook(webhook, entry, error))
            return false;
    }
    return true;
}

void notifications_clear(struct config *config) {
    FOR_EACH (webhook, config->webhooks) {
        free(webhook->name);
        texts_free(&webhook->namespaces);
    }
    free(config->webhooks.items);
}
