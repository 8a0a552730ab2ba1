// Only an object's last part may be under 5 MiB. So the store joins 5 MiB of padding and the base, then that
// and the tail, and copies all but the padding to the key. Only the padding outlasts the upload.
#include "padded.h"

#include <stdlib.h>
#include <string.h>

#define PADDING_SIZE S3_SMALLEST_PART
#define FILES_IN_A_BATCH 64 // each has the store write over 10 MiB
#define VERSIONS_LIMIT 8

// A file that has doubled costs at most twice its tail as it is.
bool padded_is_worthwhile(const struct transfer *file, int64_t base_size) {
    return file->scratch && !s3_bucket_of(file)->refuses_padding && !s3_bucket_of(file)->lacks_part_copy &&
           base_size >= OBJECT_LEAST_EXTENDED && file->size < 2 * base_size;
}

static void go_to(struct padded *padded, unsigned stage) {
    multipart_clear(&padded->multipart);
    rest_write_clear(&padded->write);
    free(STEAL(padded->step.etag));
    free(STEAL(padded->zeros));
    struct s3_run *run = (struct s3_run *)padded->file->batch;
    if (run->padder == padded && stage != PADDED_SENDING_PADDING)
        run->padder = NULL;
    padded->stage = stage;
}

// Each stage's function gives IO_DONE once it has chosen the next stage.

// One file at a time sees to the padding. It is sent once sending files again has cost as much.
static enum io_progress find_padding(struct padded *padded, struct error *error) {
    struct s3_run *run = (struct s3_run *)padded->file->batch;
    if (run->padder && run->padder != padded)
        return IO_WAITING;
    run->padder = padded;
    if (run->padding == PADDING_UNKNOWN) {
        enum io_progress progress = rest_head_advance(&padded->write.head, rest_bucket_of_file(padded->file),
                                                      padded->padding_key, error);
        if (progress == IO_WAITING || (progress == IO_FAILED && error->code == STORE_OUTAGE))
            return progress;
        run->padding = padded->write.head.found.size == PADDING_SIZE ? PADDING_PRESENT : PADDING_ABSENT;
    }
    if (run->padding == PADDING_PRESENT) {
        go_to(padded, ++run->padded_files <= FILES_IN_A_BATCH ? PADDED_JOINING : PADDED_OVER);
    } else {
        s3_bucket_of(padded->file)->resent_bytes += padded->base->size;
        go_to(padded,
              s3_bucket_of(padded->file)->resent_bytes > PADDING_SIZE ? PADDED_SENDING_PADDING : PADDED_OVER);
    }
    return IO_DONE;
}

static enum io_progress send_padding(struct padded *padded, struct error *error) {
    struct s3_run *run = (struct s3_run *)padded->file->batch;
    if (!padded->zeros) {
        padded->zeros = allocate(PADDING_SIZE);
        etag_md5(padded->zeros_md5, padded->zeros, PADDING_SIZE);
        padded->write.call = (struct rest_call){rest_bucket_of_file(padded->file),
                                                "upload",
                                                "PUT",
                                                padded->padding_key,
                                                .data = padded->zeros,
                                                .length = PADDING_SIZE,
                                                .digest.md5 = padded->zeros_md5,
                                                .accept = s3_protocol.accept_upload};
        s3_bucket_of(padded->file)->resent_bytes = 0;
    }
    enum io_progress progress = rest_write_advance(&padded->write, error);
    if (progress == IO_DONE) {
        run->padding = PADDING_PRESENT;
        go_to(padded, PADDED_FINDING_PADDING);
    }
    return progress;
}

static void plan_padded_copy(struct padded *padded, char *source, const char *source_etag,
                             int64_t source_size) {
    const struct transfer *file = padded->file;
    padded->step =
        (struct transfer){file->batch, padded->key, .source = source, .descriptor = file->descriptor};
    padded->multipart =
        (struct multipart){&padded->step, NULL, padded->file_status, source_etag, source_size};
}

static enum io_progress make_padded_copy(struct padded *padded, unsigned next_stage, struct error *error) {
    enum io_progress progress = multipart_advance(&padded->multipart, error);
    if (progress != IO_DONE)
        return progress;
    text_replace(&padded->padded_etag, padded->step.etag);
    go_to(padded, next_stage);
    return IO_DONE;
}

static enum io_progress join(struct padded *padded, struct error *error) {
    if (!padded->multipart.file) {
        plan_padded_copy(padded, padded->file->source, padded->base->etag, padded->base->size);
        multipart_add(&padded->multipart, PADDING_SIZE, NULL)->source = padded->padding_key;
        multipart_add(&padded->multipart, padded->base->size, NULL)->offset = 0;
    }
    return make_padded_copy(padded, PADDED_APPENDING, error);
}

static enum io_progress append(struct padded *padded, struct error *error) {
    int64_t start = padded->base->size;
    if (!padded->multipart.file) {
        plan_padded_copy(padded, padded->key, padded->padded_etag, PADDING_SIZE + start);
        multipart_add(&padded->multipart, PADDING_SIZE + start, NULL);
        multipart_add(&padded->multipart, padded->file->size - start, padded->tail_md5)->offset = start;
    }
    return make_padded_copy(padded, PADDED_CUTTING, error);
}

