#include "submission.h"

#include <ffdl/import.h>
#include <ffdl/plugin/output.h>

#include <ctype.h>
#include <errno.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#define STEM_LIMIT 40

const struct flag submission_flags[] = {
    {"name", 0, FLAG_TEXT, "NAME", "The job's name"},
    {"code", 0, FLAG_PATH, "PATH", "A folder, archive or file for $MODEL_DIR, or a source's address"},
    {0},
};

const struct flag import_flags[] = {
    {"secret", 0, FLAG_TEXT, "NAME", "FfDL: an existing Secret, in place of the manifest's keys"},
    {"workspace-claim", 0, FLAG_TEXT, "NAME", "FfDL: an existing claim for the /job that learners share"},
    {"storage-class", 0, FLAG_TEXT, "NAME", "FfDL: the class of the claim that is otherwise made for it"},
    {"no-workspace", 0, FLAG_SWITCH, NULL, "FfDL: give each learner its own /job"},
    {0},
};

static bool add_imported(struct submission *submission, const struct invocation *invocation,
                         json_object *manifest, struct error *error) {
    struct import_options options = {
        .name = flag_text(invocation, "name"),
        .secret_name = flag_text(invocation, "secret"),
        .claim_name = flag_text(invocation, "workspace-claim"),
        .storage_class = flag_text(invocation, "storage-class"),
        .no_workspace = flag_is_set(invocation, "no-workspace"),
        .has_code = flag_is_set(invocation, "code"),
    };
    autoimported imported = {0};
    if (!import_manifest(&imported, manifest, &options, error))
        return false;
    FOR_EACH (note, imported.notes)
        notice("note: %s", *note);
    JSON_FOR_EACH (secret, imported.secrets)
        json_append(submission->attachments, json_object_get(secret));
    json_append(submission->jobs, json_object_get(imported.job));
    return true;
}

static bool add_object(struct submission *submission, json_object *object, struct error *error) {
    const char *kind = json_text_at(object, "kind");
    if (text_equal(kind, "List")) {
        JSON_FOR_EACH (item, json_member(object, "items"))
            if (!add_object(submission, item, error))
                return false;
        return true;
    }
    if (!kind || !json_text_at(object, "apiVersion"))
        return error_set(error,
                         "a document lacks `apiVersion` or `kind`, and is no FfDL manifest. A job begins "
                         "with `apiVersion: " JOB_API_VERSION "` and `kind: " JOB_KIND "`");
    bool is_job = text_equal(kind, JOB_KIND) || text_equal(kind, training_sweeps.kind);
    if (is_job && !text_equal(json_text_at(object, "apiVersion"), JOB_API_VERSION))
        return error_set(error, "a %s has `apiVersion: " JOB_API_VERSION "`, not %s", kind,
                         json_text_at(object, "apiVersion"));
    if (is_job && !is_object(json_member(object, "spec")))
        return error_set(error, "the %s has no `spec`; check its indentation", kind);
    json_object *metadata = object_in(object, "metadata");
    if (is_job) // as `kubectl create` does, for what `kubectl get` has printed
        json_object_object_del(metadata, "resourceVersion");
    json_append(is_job ? submission->jobs : submission->others, json_object_get(object));
    return true;
}

static bool check_no_import_flags(const struct invocation *invocation, struct error *error) {
    for (const struct flag *flag = import_flags; flag->name; flag++)
        if (flag_is_set(invocation, flag->name))
            return error_set(error, "--%s is for FfDL manifests%s", flag->name,
                             text_equal(flag->name, "secret") ? "; you may mean --s3-secret" : "");
    return true;
}

static bool add_documents(struct submission *submission, const struct invocation *invocation,
                          json_object *documents, struct error *error) {
    bool only_imports = text_equal(invocation->command->name, "import");
    json_object *first = json_item(documents, 0);
    if (json_count(documents) > 1 && import_recognizes(first))
        return error_set(error, "an FfDL manifest is one YAML document, and this holds %zu",
                         json_count(documents));
    if (import_recognizes(first) || (only_imports && !json_member(first, "kind")))
        return add_imported(submission, invocation, first, error);
    if (only_imports)
        return error_set(
            error, "this is no FfDL manifest; `kubectl ffdl submit` and `kubectl apply` take it as it is");
    JSON_FOR_EACH (document, documents)
        if (!add_object(submission, document, error))
            return false;
    if (json_count(submission->jobs) == 0)
        return error_set(error, "it holds no " JOB_KIND " or %s; its first `kind` is \"%s\"",
                         training_sweeps.kind, json_text_at(first, "kind"));
    return check_no_import_flags(invocation, error);
}

