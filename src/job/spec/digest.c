// The digest that tells whether an edit of a spec changes its pods.
#include "private.h"

#include <stdlib.h>
#include <string.h>

// Only ever append to this list: a job's digest must not change when the operator is upgraded.
static const char *const pod_shaping_fields[] = {
    "image",
    "imagePullPolicy",
    "imagePullSecrets",
    "serviceAccountName",
    "framework",
    "command",
    "args",
    "script",
    "env",
    "envFrom",
    "learners",
    "resources",
    "roles",
    "completeOn",
    "code",
    "data",
    "results",
    "checkpoint",
    "workspace",
    "helper",
    "terminationGracePeriodSeconds",
    "priorityClassName",
    "podTemplate",
    "metrics",
};

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// A rendering that depends neither on the order of keys nor on how json-c escapes text.
static void append_canonical(struct buffer *text, json_object *json) {
    if (is_object(json)) {
        autotexts keys = {0};
        json_object_object_foreach (json, name, member)
            if (member)
                texts_append(&keys, name);
        if (keys.count > 0)
            qsort(keys.items, keys.count, sizeof *keys.items, compare_texts);
        buffer_printf(text, "{%zu;", keys.count);
        FOR_EACH (key, keys) {
            buffer_printf(text, "%zu:%s", strlen(*key), *key);
            append_canonical(text, json_member(json, *key));
        }
    } else if (json_object_is_type(json, json_type_array)) {
        buffer_printf(text, "[%zu;", json_count(json));
        for (size_t i = 0; i < json_count(json); i++)
            append_canonical(text, json_item(json, i));
    } else if (json_text_at(json, "")) {
        buffer_printf(text, "%zu:%s", strlen(json_text_at(json, "")), json_text_at(json, ""));
    } else {
        buffer_printf(text, "=%s;", json_render(json));
    }
}

bool spec_has_ranks(json_object *spec) {
    return json_member(spec, "minLearners") || json_integer_at(spec, "spares") > 0;
}

char *digest_template(json_object *spec) {
    autobuffer text = {0};
    for (size_t i = 0; i < COUNT_OF(pod_shaping_fields); i++) {
        json_object *value = json_member(spec, pod_shaping_fields[i]);
        // Such a job's pods are told their number for each attempt.
        if (text_equal(pod_shaping_fields[i], "learners") && spec_has_ranks(spec)) {
            buffer_append_text(&text, "ranks");
        } else if (value) {
            buffer_append_text(&text, pod_shaping_fields[i]);
            append_canonical(&text, value);
        }
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, buffer_text(&text), text.length);
    return text_copy_bytes(digest, 16);
}
