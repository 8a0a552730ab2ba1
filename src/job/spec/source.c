// Sources: where code, data and checkpoints come from, and where results go.
#include "private.h"

#include <string.h>

const struct source_form source_forms[] = {
    {"s3", SOURCE_S3, "s3", "bucket", "prefix", .is_bucket = true, .key_variables = {"AWS_ACCESS_KEY_ID"}},
    {"gcs", SOURCE_GCS, "gs", "bucket", "prefix", .is_bucket = true,
     .key_variables = {"GOOGLE_APPLICATION_CREDENTIALS"}},
    {"azure", SOURCE_AZURE, "az", "account", "prefix", .is_bucket = true, .subhost = "container",
     .key_variables = {"AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY",
                       "AZURE_STORAGE_SAS_TOKEN", "AZURE_CLIENT_SECRET"}},
    {"pvc", SOURCE_VOLUME, "pvc", "claimName", "subPath"},
    {"nfs", SOURCE_VOLUME, "nfs", "server", "path", .is_absolute = true},
    {"hostPath", SOURCE_VOLUME, "hostPath", NULL, "path", .is_absolute = true, .is_per_node = true},
    {"configMap", SOURCE_VOLUME, "configMap", "name"},
    {"job", SOURCE_UNSET, "job", "name", "subPath"},
    {"http", SOURCE_HTTP},
    {"git", SOURCE_GIT, .has_commits = true},
    {"huggingFace", SOURCE_HUB, "hf", "repo", .has_commits = true},
    // No spec has this one. It stands for the namespace's results claim, as its server gives it to helpers.
    {"claim", SOURCE_CLAIM, "pvc", "name", "prefix", .is_bucket = true},
    {NULL},
};

const struct source_form *source_form(json_object *source) {
    const struct source_form *form = source_forms;
    while (form->key && !is_object(json_member(source, form->key)))
        form++;
    return form;
}

json_object *source_fields(json_object *source) {
    return json_member(source, source_form(source)->key);
}

bool source_is_remote(json_object *source) {
    return source_form(source)->kind != SOURCE_UNSET && source_form(source)->kind != SOURCE_VOLUME;
}

bool source_asks_for_mount(json_object *source) {
    return source_form(source)->is_bucket && text_equal(source_text(source, "mode"), "Mount");
}

const char *source_text(json_object *source, const char *field) {
    return text_or(json_text_at(json_member(source_fields(source), field), ""), "");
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
    const struct source_form *form = source_form(source);
    if (!form->key)
        return NULL;
    json_object *fields = json_clone(source_fields(source));
    if (form->path) {
        const char *path = source_text(source, form->path);
        autofree char *joined = form->is_bucket ? prefix_join(path, folder) : path_join(path, folder);
        json_set_member(fields, form->path, json_text(joined));
    }
    return JSON_OBJECT({form->key, fields});
}

char *source_step_up(json_object *source) {
    const struct source_form *form = source_form(source);
    const char *path = source_text(source, form->path), *slash = strrchr(path, '/');
    char *name = text_copy(slash ? slash + 1 : path);
    autofree char *folder = path_parent(path);
    json_set_member(source_fields(source), form->path,
                    json_text(text_or(folder, form->is_absolute ? "/" : "")));
    return name;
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
    const struct source_form *form = source_form(source);
    if (!form->key)
        return NULL;
    if (!form->scheme)
        return url_for_messages(source_text(source, "url"));
    const char *path = source_text(source, form->path);
    const char *area = text_equal(json_text_at(source, "huggingFace.type"), "Dataset") ? "datasets/" : "";
    return text_format("%s://%s%s%s%s%s%s", form->scheme, area, source_text(source, form->host),
                       form->subhost ? "/" : "", source_text(source, form->subhost), *path ? "/" : "",
                       path + strspn(path, "/"));
}

void source_describe(struct source *to, json_object *source) {
    json_object *fields = source_fields(source);
    to->kind = source_form(source)->kind;
    to->label = source_location(source);
    switch (to->kind) {
    case SOURCE_S3:
        to->s3.bucket = text_copy(json_text_at(fields, "bucket"));
        to->path = text_copy(json_text_at(fields, "prefix"));
        to->s3.endpoint = text_copy(json_text_at(fields, "endpoint"));
        to->s3.region = text_copy(json_text_at(fields, "region"));
        to->s3.anonymous = json_flag_at(fields, "anonymous");
        to->s3.mount = source_asks_for_mount(source);
        to->s3.requester_pays = json_flag_at(fields, "requesterPays");
        to->s3.encryption = text_copy(json_text_at(fields, "encryption.type"));
        to->s3.kms_key_id = text_copy(json_text_at(fields, "encryption.kmsKeyId"));
        break;
    case SOURCE_CLAIM:
        to->claim.name = text_copy(json_text_at(fields, "name"));
        to->path = text_copy(json_text_at(fields, "prefix"));
        break;
    case SOURCE_GCS:
        to->gcs.bucket = text_copy(json_text_at(fields, "bucket"));
        to->path = text_copy(json_text_at(fields, "prefix"));
        to->gcs.endpoint = text_copy(json_text_at(fields, "endpoint"));
        to->gcs.anonymous = json_flag_at(fields, "anonymous");
        break;
    case SOURCE_AZURE:
        to->azure.account = text_copy(json_text_at(fields, "account"));
        to->azure.container = text_copy(json_text_at(fields, "container"));
        to->path = text_copy(json_text_at(fields, "prefix"));
        to->azure.endpoint = text_copy(json_text_at(fields, "endpoint"));
        to->azure.anonymous = json_flag_at(fields, "anonymous");
        break;
    case SOURCE_HTTP:
        to->http.url = text_copy(json_text_at(fields, "url"));
        to->http.sha256 = text_copy(json_text_at(fields, "sha256"));
        break;
    case SOURCE_GIT:
        to->git.url = text_copy(json_text_at(fields, "url"));
        to->git.revision = text_copy(json_text_at(fields, "revision"));
        break;
    case SOURCE_HUB:
        to->hub.repo = text_copy(json_text_at(fields, "repo"));
        to->hub.revision = text_copy(json_text_at(fields, "revision"));
        to->hub.endpoint = text_copy(json_text_at(fields, "endpoint"));
        to->hub.is_dataset = text_equal(json_text_at(fields, "type"), "Dataset");
        JSON_FOR_EACH (pattern, json_member(fields, "include"))
            texts_append(&to->hub.include, text_or(json_text_at(pattern, ""), ""));
        JSON_FOR_EACH (pattern, json_member(fields, "exclude"))
            texts_append(&to->hub.exclude, text_or(json_text_at(pattern, ""), ""));
        break;
    case SOURCE_VOLUME:
    case SOURCE_UNSET:
        break;
    }
    to->secret_name = text_copy(json_text_at(fields, "secretName"));
}

const char *uploaded_code_folder(json_object *code_store) {
    return source_form(code_store)->is_bucket ? ".ffdl/code" : "";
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
    JSON_FOR_EACH (given, json_at(spec, "checkpoint.paths"))
        *LIST_APPEND(paths) = path_join(text_or(json_text_at(given, ""), ""), NULL);
    return paths;
}