// /dev/stdin cannot be opened where it is a socket. What is over the limit is refused by the parser.
static bool read_input(struct buffer *text, struct error *error) {
    char chunk[16 * KIB];
    for (size_t length;
         text->length <= YAML_SIZE_LIMIT && (length = fread(chunk, 1, sizeof chunk, stdin)) > 0;)
        buffer_append(text, chunk, length);
    return !ferror(stdin) || error_from_errno(error, "cannot read standard input");
}

// JSON is YAML but for the two escapes in which it spells one emoji, as Python's json.dump does.
static json_object *parse_documents(const struct buffer *text, struct error *error) {
    json_object *documents = yaml_parse_documents(text->data, text->length, error);
    if (documents || !text_contains(error->message, "Unicode character escape"))
        return documents;
    struct error ignored;
    json_object *document = json_parse(text->data, text->length, &ignored);
    return document ? JSON_ARRAY(document) : NULL;
}

static bool add_file(struct submission *submission, const struct invocation *invocation, const char *path,
                     struct error *error) {
    bool is_input = text_equal(path, "-");
    autobuffer text = {0};
    if (!(is_input ? read_input(&text, error) : file_read(&text, path, YAML_SIZE_LIMIT, error)))
        return error->code == EISDIR && error_set(error, "%s is a folder; give code with --code", path);
    autojson *documents = parse_documents(&text, error);
    if (documents && json_count(documents) == 0)
        error_set(error, "it is empty");
    return (json_count(documents) > 0 && add_documents(submission, invocation, documents, error)) ||
           error_wrap(error, "%s", is_input ? "standard input" : path);
}

// The code's folder or file, in the letters that a name may have.
static char *name_stem(const char *code) {
    autofree char *real = code ? realpath(code, NULL) : NULL;
    struct buffer stem = {0};
    for (const char *at = basename(text_or(real, "")); *at && *at != '.' && stem.length < STEM_LIMIT; at++)
        if ((unsigned char)*at < 0x80 && isalnum(*at))
            buffer_printf(&stem, "%c", tolower(*at));
        else if (stem.length > 0 && !text_ends_with(stem.data, "-"))
            buffer_append_text(&stem, "-");
    buffer_append_text(&stem, stem.length == 0 ? "job-" : text_ends_with(stem.data, "-") ? "" : "-");
    return buffer_take(&stem);
}

// The server would do this for generateName, but what is attached is named after the job, and comes first.
static void settle_name(json_object *job, const struct invocation *invocation) {
    json_object *metadata = json_member(job, "metadata");
    json_set_member(metadata, "name", json_text(flag_text(invocation, "name")));
    if (!json_member(metadata, "name")) {
        static const char letters[] = "bcdfghjklmnpqrstvwxz2456789";
        unsigned char suffix[6] = "";
        uv_random(NULL, NULL, suffix, sizeof suffix - 1, 0, NULL);
        for (size_t i = 0; i < sizeof suffix - 1; i++)
            suffix[i] = (unsigned char)letters[suffix[i] % (sizeof letters - 1)];
        autofree char *stem = name_stem(flag_text(invocation, "code"));
        autofree char *name =
            text_format("%s%s", text_or(json_text_at(metadata, "generateName"), stem), suffix);
        json_set_member(metadata, "name", json_text(name));
    }
    json_object_object_del(metadata, "generateName");
}

static bool leave_for_upload(const struct submission *submission, json_object *job, json_object *spec,
                             const struct invocation *invocation, struct error *error) {
    const struct packed_code *code = &submission->code;
    bool is_job = text_equal(json_text_at(job, "kind"), JOB_KIND);
    if (!is_job || text_equal(invocation->command->name, "import"))
        return error_set(error, "the code packs to more than the 1 MiB that a ConfigMap holds, and %s",
                         is_job
                             ? "only `kubectl ffdl submit` can upload it to the job's store"
                             : "a sweep has no store of its own to take it. Keep it in Git, a bucket or on a "
                               "volume, and name that, as in --code s3://BUCKET/code.zip");
    json_set_member(spec, "code",
                    JSON_OBJECT({"upload", JSON_OBJECT({"file", json_text(code->name)},
                                                       {"sha256", json_text(code->sha256)})}));
    return true;
}

