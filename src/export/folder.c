// Exports from a volume. Training code wrote it, so no symlink is followed.
#include <ffdl/export.h>
#include <ffdl/export/result_list.h>

#include <json-c/json.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define CHUNK_SIZE (256 * KIB)
#define FOLLOW_INTERVAL 200 // milliseconds
#define WATCH_INTERVAL SECONDS(2)
#define WATCH_REST 20 // times as long as a look has taken, since the helper's CPU is for uploads

struct pass {
    const struct export_request *request;
    const struct export_sink *sink;
    int root;
    bool only_counts;
    int64_t files;
    int64_t bytes;
    json_object *sent; // if it watches: by path, how many bytes
};

static bool skip(const struct pass *pass, const char *path, struct error *error) {
    bool is_absent = error->code == STORE_NOT_FOUND;
    if (pass->only_counts || (is_absent && pass->request->name_prefix))
        return true;
    autofree char *cause = text_copy(is_absent ? EXPORT_ABSENT : error->message);
    return EXPORT_TELL(pass->sink, on_skip, path, cause, error);
}

static bool waits_for_more(int64_t time) {
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, (int)time) == 0;
}

static mode_t mode_of(const struct pass *pass, const char *path, const struct stat *status) {
    return (status->st_mode & S_IFMT) | own_mode(pass->root, path, status);
}

// A file that grows meanwhile, as a log does, is sent as far as it had been written.
static bool send_file(const struct pass *pass, const char *path, struct error *error) {
    struct stat status;
    autoclose int descriptor = tree_open_file(pass->root, path, &status, error);
    if (descriptor < 0)
        return skip(pass, path, error);
    struct export_file file = {path, status.st_size, tree_modified(&status), mode_of(pass, path, &status)};
    file.offset = json_integer_at(json_member(pass->sent, path), "");
    if (pass->sent && file.offset >= file.size)
        return true;
    if (pass->sent)
        json_set_member(pass->sent, path, json_integer(file.size));
    if (!EXPORT_TELL(pass->sink, on_begin, &file, error))
        return false;
    autofree char *chunk = reallocate(NULL, CHUNK_SIZE, 1);
    for (int64_t done = file.offset;;) {
        size_t length = LESSER(CHUNK_SIZE, (size_t)GREATER(status.st_size - done, 0));
        if (length == 0 &&
            !(pass->request->follows && waits_for_more(FOLLOW_INTERVAL) && fstat(descriptor, &status) == 0))
            return EXPORT_TELL(pass->sink, on_end, error);
        if (!tree_read_at(descriptor, chunk, length, done, error))
            return skip(pass, path, error);
        if (length > 0 && !EXPORT_TELL(pass->sink, on_data, chunk, length, error))
            return false;
        done += (int64_t)length;
    }
}

static bool send_link(const struct pass *pass, const char *path, const struct stat *status,
                      struct error *error) {
    char target[PATH_MAX];
    if (!tree_read_link(pass->root, path, target, sizeof target, error))
        return skip(pass, path, error);
    struct export_file file = {
        .path = path, .modified = tree_modified(status), .mode = status->st_mode, .link = target};
    return EXPORT_TELL(pass->sink, on_begin, &file, error) && EXPORT_TELL(pass->sink, on_end, error);
}

static bool send_folder(const struct pass *pass, const char *path, const struct stat *status,
                        struct error *error) {
    if (pass->only_counts || !pass->request->folders || !*path)
        return true;
    struct export_file file = {path, 0, tree_modified(status), mode_of(pass, path, status)};
    return EXPORT_TELL(pass->sink, on_begin, &file, error) && EXPORT_TELL(pass->sink, on_end, error);
}

static bool visit(struct pass *pass, const char *path, const struct stat *status, struct error *error) {
    bool is_file = S_ISREG(status->st_mode);
    if (!is_file && !S_ISLNK(status->st_mode))
        return true;
    pass->files++;
    pass->bytes += is_file ? status->st_size : 0;
    return pass->only_counts ||
           (is_file ? send_file(pass, path, error) : send_link(pass, path, status, error));
}

static bool is_wanted(const struct export_request *request, const struct tree_entry *entry) {
    if (request->recurses && S_ISDIR(entry->status.st_mode))
        return *entry->name != '.';
    if (request->name_prefix)
        return S_ISREG(entry->status.st_mode) && text_starts_with(entry->name, request->name_prefix);
    return !text_equal(entry->path, METADATA_FOLDER) && !text_starts_with(entry->name, TEMP_FILE_PREFIX);
}

static bool visit_path(struct pass *pass, const char *path, struct error *error) {
    struct stat status;
    if (!tree_stat(pass->root, path, &status, error))
        return skip(pass, path, error);
    if (!S_ISDIR(status.st_mode))
        return pass->request->name_prefix || visit(pass, path, &status, error);
    autowalk *walk = tree_walk_open(pass->root, path);
    if (!tree_walk_check(walk, error))
        return skip(pass, path, error);
    if (!send_folder(pass, path, &status, error))
        return false;
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        tree_walk_skip(walk); // each folder is opened by itself, so that an unreadable one ends nothing
        if (is_wanted(pass->request, entry) &&
            !(S_ISDIR(entry->status.st_mode) ? visit_path(pass, entry->path, error)
                                             : visit(pass, entry->path, &entry->status, error)))
            return false;
    }
    return tree_walk_check(walk, error) || skip(pass, path, error);
}

static bool visit_all(struct pass *pass, struct error *error) {
    FOR_EACH (path, pass->request->paths)
        if (!visit_path(pass, *path, error))
            return false;
    return pass->request->paths.count > 0 || visit_path(pass, "", error);
}

static bool watch(struct pass *pass, struct error *error) {
    autojson *sent = json_object_new_object();
    pass->sent = sent;
    for (;;) {
        int64_t start = time_monotonic();
        if (!visit_all(pass, error))
            return false;
        int64_t rest = LESSER(WATCH_REST * (time_monotonic() - start), SECONDS(60));
        if (!waits_for_more(GREATER(rest, WATCH_INTERVAL)))
            return true;
    }
}

bool export_folder(const struct export_request *request, const struct export_sink *sink,
                   struct error *error) {
    autoclose int volume = tree_open_root(text_or(request->volume, ""), false, error);
    autoclose int root =
        volume < 0 ? -1 : tree_open_folder(volume, text_or(request->folder, ""), false, error);
    if (root < 0)
        return volume >= 0 && error->code == STORE_NOT_FOUND && EXPORT_TELL(sink, on_total, 0, 0, error);
    if (request->watches)
        return watch(&(struct pass){request, sink, root}, error);
    struct pass pass = {request, sink, root, .only_counts = true};
    if (!visit_all(&pass, error) || !EXPORT_TELL(sink, on_total, pass.files, pass.bytes, error))
        return false;
    pass.only_counts = false;
    return visit_all(&pass, error);
}
