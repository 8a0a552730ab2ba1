#include "download.h"

#include "cluster.h"
#include "output.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>

bool path_stays_beneath(const char *path) {
    autofree char *enclosed = text_format("/%s/", path);
    return !strstr(enclosed, "//") && !strstr(enclosed, "/../") && !strstr(enclosed, "/./");
}

static bool fail_tar(struct download *download, struct error *error) {
    error_set(error, "cannot write the tar stream: %s",
              text_or(archive_error_string(download->tar), "unknown"));
    error->code = archive_errno(download->tar);
    return false;
}

static bool open_target(struct download *download, struct error *error) {
    if (download->tar_descriptor < 0)
        return download->root >= 0 || (download->root = tree_open_root(download->name, true, error)) >= 0;
    if (download->tar)
        return true;
    download->tar = archive_write_new();
    archive_write_set_format_pax_restricted(download->tar);
    archive_write_set_bytes_per_block(download->tar, 64 * KIB);
    archive_write_set_bytes_in_last_block(download->tar, 512);
    return archive_write_open_fd(download->tar, download->tar_descriptor) == ARCHIVE_OK ||
           fail_tar(download, error);
}

static bool on_total(void *context, int64_t files, int64_t bytes, struct error *error) {
    (void)files, (void)error;
    struct download *download = context;
    download->bar.total_bytes = download->bar.done_bytes + LESSER(bytes, INT64_MAX / 2);
    progress_bar_set(&download->bar, download->bar.done_bytes);
    return true;
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    struct download *download = context;
    if (download->tar && download->awaited > 0)
        return error_set(error, "cannot read all of %s: %s", path, cause);
    tree_draft_discard(&download->draft);
    if (text_equal(cause, EXPORT_ABSENT)) {
        texts_append(&download->absent, path);
        return true;
    }
    progress_bar_erase(&download->bar);
    notice("warning: left out %s: %s", path, cause);
    download->skipped++;
    return true;
}

static bool is_superseded(struct download *download, const struct export_file *file) {
    json_object *earlier = json_member(download->seen, file->path);
    if (earlier && json_integer_at(earlier, "") >= file->modified)
        return true;
    if (download->seen)
        json_set_member(download->seen, file->path, json_integer(file->modified));
    return false;
}

static bool begin_member(struct download *download, const struct export_file *file, struct error *error) {
    autofree char *path = text_format("%s/%s", download->name, file->path);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_filetype(entry, file->link ? AE_IFLNK : AE_IFREG);
    archive_entry_set_symlink(entry, file->link);
    archive_entry_set_perm(entry, file->is_executable || file->link ? 0755 : 0644);
    archive_entry_set_size(entry, download->size);
    archive_entry_set_mtime(entry, file->modified / 1000, 0);
    int outcome = archive_write_header(download->tar, entry);
    archive_entry_free(entry);
    return outcome >= ARCHIVE_WARN || fail_tar(download, error); // it warns of names that are not UTF-8
}

static bool on_begin(void *context, const struct export_file *file, struct error *error) {
    struct download *download = context;
    download->is_dropped = true;
    if (!path_stays_beneath(file->path))
        return on_skip(download, file->path, "it is no path within a folder", error);
    if (file->link && !link_stays_inside(file->path, file->link)) {
        progress_bar_erase(&download->bar);
        notice("Left out %s, a symlink to %s, outside the results.", file->path, file->link);
        return true;
    }
    if (is_superseded(download, file))
        return true;
    download->is_dropped = false;
    download->modified = file->modified;
    download->size = download->awaited = file->link ? 0 : file->size;
    if (!open_target(download, error))
        return false;
    if (download->tar)
        return begin_member(download, file, error);
    if (file->link)
        return tree_link(download->root, file->path, file->link, error);
    return tree_draft_open(&download->draft, download->root, file->path, file->is_executable ? 0777 : 0666,
                           error);
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    struct download *download = context;
    progress_bar_set(&download->bar, download->bar.done_bytes + (int64_t)length);
    if (download->is_dropped)
        return true;
    if ((int64_t)length > download->awaited)
        return error_set(error, "a file is longer than was announced");
    download->awaited -= (int64_t)length;
    if (download->tar)
        return archive_write_data(download->tar, data, length) == (ssize_t)length ||
               fail_tar(download, error);
    return file_write_all(download->draft.descriptor, data, length) ||
           error_from_errno(error, "cannot write %s/%s", download->name, download->draft.path);
}

