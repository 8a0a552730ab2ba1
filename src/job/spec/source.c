// Sources: where code, data and checkpoints come from, and where results go.
#include "private.h"

#include <string.h>

static const struct source_form {
    const char *kind;
    const char *scheme;
    const char *host; // the fields that hold these two parts of its location
    const char *path;
} forms[] = {
    {"s3", "s3", "bucket", "prefix"},
    {"pvc", "pvc", "claimName", "subPath"},
    {"nfs", "nfs", "server", "path"},
    {"hostPath", "hostPath", NULL, "path"},
    {"configMap", "configMap", "name", NULL},
    {"job", "job", "name", "subPath"},
    {"http", NULL, NULL, NULL},
    {"git", NULL, NULL, NULL},
    {"huggingFace", "hf", "repo", NULL},
};

static const struct source_form *form_of(json_object *source) {
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (is_object(json_member(source, forms[i].kind)))
            return &forms[i];
    return NULL;
}

const char *source_kind(json_object *source) {
    const struct source_form *form = form_of(source);
    return form ? form->kind : NULL;
}

static const char *field_of(json_object *source, const struct source_form *form, const char *field) {
    return text_or(field ? json_text_at(json_member(source, form->kind), field) : NULL, "");
}

// Unlike a path, a key may hold "//" and "/./", so only the slashes at its ends are dropped.
static char *prefix_join(const char *prefix, const char *folder) {
    prefix += strspn(prefix, "/");
    size_t length = strlen(prefix);
    while (length > 0 && prefix[length - 1] == '/')
        length--;
    autofree char *tail = path_join("", folder);
    return text_format("%.*s%s%s", (int)length, prefix, length && *tail ? "/" : "", tail);
}

json_object *source_below(json_object *source, const char *folder) {
    const struct source_form *form = form_of(source);
    if (!form)
        return NULL;
    json_object *fields = json_clone(json_member(source, form->kind));
    if (form->path) {
        const char *path = field_of(source, form, form->path);
        autofree char *joined =
            text_equal(form->kind, "s3") ? prefix_join(path, folder) : path_join(path, folder);
        json_set_member(fields, form->path, json_text(joined));
    }
    return JSON_OBJECT({form->kind, fields});
}

// Without the user's name and the query, which may hold secrets.
static char *url_for_messages(const char *url) {
    const char *slashes = strstr(url, "://");
    const char *host = slashes ? slashes + 3 : url;
    const char *user_end = memrchr(host, '@', strcspn(host, "/?#"));
    const char *shown = user_end ? user_end + 1 : host;
    return text_format("%.*s%.*s", (int)(host - url), url, (int)strcspn(shown, "?#"), shown);
}

char *source_location(json_object *source) {
    const struct source_form *form = form_of(source);
    if (!form)
        return NULL;
    if (!form->scheme)
        return url_for_messages(field_of(source, form, "url"));
    const char *path = field_of(source, form, form->path);
    const char *area = text_equal(json_text_at(source, "huggingFace.type"), "Dataset") ? "datasets/" : "";
    return text_format("%s://%s%s%s%s", form->scheme, area, field_of(source, form, form->host),
                       *path ? "/" : "", path + strspn(path, "/"));
}

bool source_has_commits(json_object *source) {
    return json_member(source, "git") || json_member(source, "huggingFace");
}

char *data_input_name(json_object *data) {
    return text_format("data %s", text_or(json_text_at(data, "name"), ""));
}

char *data_mount_path(json_object *data) {
    const char *chosen = json_text_at(data, "mountPath");
    return text_is_empty(chosen) ? path_join(DATA_MOUNT, json_text_at(data, "name"))
                                 : path_join(chosen, NULL);
}

struct texts checkpoint_paths(json_object *spec) {
    struct texts paths = {0};
    JSON_FOR_EACH (given, json_at(spec, "checkpoint.paths")) {
        autofree char *clean = path_join(text_or(json_text_at(given, ""), ""), NULL);
        texts_append(&paths, clean);
    }
    return paths;
}
