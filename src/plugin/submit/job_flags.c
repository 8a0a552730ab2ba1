// The flags that make or change a job's spec. The API server checks what they give.
#include "submission.h"

#include <ffdl/job/spec/sources.h>
#include <ffdl/job/templates.h>

#include <json-c/json.h>
#include <string.h>
#include <strings.h>

const struct flag job_flags[] = {
    {"image", 0, FLAG_TEXT, "IMAGE", "The learners' image"},
    {"framework", 0, FLAG_TEXT, "NAME[:VERSION]",
     "Such as pytorch: a default image, and its launcher's variables"},
    {"script", 0, FLAG_TEXT, "TEXT", "A shell script, in place of a command after --"},
    {"learners", 0, FLAG_NUMBER, "N", "How many learners", 1, INT32_MAX},
    {"gpus", 0, FLAG_NUMBER, "N", "GPUs of each learner", 0, INT32_MAX},
    {"gpu-class", 0, FLAG_TEXT, "CLASS", "A DeviceClass, to claim the GPUs through DRA"},
    {"gpu-type", 0, FLAG_TEXT, "TYPE", "Such as NVIDIA-H100-80GB-HBM3"},
    {"cpu", 0, FLAG_TEXT, "QUANTITY", "Cores of each learner, such as 500m or 4"},
    {"memory", 0, FLAG_TEXT, "QUANTITY", "Memory of each learner, such as 16Gi"},
    {"env", 'e', FLAG_TEXT, "NAME=VALUE", "A variable; may be repeated"},
    {"data", 0, FLAG_TEXT, "[NAME=]ADDRESS",
     "Such as s3://BUCKET/PREFIX or pvc://CLAIM/PATH; may be repeated"},
    {"results", 0, FLAG_TEXT, "ADDRESS",
     "Where results and logs are kept: s3://, gs://, az://, pvc://, nfs:// or hostPath://"},
    {"s3-endpoint", 0, FLAG_TEXT, "URL", "The server of these s3:// addresses (default: AWS)"},
    {"s3-secret", 0, FLAG_TEXT, "NAME", "The Secret with their keys"},
    {"gcs-endpoint", 0, FLAG_TEXT, "URL", "The server of these gs:// addresses (default: Google's)"},
    {"gcs-secret", 0, FLAG_TEXT, "NAME", "The Secret with their key (default: workload identity)"},
    {"azure-endpoint", 0, FLAG_TEXT, "URL",
     "The account's URL, for these az:// addresses (default: the public cloud's)"},
    {"azure-secret", 0, FLAG_TEXT, "NAME", "The Secret with their keys (default: workload identity)"},
    {"backoff-limit", 0, FLAG_NUMBER, "N", "Restarts after the job's own failures", 0, INT32_MAX},
    {"queue", 0, FLAG_TEXT, "NAME", "The queue to wait in"},
    {"after", 0, FLAG_TEXT, "JOB", "A job that must complete first; may be repeated"},
    {"set", 0, FLAG_TEXT, "FIELD=YAML", "Any other field of the spec, such as checkpoint.paths=[outputs]"},
    {0},
};

static const struct {
    const char *flag;
    const char *field;
} plain_fields[] = {
    {"image", "image"},
    {"script", "script"},
    {"learners", "learners"},
    {"gpus", "resources.gpus"},
    {"gpu-class", "resources.gpuClass"},
    {"gpu-type", "resources.gpuType"},
    {"cpu", "resources.cpu"},
    {"memory", "resources.memory"},
    {"backoff-limit", "backoffLimit"},
    {"queue", "queueName"},
};

static bool has_scheme(const char *address, const char *scheme) {
    return strncasecmp(address, scheme, strlen(scheme)) == 0 &&
           text_starts_with(address + strlen(scheme), "://");
}

