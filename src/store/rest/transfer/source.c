#include <ffdl/store/rest/transfer.h>

#include <string.h>

enum io_progress copy_source_advance(struct rest_head *source, struct transfer *file, bool needs_look,
                                     char **metadata, struct error *error) {
    struct rest_description *found = &source->found;
    if (needs_look || !file->source_etag) {
        enum io_progress progress =
            rest_head_advance(source, rest_bucket_of_file(file), text_or(file->source, ""), error);
        if (progress != IO_DONE)
            return progress;
        file->size = found->size;
        text_replace(&file->label, found->label);
        memcpy(file->checksum, found->checksum.etag, ETAG_SIZE);
    } else {
        *found = (struct rest_description){text_copy(file->source_etag),
                                           .checksum.form = etag_form_of(file->checksum, file->size)};
    }
    if (*file->checksum)
        *metadata = etag_metadata(file->checksum, file->size, found->checksum.form);
    return IO_DONE;
}
