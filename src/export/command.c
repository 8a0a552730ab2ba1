// `ffdl-helper export`
#include <ffdl/export.h>
#include <ffdl/store/s3.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define PATIENCE SECONDS(20)
#define AT(member) offsetof(struct export_request, member)

static const struct field request_fields[] = {
    {"version", FIELD_INTEGER, AT(version)}, {"volume", FIELD_TEXT, AT(volume)},
    {"folder", FIELD_TEXT, AT(folder)},      {"bucket", FIELD_TEXT, AT(bucket)},
    {"prefix", FIELD_TEXT, AT(prefix)},      {"endpoint", FIELD_TEXT, AT(endpoint)},
    {"region", FIELD_TEXT, AT(region)},      {"secretFolder", FIELD_TEXT, AT(secret_folder)},
    {"caFile", FIELD_TEXT, AT(ca_file)},     {"anonymous", FIELD_FLAG, AT(anonymous)},
    {"paths", FIELD_TEXTS, AT(paths)},       {"namePrefix", FIELD_TEXT, AT(name_prefix)},
    {"follows", FIELD_FLAG, AT(follows)},    {"lockFile", FIELD_TEXT, AT(lock_file)},
    {"folders", FIELD_FLAG, AT(folders)},
};
const struct record_type export_request_type = RECORD_TYPE(struct export_request, request_fields);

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
    if (!request->bucket)
        return export_folder(request, &sink, error);
    struct s3_options options = {.bucket = request->bucket,
                                 .endpoint = request->endpoint,
                                 .region = request->region,
                                 .ca_file = request->ca_file,
                                 .anonymous = request->anonymous,
                                 .secret_folder = request->secret_folder,
                                 .observer = &(struct store_observer){.patience = PATIENCE}};
    autostore *store = s3_store_open(&options, request->prefix, error);
    return store && export_bucket(store, request, &sink, error);
}

static int read_results(const char *text) {
    autojson *json = json_parse_text(text);
    struct export_request request = {0};
    record_read(&export_request_type, &request, json);
    struct error error;
    bool is_served = serve(&request, &error);
    record_clear(&export_request_type, &request);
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