static bool attach_code(struct submission *submission, json_object *job, json_object *spec,
                        const struct invocation *invocation, struct error *error) {
    const char *path = flag_text(invocation, "code");
    if (!path)
        return true;
    if (strstr(path, "://")) {
        json_object *source = source_from_address(path, invocation, error);
        json_set_member(spec, "code", source);
        return source != NULL;
    }
    if (!code_pack(&submission->code, path, error))
        return false;
    if (submission->code.size > CONFIG_MAP_LIMIT)
        return leave_for_upload(submission, job, spec, invocation, error);
    json_object *made = code_config_map(&submission->code, error);
    if (!made)
        return false;
    autofree char *name = text_format("%.200s-code-%.8s", text_or(json_text_at(job, "metadata.name"), "job"),
                                      submission->code.sha256);
    code_clear(&submission->code);
    json_set(made, "metadata.name", json_text(name));
    json_append(submission->attachments, made);
    json_set_member(spec, "code", JSON_OBJECT({"configMap", JSON_OBJECT({"name", json_text(name)})}));
    return true;
}

// As for kubectl, the file's namespace wins over the context's, and must agree with -n.
static bool settle_namespace(struct submission *submission, const struct invocation *invocation,
                             struct error *error) {
    autojson *documents = submission_documents(submission);
    const char *chosen = text_or(flag_text(invocation, "namespace"), NULL);
    JSON_FOR_EACH (object, documents) {
        const char *own = text_or(json_text_at(object, "metadata.namespace"), chosen);
        if (chosen && !text_equal(own, chosen))
            return error_set(error, "%s is for namespace %s, and the rest for %s; submit to one at a time",
                             text_or(json_text_at(object, "metadata.name"), "an object"), own, chosen);
        chosen = own;
    }
    submission->namespace = text_copy(chosen);
    JSON_FOR_EACH (object, documents)
        json_set(object, "metadata.namespace", json_text(submission->namespace));
    return true;
}

static bool apply_flags(struct submission *submission, const struct invocation *invocation,
                        struct error *error) {
    JSON_FOR_EACH (job, submission->jobs) {
        bool is_sweep = text_equal(json_text_at(job, "kind"), training_sweeps.kind);
        json_object *spec = json_at(job, is_sweep ? "spec.template.spec" : "spec");
        if (!is_object(spec))
            return error_set(error, "the %s has no spec.template.spec", training_sweeps.kind);
        settle_name(job, invocation);
        if (!job_flags_apply(spec, invocation, error) ||
            !attach_code(submission, job, spec, invocation, error))
            return false;
    }
    return settle_namespace(submission, invocation, error);
}

bool submission_read(struct submission *submission, const struct invocation *invocation, const char *path,
                     struct error *error) {
    *submission = (struct submission){JSON_ARRAY(NULL), JSON_ARRAY(NULL), JSON_ARRAY(NULL)};
    if (!(path ? add_file(submission, invocation, path, error) : check_no_import_flags(invocation, error)))
        return false;
    if (!path)
        json_append(submission->jobs,
                    JSON_OBJECT({"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(JOB_KIND)},
                                {"metadata", json_object_new_object()}, {"spec", json_object_new_object()}));
    if (json_count(submission->jobs) > 1 &&
        (job_flags_are_given(invocation) || flag_is_set(invocation, "name") ||
         flag_is_set(invocation, "code")))
        return error_set(error, "flags change one job, and %s holds %zu", path, json_count(submission->jobs));
    return apply_flags(submission, invocation, error);
}

bool submission_of_job(struct submission *submission, const struct invocation *invocation, json_object *job,
                       struct error *error) {
    *submission = (struct submission){JSON_ARRAY(NULL), JSON_ARRAY(NULL), JSON_ARRAY(job)};
    return apply_flags(submission, invocation, error);
}

json_object *submission_documents(const struct submission *submission) {
    json_object *all = json_object_new_array();
    json_object *const lists[] = {submission->others, submission->attachments, submission->jobs};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        JSON_FOR_EACH (object, lists[i])
            json_append(all, json_object_get(object));
    return all;
}

void submission_clear(struct submission *submission) {
    json_release(&submission->others);
    json_release(&submission->attachments);
    json_release(&submission->jobs);
    free(submission->namespace);
    code_clear(&submission->code);
}