static json_object *fields_from(const struct source_form *form, const char *rest) {
    autofree char *host = text_copy_bytes(rest, form->host ? strcspn(rest, "/") : 0);
    const char *below = rest + strlen(host) + strspn(rest + strlen(host), "/");
    autofree char *subhost = text_copy_bytes(below, form->subhost ? strcspn(below, "/") : 0);
    below += strlen(subhost) + strspn(below + strlen(subhost), "/");
    if (text_ends_with(host, ":")) // as mount(8) has it: SERVER:/PATH
        host[strlen(host) - 1] = '\0';
    autofree char *path = text_format("%s%s", form->is_absolute ? "/" : "", below);
    if ((form->host && !*host) || (form->subhost && !*subhost) || (!form->path && *path))
        return NULL;
    json_object *fields = json_object_new_object();
    if (form->host)
        json_set_member(fields, form->host, json_text(host));
    if (form->subhost)
        json_set_member(fields, form->subhost, json_text(subhost));
    if (*path)
        json_set_member(fields, form->path, json_text(path));
    return fields;
}

// As pip and the Hub's own tools write them: git+https://HOST/PATH@REVISION,
// hf://datasets/OWNER/NAME@REVISION.
static json_object *repository_from(const char *address) {
    bool is_git = !has_scheme(address, "hf"), is_dataset = text_starts_with(address + 2, "://datasets/");
    autofree char *repository = text_copy(address + strlen(is_git       ? "git+"
                                                           : is_dataset ? "hf://datasets/"
                                                                        : "hf://"));
    char *revision = strchr(is_git ? strchrnul(strstr(repository, "://") + 3, '/') : repository, '@');
    if (revision)
        *revision++ = '\0';
    return JSON_OBJECT(
        {is_git ? "git" : "huggingFace",
         JSON_OBJECT({is_git ? "url" : "repo", json_text(repository)}, {"revision", json_text(revision)},
                     {"type", is_dataset ? json_text("Dataset") : NULL})});
}

// --s3-secret and its like.
static const char *bucket_flag(const struct invocation *invocation, const struct source_form *form,
                               const char *ending) {
    autofree char *flag = text_join(form->key, '-', ending);
    return form->key_variables[0] ? flag_text(invocation, flag) : NULL;
}

json_object *source_from_address(const char *address, const struct invocation *invocation,
                                 struct error *error) {
    if (has_scheme(address, "http") || has_scheme(address, "https"))
        return JSON_OBJECT({"http", JSON_OBJECT({"url", json_text(address)})});
    if (has_scheme(address, "git+https") || has_scheme(address, "git+http") || has_scheme(address, "hf"))
        return repository_from(address);
    for (const struct source_form *form = source_forms; form->key; form++) {
        bool is_named = form->scheme && form->kind != SOURCE_CLAIM && has_scheme(address, form->scheme);
        json_object *fields = is_named ? fields_from(form, address + strlen(form->scheme) + 3) : NULL;
        if (!fields)
            continue;
        json_set_member(fields, "endpoint", json_text(bucket_flag(invocation, form, "endpoint")));
        json_set_member(fields, "secretName", json_text(bucket_flag(invocation, form, "secret")));
        return JSON_OBJECT({form->key, fields});
    }
    error_set(error,
              "\"%s\" is no address of a store in the cluster. Write s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, "
              "az://ACCOUNT/CONTAINER/PREFIX, pvc://CLAIM/PATH, nfs://SERVER/PATH, hostPath:///PATH, "
              "configMap://NAME, job://NAME/PATH, hf://OWNER/NAME, git+https://… or https://…",
              address);
    return NULL;
}

// In place of an item of the same name.
static void put_named(json_object *spec, const char *list_name, const char *name, json_object *item) {
    json_object *list = list_in(spec, list_name);
    size_t at = 0;
    while (at < json_count(list) && !text_equal(json_text_at(json_item(list, at), "name"), name))
        at++;
    json_set_member(item, "name", json_text(name));
    json_object_array_put_idx(list, at, item);
}

static bool is_unnamed_data(const struct setting *setting) {
    return text_equal(setting->flag->name, "data") && setting->value[strcspn(setting->value, "=:")] != '=';
}

static bool add_data(json_object *spec, const char *value, const struct invocation *invocation,
                     struct error *error) {
    size_t length = strcspn(value, "=:");
    bool is_named = value[length] == '=';
    autofree char *name = is_named ? text_copy_bytes(value, length) : text_copy("data");
    const struct setting *first = LIST_FIND(setting, invocation->settings, is_unnamed_data(setting));
    if (!is_named && first && first->value != value)
        return error_set(error, "name each source after the first, as in --data test=%s", value);
    json_object *source = source_from_address(is_named ? value + length + 1 : value, invocation, error);
    if (source)
        put_named(spec, "data", name, source);
    return source != NULL;
}