static enum io_progress cut(struct padded *padded, struct error *error) {
    const struct transfer *file = padded->file;
    if (!padded->multipart.file) {
        padded->step = (struct transfer){file->batch, file->key, .if_etag = file->if_etag,
                                         .label = file->label, .source = padded->key};
        memcpy(padded->step.checksum, file->checksum, ETAG_SIZE);
        padded->multipart = (struct multipart){&padded->step, padded->metadata, NULL, padded->padded_etag,
                                               PADDING_SIZE + file->size};
        multipart_add(&padded->multipart, file->size, NULL)->offset = PADDING_SIZE;
    }
    enum io_progress progress = multipart_advance(&padded->multipart, error);
    if (progress == IO_DONE)
        go_to(padded, PADDED_CHECKING);
    return progress;
}

// No MD5 vouches for a copied part, and a store that ignores the range would leave the padding in.
static enum io_progress check(struct padded *padded, struct error *error) {
    const struct transfer *file = padded->file;
    enum io_progress progress =
        rest_head_advance(&padded->write.head, rest_bucket_of_file(file), file->key, error);
    if (progress != IO_DONE)
        return progress;
    if (padded->write.head.found.size != file->size) {
        (void)store_fail(error, STORE_INVALID, "the store does not copy ranges");
        return IO_FAILED;
    }
    padded->etag = STEAL(padded->write.head.found.etag);
    go_to(padded, PADDED_FINDING_LEFTOVER);
    return IO_DONE;
}

// A step that failed may have left one too.
static enum io_progress find_leftover(struct padded *padded, struct error *error) {
    struct rest_head *head = &padded->write.head;
    enum io_progress progress =
        rest_head_advance(head, rest_bucket_of_file(padded->file), padded->key, error);
    if (progress == IO_WAITING || (progress == IO_FAILED && error->code == STORE_OUTAGE))
        return progress;
    const char *version = exchange_header(&head->call.exchange, "x-amz-version-id");
    free(padded->version_query);
    padded->version_query = URL_QUERY({"versionId", text_or(version, NULL)});
    go_to(padded,
          progress == IO_DONE && padded->deletions++ < VERSIONS_LIMIT ? PADDED_DELETING : PADDED_OVER);
    return IO_DONE;
}

// Version by version, or a bucket that keeps those would gain 10 MiB each time.
static enum io_progress delete_leftover(struct padded *padded, struct error *error) {
    struct rest_call *call = &padded->write.call;
    if (!call->bucket)
        *call = (struct rest_call){rest_bucket_of_file(padded->file), "delete", "DELETE", padded->key,
                                   .query = padded->version_query};
    enum io_progress progress = rest_call_advance(call, error);
    if (progress == IO_WAITING || (progress == IO_FAILED && error->code == STORE_OUTAGE))
        return progress;
    bucket_of(call->bucket)->refuses_padding |= progress == IO_FAILED && error->code != STORE_NOT_FOUND;
    go_to(padded, progress == IO_DONE && padded->version_query ? PADDED_FINDING_LEFTOVER : PADDED_OVER);
    return IO_DONE;
}

enum io_progress padded_advance(struct padded *padded, struct error *error) {
    static enum io_progress (*const stages[])(struct padded *, struct error *) = {
        [PADDED_FINDING_PADDING] = find_padding,
        [PADDED_SENDING_PADDING] = send_padding,
        [PADDED_JOINING] = join,
        [PADDED_APPENDING] = append,
        [PADDED_CUTTING] = cut,
        [PADDED_CHECKING] = check,
        [PADDED_FINDING_LEFTOVER] = find_leftover,
        [PADDED_DELETING] = delete_leftover,
    };
    struct transfer *file = padded->file;
    if (!padded->key) {
        char digest[SHA256_HEX_SIZE];
        sha256_hex(digest, file->key, strlen(file->key));
        padded->key = text_format("%spadded-%.32s", file->scratch, digest);
        padded->padding_key = text_format("%spadding", file->scratch);
    }
    while (padded->stage != PADDED_OVER) {
        enum io_progress progress = stages[padded->stage](padded, error);
        if (progress == IO_WAITING ||
            (progress == IO_FAILED && (error->code == STORE_OUTAGE || error->code == STORE_CANCELLED)))
            return progress;
        // If the fault is not this way's own, sending the whole file meets it too.
        if (progress == IO_FAILED) {
            s3_bucket_of(file)->refuses_padding |= error->code == STORE_INVALID;
            go_to(padded, PADDED_FINDING_LEFTOVER);
        }
    }
    text_replace(&file->etag, text_or(padded->etag, ""));
    return IO_DONE;
}

void padded_clear(struct padded *padded) {
    if (!padded->file)
        return;
    go_to(padded, PADDED_OVER);
    free(padded->version_query);
    free(padded->padding_key);
    free(padded->key);
    free(padded->padded_etag);
    free(padded->etag);
    *padded = (struct padded){0};
}
