// What every kind of object store shares.
#include <ffdl/store.h>

#include <fcntl.h>

void object_store_close(struct object_store **store) {
    if (*store)
        (*store)->operations->close(*store);
    *store = NULL;
}

bool store_check_label(const char *label, struct error *error) {
    size_t length = 0;
    while (label && label[length] >= ' ' && label[length] <= '~')
        length++;
    return !label || (!label[length] && length <= OBJECT_LABEL_LIMIT) ||
           store_fail(error, STORE_INVALID, "a label must be printable ASCII of at most %d bytes",
                      OBJECT_LABEL_LIMIT);
}

bool object_batch_end_item(const struct object_batch *batch, size_t tag, const struct object *object,
                           bool is_done, struct error *error) {
    if (is_done)
        return !batch->done || batch->done(batch->context, tag, object, error);
    return store_failure_is_local(error) && batch->failed &&
           batch->failed(batch->context, tag, object->key, error);
}

static bool next_once(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct object_item *only = context;
    *item = *only;
    item->descriptor = item->key ? fcntl(only->descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    only->key = NULL;
    return true;
}

bool object_store_upload_one(struct object_store *store, struct object_item item, struct error *error) {
    return STORE_CALL(store, upload, &(struct object_batch){next_once, .context = &item}, error);
}
