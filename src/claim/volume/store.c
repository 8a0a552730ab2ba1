// Reads a job's objects straight from the volume, as a pod that the plugin starts does.
#include "private.h"

#include <ffdl/protocol/grant.h>
#include <ffdl/store/checksum.h>
#include <ffdl/store/listing.h>

#include <fcntl.h>
#include <stdlib.h>

#define STEP ((int64_t)MIB)

struct volume_store {
    struct object_store store;
    int volume;
};

static int volume_of(const struct object_store *store) {
    return ((const struct volume_store *)store)->volume;
}

static bool open_object(struct volume_object *object, const struct object_store *store, const char *key,
                        struct error *error) {
    autofree char *whole = text_format("%s%s", store->prefix, key);
    return volume_object_open(object, volume_of(store), whole, error) ||
           error_wrap(error, "cannot read %s%.400s", store->url, whole);
}

static struct etag_claim claim_of(const struct volume_object *object) {
    return etag_claim_of_ours(object->checksum, object->etag, NULL, object->size);
}

static bool describe(struct object_store *store, const char *key, object_visit *visit, void *context,
                     struct error *error) {
    autoobject found;
    if (!open_object(&found, store, key, error))
        return false;
    struct etag_claim claim = claim_of(&found);
    return visit(context,
                 &(struct object){key, found.size, found.modified, found.etag, text_or(claim.etag, NULL),
                                  text_or(found.label, NULL)},
                 error);
}

static bool pass_on(const struct volume_object *object, const char *key, object_writer *write, void *context,
                    struct error *error) {
    struct etag_claim claim = claim_of(object);
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, -1, object->size, claim.form);
    autofree char *chunk = reallocate(NULL, (size_t)LESSER(STEP, object->size + 1), 1);
    for (int64_t done = 0; done < object->size; done += STEP) {
        size_t length = (size_t)LESSER(STEP, object->size - done);
        if (!tree_read_at(object->descriptor, chunk, length, done, error) ||
            !write(context, chunk, length, error))
            return false;
        for (size_t summed = 0; summed < length;)
            summed += etag_sum_add(&sum, chunk + summed, length - summed);
    }
    if (object->size == 0 || claim.strength == CLAIM_NONE)
        return true;
    char found[ETAG_SIZE];
    etag_sum_text(&sum, found);
    return text_equal(found, claim.etag) ||
           store_fail(error, STORE_WRONG_CHECKSUM, "%.400s is damaged: its checksum is %s, not %s", key,
                      found, claim.etag);
}

static bool get(struct object_store *store, const char *key, struct buffer *content, size_t limit,
                struct error *error) {
    autoobject object;
    buffer_append(content, "", 0);
    return open_object(&object, store, key, error) &&
           ((size_t)object.size <= limit ||
            store_fail(error, STORE_INVALID, "%.400s is over the limit of %zu bytes", key, limit)) &&
           pass_on(&object, key, object_write_to_buffer, content, error);
}

static bool stream(struct object_store *store, const char *key, int64_t size, object_writer *write,
                   void *context, struct error *error) {
    autoobject object;
    return open_object(&object, store, key, error) &&
           (object.size == size || store_fail(error, STORE_CHANGED, "%.400s was replaced", key)) &&
           pass_on(&object, key, write, context, error);
}

static bool list_page(struct object_store *store, const char *prefix, bool versions,
                      const struct object_page *before, struct object_page *page, struct error *error) {
    (void)versions;
    return volume_list(volume_of(store), prefix, before->next_token, page, error);
}

static void close_store(struct object_store *store) {
    close_descriptor(&((struct volume_store *)store)->volume);
    free(store);
}

struct object_store *volume_store_open(int volume, const char *job) {
    static const struct object_store_operations operations = {
        object_store_list, describe, get, .stream = stream, .close = close_store, .list_page = list_page};
    struct volume_store *opened = allocate(sizeof *opened);
    *opened =
        (struct volume_store){{&operations, folder_prefix(job), text_copy("pvc://" RESULTS_CLAIM_NAME "/")},
                              fcntl(volume, F_DUPFD_CLOEXEC, 0)};
    return &opened->store;
}
