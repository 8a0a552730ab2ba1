// Makes an object in one step: of a request's body, or of another object.
#include "private.h"

#include <ffdl/store/checksum.h>

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define STEP ((int64_t)(128 * KIB))

// The kernel shares the blocks where the file system can. Gives how much is done.
static int64_t copy_in_kernel(int file, int64_t offset, const struct volume_body *body) {
    off_t from = offset, to = offset, end = offset + body->length;
    while (to < end &&
           copy_file_range(body->source->descriptor, &from, file, &to, (size_t)(end - to), 0) > 0) {
    }
    return to - offset;
}

bool write_body(int file, int64_t offset, const struct volume_body *body, struct error *error) {
    if (body->source && file < 0)
        return true;
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, -1, body->length, 0);
    autofree char *chunk = reallocate(NULL, (size_t)LESSER(STEP, body->length + 1), 1);
    for (int64_t done = body->source ? copy_in_kernel(file, offset, body) : 0; done < body->length;
         done += STEP) {
        size_t length = (size_t)LESSER(STEP, body->length - done);
        if (body->source && !tree_read_at(body->source->descriptor, chunk, length, offset + done, error))
            return false;
        if (!body->source && !body->read(body->context, chunk, length))
            return store_fail(error, STORE_UNAVAILABLE, "the request ended early");
        if (file >= 0 && !tree_write_at(file, chunk, length, offset + done))
            return store_fail_errno(error, "cannot write it");
        etag_sum_add(&sum, chunk, length);
    }
    if (body->source)
        return true;
    if (body->length == 0)
        etag_sum_add(&sum, "", 0);
    char found[ETAG_SIZE];
    etag_sum_text(&sum, found);
    return text_equal(found, body->md5) ||
           store_fail(error, STORE_WRONG_CHECKSUM, "what arrived has the MD5 %s, not %s", found, body->md5);
}

static void close_draft(struct draft *draft) {
    close_descriptor(&draft->descriptor); // first, or NFS would keep the file under another name
    unlinkat(draft->folder, draft->name, 0);
    close_descriptor(&draft->folder);
}

static bool fill_draft(struct draft *draft, const struct volume_body *body, struct error *error) {
    if (draft->folder >= 0)
        draft->descriptor = openat(draft->folder, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (draft->descriptor < 0)
        return store_fail_errno(error, "cannot write it");
    return write_body(draft->descriptor, 0, body, error) && draft_seal(draft, error);
}

bool volume_put(int volume, struct volume_write *write, const struct volume_body *body, struct error *error) {
    char name[RANDOM_NAME_SIZE];
    choose_random_name(name);
    CLEANUP(close_draft)
    struct draft draft = {open_own_folder(volume, write->key, UPLOADS_FOLDER, true), name, -1};
    return fill_draft(&draft, body, error) && draft_commit(&draft, volume, write, error);
}

// No file is written once it has a name, so two names can share one. If the source has been replaced since it
// was opened, the commit sees that.
static bool link_source(struct draft *draft, int volume, const struct volume_object *source) {
    autolock *names = lock_job(draft->source);
    autolocation location = {-1};
    struct error ignored;
    if (location_find(&location, volume, draft->source, &ignored) &&
        linkat(location.folder, location.name, draft->folder, draft->name, 0) == 0)
        draft->descriptor = fcntl(source->descriptor, F_DUPFD_CLOEXEC, 0);
    return draft->descriptor >= 0;
}

bool volume_copy(int volume, struct volume_write *write, const char *source_key, const char *source_etag,
                 struct error *error) {
    autoobject source;
    if (!volume_object_open(&source, volume, source_key, error))
        return false;
    char name[RANDOM_NAME_SIZE];
    choose_random_name(name);
    CLEANUP(close_draft)
    struct draft draft = {open_own_folder(volume, write->key, UPLOADS_FOLDER, true), name, -1, source_key,
                          source.etag};
    if (source_etag && !text_equal(source_etag, source.etag))
        return store_fail(error, STORE_CONDITION_FAILED, "its source was replaced");
    struct volume_write copy = {write->key, write->if_etag, source.checksum, source.label};
    bool is_copied = ((draft.folder >= 0 && link_source(&draft, volume, &source)) ||
                      fill_draft(&draft, &(struct volume_body){source.size, .source = &source}, error)) &&
                     draft_commit(&draft, volume, &copy, error);
    memcpy(write->etag, copy.etag, sizeof copy.etag);
    return is_copied;
}