static bool on_end(void *context, struct error *error) {
    struct download *download = context;
    if (download->is_dropped)
        return true;
    if (download->awaited > 0)
        return error_set(error, "a file is shorter than was announced");
    download->files++;
    download->bytes += download->size;
    return !download->draft.path || tree_draft_commit(&download->draft, download->modified, error);
}

struct export_sink download_sink(struct download *download) {
    return (struct export_sink){on_total, on_begin, on_data, on_end, on_skip, download};
}

// ---- A bucket, straight into the folder

struct batch {
    struct download *download;
    struct export_listing listing;
};

static bool is_present(const struct download *download, const struct s3_object *object) {
    struct stat status;
    struct error ignored;
    return tree_stat(download->root, object->path, &status, &ignored) && S_ISREG(status.st_mode) &&
           status.st_size == object->size && status.st_mtim.tv_sec == object->modified / 1000 &&
           status.st_mtim.tv_nsec / 1000000 == object->modified % 1000;
}

static bool on_arrived(void *context, const struct s3_object *object, struct error *error) {
    (void)error;
    struct download *download = ((struct batch *)context)->download;
    download->files++;
    download->bytes += object->size;
    return true;
}

static bool next_object(void *context, struct s3_object *object, struct error *error) {
    struct batch *batch = context;
    struct download *download = batch->download;
    while (export_listing_next(&batch->listing, object, error)) {
        if (!object->key)
            return true;
        if (!path_stays_beneath(object->path)) {
            on_skip(download, object->path, "it is no path within a folder", error);
        } else if (is_present(download, object)) {
            on_arrived(batch, object, error);
            download->unchanged++;
        } else {
            return true;
        }
        download->bar.total_bytes -= object->size;
    }
    return false;
}

static bool on_changed(void *context, const struct s3_object *object, struct error *error) {
    return on_skip(((struct batch *)context)->download, object->path, "it changed while it was read", error);
}

static bool on_progress(void *context, int64_t bytes) {
    struct download *download = context;
    progress_bar_set(&download->bar, GREATER(bytes, download->bar.done_bytes));
    return !interrupting_signal();
}

bool download_bucket(struct s3_bucket *bucket, const struct export_request *request,
                     const struct export_sink *sink, struct error *error) {
    struct download *download = sink->context;
    if (!export_bucket_total(bucket, request, sink, error) || !open_target(download, error))
        return false;
    s3_observe(bucket, &(struct store_observer){
                           .progress = on_progress, .context = download, .patience = SECONDS(60)});
    struct batch batch = {download, {bucket, request, sink}};
    bool is_done = s3_download(
        bucket, &(struct s3_batch){download->root, next_object, on_arrived, on_changed, &batch}, error);
    export_listing_close(&batch.listing);
    return is_done;
}

bool download_finish(struct download *download, struct error *error) {
    return !download->tar || archive_write_close(download->tar) == ARCHIVE_OK || fail_tar(download, error);
}

void download_clear(struct download *download) {
    progress_bar_erase(&download->bar);
    tree_draft_discard(&download->draft);
    close_descriptor(&download->root);
    if (download->tar) {
        archive_write_fail(download->tar); // a stream that was cut must not look whole
        archive_write_free(download->tar);
    }
    texts_free(&download->absent);
    json_release(&download->seen);
}