static bool set_field(json_object *spec, const char *path, const char *yaml, struct error *error) {
    autojson *documents = yaml_parse_documents(yaml, strlen(yaml), error);
    if (!documents)
        return false;
    path += text_starts_with(path, "spec.") ? strlen("spec.") : 0;
    const char *dot = strrchr(path, '.');
    autofree char *above = text_copy_bytes(path, dot ? (size_t)(dot - path) : 0);
    if (json_count(documents) > 0)
        json_set(spec, path, json_object_get(json_item(documents, 0)));
    else if (is_object(json_at(spec, above)))
        json_object_object_del(json_at(spec, above), dot ? dot + 1 : path);
    return true;
}

static void drop_command(json_object *spec) {
    json_object_object_del(spec, "command");
    json_object_object_del(spec, "args");
    json_object_object_del(spec, "script");
}

static bool apply(json_object *spec, const struct setting *setting, const struct invocation *invocation,
                  struct error *error) {
    const char *flag = setting->flag->name, *value = setting->value;
    autofree char *head = text_copy_bytes(value, strcspn(value, text_equal(flag, "framework") ? ":" : "="));
    const char *rest = value[strlen(head)] ? value + strlen(head) + 1 : NULL;
    if ((text_equal(flag, "env") || text_equal(flag, "set")) && (!rest || !*head))
        return error_set(error, "write %s", setting->flag->value);
    if (text_equal(flag, "data"))
        return add_data(spec, value, invocation, error);
    if (text_equal(flag, "set"))
        return set_field(spec, head, rest, error);
    if (text_equal(flag, "results")) {
        json_object *source = source_from_address(value, invocation, error);
        json_set_member(spec, "results", source);
        return source != NULL;
    }
    if (text_equal(flag, "env"))
        put_named(spec, "env", head, JSON_OBJECT({"value", json_text(rest)}));
    else if (text_equal(flag, "after"))
        put_named(spec, "after", value, json_object_new_object());
    else if (text_equal(flag, "framework"))
        json_set_member(spec, "framework",
                        JSON_OBJECT({"name", json_text(head)}, {"version", json_text(rest)}));
    else if (text_equal(flag, "script"))
        drop_command(spec);
    for (size_t i = 0; i < COUNT_OF(plain_fields); i++)
        if (text_equal(flag, plain_fields[i].flag))
            json_set(spec, plain_fields[i].field,
                     setting->flag->kind == FLAG_NUMBER ? json_integer(flag_number(invocation, flag, 0))
                                                        : json_text(value));
    return true;
}

bool job_flags_are_given(const struct invocation *invocation) {
    for (const struct flag *flag = job_flags; flag->name; flag++)
        if (flag_is_set(invocation, flag->name))
            return true;
    return invocation->trailing.count > 0;
}

static bool check_bucket_flags(const struct invocation *invocation, struct error *error) {
    for (const struct source_form *form = source_forms; form->key; form++) {
        if (!bucket_flag(invocation, form, "endpoint") && !bucket_flag(invocation, form, "secret"))
            continue;
        autofree char *start = text_format("%s://", form->scheme);
        if (!LIST_ANY(setting, invocation->settings, strcasestr(setting->value, start)))
            return error_set(
                error, "--%s-endpoint and --%s-secret go with %s %s address in --code, --data or --results",
                form->key, form->key, form->kind == SOURCE_GCS ? "a" : "an", start);
    }
    return true;
}

bool job_flags_apply(json_object *spec, const struct invocation *invocation, struct error *error) {
    if (invocation->trailing.count > 0 && flag_is_set(invocation, "script"))
        return error_set(error, "give --script or a command after --, not both");
    FOR_EACH (setting, invocation->settings)
        if (!apply(spec, setting, invocation, error))
            return error_wrap(error, "--%s", setting->flag->name);
    if (invocation->trailing.count > 0) {
        drop_command(spec);
        json_set_member(spec, "command", json_object_new_array());
    }
    FOR_EACH (word, invocation->trailing)
        json_append(json_member(spec, "command"), json_text(*word));
    return check_bucket_flags(invocation, error);
}
