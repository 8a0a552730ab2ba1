#include "mirror.h"

#include <ffdl/export/result_list.h>
#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/output.h>

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WARNING_LIMIT 20

// A file of the working folder is one run, whether it comes from a pod or from <role>-<N>/workdir/.
static const char *local_path(const struct mirror_feed *feed, const char *path) {
    char **top = LIST_FIND(each, feed->tops, text_starts_with(path, *each) && path[strlen(*each)] == '/');
    path += top ? strlen(*top) + 1 : 0;
    const char *inner = strchrnul(path, '/');
    bool is_member =
        inner > path && strchr("0123456789", inner[-1]) && memchr(path, '-', (size_t)(inner - path));
    return is_member && text_starts_with(inner, "/" WORKDIR_FOLDER "/")
               ? inner + strlen("/" WORKDIR_FOLDER "/")
               : path;
}

void mirror_feed_close(struct mirror_feed *feed) {
    if (feed->is_open)
        close(feed->file);
    feed->is_open = false;
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    (void)error;
    struct mirror_feed *feed = context;
    struct texts *warnings = &feed->mirror->warnings;
    mirror_feed_close(feed);
    if (text_equal(cause, EXPORT_CHANGED) || warnings->count == WARNING_LIMIT ||
        texts_contain(warnings, path))
        return true;
    texts_append(warnings, path);
    notice("warning: cannot read %s: %s", path, cause);
    return true;
}

static bool on_begin(void *context, const struct export_file *file, struct error *error) {
    struct mirror_feed *feed = context;
    struct mirror *mirror = feed->mirror;
    const char *path = local_path(feed, file->path);
    mirror_feed_close(feed);
    if (file->link || !text_starts_with(basename(path), EVENT_FILE_PREFIX))
        return true;
    if (!path_is_clean(path))
        return on_skip(feed, file->path, "it is no path within a folder", error);
    struct stat status;
    bool is_new = !tree_stat(mirror->root, path, &status, error);
    if (is_new && ++mirror->files > MIRROR_FILE_LIMIT)
        return error_set(error, "it has over 10,000 event files");
    char name[NAME_MAX + 1];
    autoclose int folder = tree_open_parent(mirror->root, path, true, name, error);
    feed->file = folder < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (feed->file < 0)
        return folder >= 0 && error_from_errno(error, "cannot write %s", path);
    feed->is_open = mirror->has_any = true;
    feed->offset = file->offset;
    feed->held = is_new ? 0 : status.st_size;
    // A new stream begins each file anew.
    return feed->offset <= feed->held || error_set(error, "the local copy of %s has lost its end", path);
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    struct mirror_feed *feed = context;
    if (!feed->is_open)
        return true;
    size_t known = (size_t)LESSER(GREATER(feed->held - feed->offset, 0), (int64_t)length);
    if ((feed->mirror->bytes += (int64_t)(length - known)) > MIRROR_BYTE_LIMIT)
        return error_set(error, "its event files take over 16 GiB");
    if (!tree_write_at(feed->file, (const char *)data + known, length - known, feed->offset + (int64_t)known))
        return error_from_errno(error, "cannot write an event file");
    feed->offset += (int64_t)length;
    return check_not_interrupted(error);
}

static bool on_end(void *context, struct error *error) {
    (void)error;
    mirror_feed_close(context);
    return true;
}

struct export_sink mirror_sink(struct mirror_feed *feed) {
    return (struct export_sink){NULL, on_begin, on_data, on_end, on_skip, feed};
}
