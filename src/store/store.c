// What every kind of object store shares.
#include <ffdl/store.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

void object_store_close(struct object_store **store) {
    if (!*store)
        return;
    struct object_store names = **store; // which closing may still use
    names.operations->close(STEAL(*store));
    free(names.prefix);
    free(names.url);
}

bool object_write_to_buffer(void *buffer, const void *data, size_t length, struct error *error) {
    (void)error;
    buffer_append(buffer, data, length);
    return true;
}

char *folder_prefix(const char *prefix) {
    prefix = text_or(prefix, "");
    autofree char *bare = path_trim_slashes(text_copy(prefix + strspn(prefix, "/")));
    return text_format("%s%s", bare, *bare ? "/" : "");
}

bool store_check_label(const char *label, struct error *error) {
    size_t length = 0;
    while (label && label[length] >= ' ' && label[length] <= '~')
        length++;
    return !label || (!label[length] && length <= OBJECT_LABEL_LIMIT) ||
           store_fail(error, STORE_INVALID, "a label must be printable ASCII of at most %d bytes",
                      OBJECT_LABEL_LIMIT);
}

// Whether the failure is of one object or file, and says nothing of the next.
bool store_failure_is_local(const struct error *error) {
    return store_failure_passes(error) || error->code == STORE_INVALID || error->code == STORE_NOT_FOUND ||
           error->code == STORE_WRONG_CHECKSUM || error->code == STORE_FILE_ERROR ||
           error->code == STORE_CONDITION_FAILED;
}

bool object_batch_end_item(const struct object_batch *batch, size_t tag, const struct object *object,
                           bool is_done, struct error *error) {
    if (is_done)
        return !batch->done || batch->done(batch->context, tag, object, error);
    return store_failure_is_local(error) && batch->failed &&
           batch->failed(batch->context, tag, object, error);
}

struct single {
    enum object_direction direction;
    struct object_item item;
    object_visit *visit;
    void *context;
};

static bool next_once(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct single *single = context;
    *item = single->item;
    if (STEAL(single->item.key) && single->direction == OBJECT_UPLOAD)
        item->descriptor = fcntl(item->descriptor, F_DUPFD_CLOEXEC, 0);
    return true;
}

static bool visit_once(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)tag;
    const struct single *single = context;
    return !single->visit || single->visit(single->context, object, error);
}

bool object_store_transfer_one(struct object_store *store, enum object_direction direction,
                               struct object_item item, object_visit *visit, void *context,
                               struct error *error) {
    struct single single = {direction, item, visit, context};
    return STORE_CALL(store, transfer, direction,
                      &(struct object_batch){next_once, visit_once, NULL, &single}, error);
}

// It reads first, since GCS and R2 take one write a second to a key.
bool object_store_elect(struct object_store *store, const char *key, const char *name, bool *is_chosen,
                        struct error *error) {
    autobuffer chosen = {0};
    if (STORE_CALL(store, get, key, &chosen, KIB, error)) {
        *is_chosen = text_equal(chosen.data, name);
        return true;
    }
    *is_chosen =
        error->code == STORE_NOT_FOUND && STORE_CALL(store, put, key, name, strlen(name), IF_ABSENT, error);
    return *is_chosen || error->code == STORE_CONDITION_FAILED;
}
