// Downloads a bucket straight into the folder.
#include "download.h"

#include <ffdl/plugin/cluster.h>

#include <stdlib.h>

struct batch {
    struct download *download;
    const struct export_sink *sink;
    LIST_OF(struct export_file) files; // with their own texts
    size_t next;
};

// A file can be rewritten with the same size and time, so the copy must also be younger than the object.
static bool is_present(const struct download *download, const struct export_file *file) {
    struct stat status;
    struct error ignored;
    return tree_stat(download->root, file->path, &status, &ignored) && S_ISREG(status.st_mode) &&
           status.st_size == file->size && tree_modified(&status) == file->modified &&
           (file->modified == file->stored ||
            SECONDS(status.st_ctim.tv_sec) + status.st_ctim.tv_nsec / 1000000 >= file->stored);
}

static bool collect(void *context, const struct export_file *file, struct error *error) {
    struct batch *batch = context;
    struct download *download = batch->download;
    if (!path_is_clean(file->path))
        return EXPORT_TELL(batch->sink, on_skip, file->path, "it is no path within a folder", error);
    if (file->key && is_present(download, file)) {
        download->files++;
        download->unchanged++;
        download->bytes += file->size;
        return true;
    }
    struct export_file *copy = LIST_APPEND(batch->files);
    *copy = *file;
    copy->path = text_copy(file->path);
    copy->link = text_copy(file->link);
    copy->key = text_copy(file->key);
    download->bar.total_bytes =
        LESSER(download->bar.total_bytes + LESSER(file->size, INT64_MAX / 4), INT64_MAX / 2);
    return true;
}

static bool next_object(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct batch *batch = context;
    for (; !item->key && batch->next < batch->files.count; batch->next++) {
        const struct export_file *file = &batch->files.items[batch->next];
        if (file->key)
            *item = (struct object_item){file->key, file->size, batch->next, .path = file->path};
    }
    return true;
}

static bool on_arrived(void *context, size_t tag, const struct object *object, struct error *error) {
    struct batch *batch = context;
    const struct export_file *file = &batch->files.items[tag];
    autoclose int descriptor = tree_open_file(batch->download->root, file->path, NULL, error);
    download_apply(descriptor, file->mode, object->size == file->size ? file->modified : 0);
    batch->download->files++;
    batch->download->bytes += object->size;
    return true;
}

static bool on_failed(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)object;
    struct batch *batch = context;
    return (error->code == STORE_CHANGED || error->code == STORE_NOT_FOUND) &&
           EXPORT_TELL(batch->sink, on_skip, batch->files.items[tag].path, EXPORT_CHANGED, error);
}

static bool on_progress(void *context, int64_t bytes) {
    struct download *download = context;
    progress_bar_set(&download->bar, GREATER(bytes, download->bar.done_bytes));
    return !interrupting_signal();
}

static bool fetch(struct object_store *store, struct batch *batch, struct error *error) {
    struct store_observer observer = {
        .progress = on_progress, .context = batch->download, .patience = SECONDS(60)};
    STORE_CALL(store, observe, &observer);
    struct object_batch objects = {next_object, on_arrived, on_failed, batch, batch->download->root};
    if (!STORE_CALL(store, transfer, OBJECT_DOWNLOAD, &objects, error))
        return false;
    FOR_EACH (file, batch->files)
        if (!file->key &&
            !(EXPORT_TELL(batch->sink, on_begin, file, error) && EXPORT_TELL(batch->sink, on_end, error)))
            return false;
    return true;
}

bool download_bucket(struct object_store *store, const struct export_request *request,
                     const struct export_sink *sink, struct error *error) {
    struct batch batch = {sink->context, sink};
    autoindex *index = export_index_open(store, request, error);
    bool is_done = index && download_open(batch.download, error) &&
                   export_index_visit(index, request, sink, collect, &batch, error) &&
                   fetch(store, &batch, error);
    FOR_EACH (file, batch.files) {
        free((char *)file->path);
        free((char *)file->link);
        free((char *)file->key);
    }
    free(batch.files.items);
    return is_done;
}
