// Exports from S3.
#include <ffdl/export.h>

#include <stdlib.h>
#include <string.h>

static const char *current_path(const struct export_listing *listing) {
    return listing->request->paths.count ? listing->request->paths.items[listing->paths_begun - 1] : "";
}

static bool begin_next_path(struct export_listing *listing) {
    const struct export_request *request = listing->request;
    if (listing->paths_begun == GREATER(request->paths.count, 1))
        return false;
    listing->paths_begun++;
    if (!listing->folder)
        listing->folder = s3_folder_prefix(request->prefix);
    autofree char *prefix = text_format("%s%s", listing->folder, current_path(listing));
    enum s3_list_mode mode = request->name_prefix   ? S3_LIST_CHILDREN
                             : request->paths.count ? S3_LIST_SOURCE
                                                    : S3_LIST_ALL;
    listing->listing = s3_listing_open(listing->bucket, prefix, mode);
    return true;
}

static bool is_wanted(const struct export_listing *listing, const struct s3_object *object) {
    const struct export_request *request = listing->request;
    if (object->is_folder || !text_starts_with(object->key, listing->folder))
        return false;
    if (request->name_prefix)
        return text_starts_with(object->path, request->name_prefix);
    return request->paths.count > 0 || !text_starts_with(object->path, ".ffdl/");
}

bool export_listing_next(struct export_listing *listing, struct s3_object *object, struct error *error) {
    *object = (struct s3_object){0};
    while (listing->listing || begin_next_path(listing)) {
        const struct s3_object *listed = NULL;
        if (!s3_listing_next(listing->listing, &listed, error) &&
            (error->code != STORE_NOT_FOUND ||
             !EXPORT_TELL(listing->sink, on_skip, current_path(listing), EXPORT_ABSENT, error)))
            return false;
        if (!listed) {
            s3_listing_close(&listing->listing);
        } else if (is_wanted(listing, listed)) {
            *object = *listed;
            object->path = object->key + strlen(listing->folder);
            break;
        }
    }
    return true;
}

void export_listing_close(struct export_listing *listing) {
    s3_listing_close(&listing->listing);
    free(STEAL(listing->folder));
}

bool export_bucket_total(struct s3_bucket *bucket, const struct export_request *request,
                         const struct export_sink *sink, struct error *error) {
    const struct export_sink silent = {0};
    CLEANUP(export_listing_close) struct export_listing listing = {bucket, request, &silent};
    int64_t files = 0, bytes = 0;
    for (struct s3_object object; export_listing_next(&listing, &object, error); files++) {
        if (!object.key)
            return EXPORT_TELL(sink, on_total, files, bytes, error);
        if (__builtin_add_overflow(bytes, object.size, &bytes))
            bytes = INT64_MAX;
    }
    return false;
}

static bool pass_on(void *context, const void *data, size_t length, struct error *error) {
    const struct export_sink *sink = context;
    return EXPORT_TELL(sink, on_data, data, length, error);
}

static bool send_object(struct s3_bucket *bucket, const struct s3_object *object,
                        const struct export_sink *sink, struct error *error) {
    if (!EXPORT_TELL(sink, on_begin, &(struct export_file){object->path, object->size, object->modified},
                     error))
        return false;
    if (s3_stream(bucket, object, pass_on, (void *)sink, error))
        return EXPORT_TELL(sink, on_end, error);
    return error->code == STORE_CHANGED &&
           EXPORT_TELL(sink, on_skip, object->path, "it changed while it was read", error);
}

bool export_bucket(struct s3_bucket *bucket, const struct export_request *request,
                   const struct export_sink *sink, struct error *error) {
    if (!request->name_prefix && !export_bucket_total(bucket, request, sink, error))
        return false;
    CLEANUP(export_listing_close) struct export_listing listing = {bucket, request, sink};
    for (struct s3_object object; export_listing_next(&listing, &object, error);) {
        if (!object.key)
            return true;
        if (!send_object(bucket, &object, sink, error))
            break;
    }
    return false;
}
