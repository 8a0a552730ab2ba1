// Has the store copy an object. A large one goes in the parts of its upload, and so gets the same ETag.
#include "multipart.h"

#include <stdlib.h>
#include <string.h>

struct copy {
    struct batch_file file;
    struct s3_head source;
    char *metadata;
    struct s3_write whole;
    struct multipart multipart;
};

static struct s3_call whole_call(const struct copy *copy) {
    const struct batch_file *file = &copy->file;
    if (file->size == 0)
        return (struct s3_call){file->run->bucket,
                                "copy to",
                                "PUT",
                                file->key,
                                .metadata = copy->metadata,
                                .label = file->label,
                                .accept = s3_accept_object};
    return (struct s3_call){file->run->bucket,
                            "copy to",
                            "PUT",
                            file->key,
                            .document = "ETag",
                            .source = file->source,
                            .source_etag = copy->source.found.etag};
}

static void plan(struct copy *copy) {
    struct batch_file *file = &copy->file;
    const struct s3_description *source = &copy->source.found;
    file->size = source->size;
    text_replace(&file->label, source->label);
    memcpy(file->checksum, source->checksum.etag, ETAG_SIZE);
    if (*file->checksum)
        copy->metadata = text_format("%s/%lld", file->checksum, (long long)source->checksum.part_size);
    int64_t part_size = etag_part_size(file->size);
    // MinIO heeds no condition on a copy of the whole, though it does on a PUT and on a multipart upload.
    // SeaweedFS misjudges the condition on a source that was made from parts.
    if (file->size == 0 || (part_size == 0 && !file->if_etag && etag_parts(source->etag) <= 0)) {
        copy->whole = (struct s3_write){whole_call(copy), file->if_etag, file->checksum, file->label};
        return;
    }
    part_size = part_size > 0 ? part_size : file->size;
    copy->multipart =
        (struct multipart){file, copy->metadata, .source_etag = source->etag, .source_size = source->size};
    for (int64_t left = file->size; left > 0; left -= part_size)
        multipart_add(&copy->multipart, LESSER(left, part_size), NULL);
}

static enum s3_progress advance(struct batch_file *file, struct error *error) {
    struct copy *copy = (struct copy *)file;
    if (!copy->source.found.etag) {
        enum s3_progress progress =
            s3_head_advance(&copy->source, file->run->bucket, text_or(file->source, ""), error);
        if (progress != S3_DONE)
            return progress;
        plan(copy);
    }
    if (copy->multipart.file)
        return multipart_advance(&copy->multipart, error);
    enum s3_progress progress = s3_write_advance(&copy->whole, error);
    if (progress == S3_DONE)
        text_replace(&file->etag, copy->whole.etag);
    return progress;
}

static void release(struct batch_file *file) {
    struct copy *copy = (struct copy *)file;
    s3_write_clear(&copy->whole);
    multipart_clear(&copy->multipart);
    s3_head_clear(&copy->source);
    free(copy->metadata);
}

const struct batch_direction batch_copy = {sizeof(struct copy), advance, release};
