// `ffdl-helper export`
#include <ffdl/export.h>

#include <fcntl.h>
#include <json-c/json.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define PATIENCE SECONDS(20)
#define AT(member) offsetof(struct export_request, member)

// In the JSON, the bucket's fields stand among these.
static const struct field request_fields[] = {
    {"version", FIELD_INTEGER, AT(version)},
    {"volume", FIELD_TEXT, AT(volume)},
    {"folder", FIELD_TEXT, AT(folder)},
    {"secretFolder", FIELD_TEXT, AT(secret_folder)},
    {"caFile", FIELD_TEXT, AT(ca_file)},
    {"paths", FIELD_TEXTS, AT(paths)},
    {"namePrefix", FIELD_TEXT, AT(name_prefix)},
    {"follows", FIELD_FLAG, AT(follows)},
    {"lockFile", FIELD_TEXT, AT(lock_file)},
    {"folders", FIELD_FLAG, AT(folders)},
    {"task", FIELD_TEXT, AT(task)},
    {"recurses", FIELD_FLAG, AT(recurses)},
    {"watches", FIELD_FLAG, AT(watches)},
    {"size", FIELD_INTEGER, AT(size)},
    {"inputSha256", FIELD_TEXT, AT(sha256)},
    {"nodeIdentity", FIELD_FLAG, AT(node_identity)},
};
static const struct record_type request_type = RECORD_TYPE(struct export_request, request_fields);

json_object *export_request_write(const struct export_request *request) {
    json_object *json = record_write(&request_type, request);
    autojson *bucket = record_write(&source_type, &request->bucket);
    json_object_object_foreach (bucket, name, value) {
        json_set_member(json, name, json_clone(value));
    }
    return json;
}

void export_request_clear(struct export_request *request) {
    record_clear(&source_type, &request->bucket);
    record_clear(&request_type, request);
}

static int open_lock(const char *path) {
    return path ? open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
}

static bool serve(const struct export_request *request, struct error *error) {
    if (request->version != EXPORT_VERSION)
        return error_set(error, "the job's helper is of version " FFDL_VERSION "; use that of the plugin");
    autoclose int lock = open_lock(request->lock_file);
    if (lock >= 0)
        flock(lock, LOCK_SH);
    int output = STDOUT_FILENO;
    struct export_sink sink = export_encoder(&output);
    bool puts = text_equal(request->task, EXPORT_PUT);
    if (puts && request->volume)
        return export_put(NULL, request, &sink, error);
    if (request->bucket.kind == SOURCE_UNSET)
        return export_folder(request, &sink, error);
    if (request->bucket.kind == SOURCE_CLAIM)
        return export_claim(request, &sink, error);
    struct source_access access = {request->ca_file, &(struct store_observer){.patience = PATIENCE},
                                   .node_identity = request->node_identity};
    autostore *store = source_open(&request->bucket, request->bucket.path, &access, error);
    return store && (puts ? export_put : export_bucket)(store, request, &sink, error);
}

static int read_results(const char *text) {
    autojson *json = json_parse_text(text);
    autorequest request = {0};
    record_read(&request_type, &request, json);
    record_read(&source_type, &request.bucket, json);
    text_replace(&request.bucket.secret_dir, request.secret_folder);
    struct error error;
    bool is_served = serve(&request, &error);
    return !export_encode_verdict(STDOUT_FILENO, is_served ? NULL : &error) || !is_served;
}

// A container's first process gets only the signals that it asks for.
static int wait_until_idle(const char *lock_file, int64_t seconds) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    autoclose int lock = open_lock(lock_file);
    if (lock < 0) {
        perror(lock_file);
        return 1;
    }
    for (int64_t idle = 0; idle < seconds && sigtimedwait(&stops, NULL, &(struct timespec){1, 0}) < 0;) {
        idle = flock(lock, LOCK_EX | LOCK_NB) == 0 ? idle + 1 : 0;
        flock(lock, LOCK_UN);
    }
    return 0;
}

int export_main(int count, char **arguments) {
    int64_t seconds;
    if (count == 2 && text_equal(arguments[0], "read"))
        return read_results(arguments[1]);
    if (count == 3 && text_equal(arguments[0], "wait") && text_to_integer(arguments[2], &seconds))
        return wait_until_idle(arguments[1], seconds);
    fputs("Reads a job's results for kubectl-ffdl.\n\n"
          "Usage:\n"
          "  ffdl-helper export read REQUEST\n"
          "  ffdl-helper export wait LOCK_FILE SECONDS\n",
          stderr);
    return 2;
}
