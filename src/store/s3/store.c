// An object store beneath a prefix of a bucket.
#include "operations.h"

#include <ffdl/store/listing.h>
#include <ffdl/store/s3.h>

#include <stdlib.h>

static bool transfer(struct object_store *store, enum object_direction direction,
                     const struct object_batch *objects, struct error *error) {
    static const struct transfer_kind *const kinds[] = {[OBJECT_UPLOAD] = &s3_upload_kind,
                                                        [OBJECT_COPY] = &s3_copy_kind,
                                                        [OBJECT_DOWNLOAD] = &rest_download_kind};
    struct s3_run run = {{&rest_bucket_of(store)->pool, kinds[direction], POOL_CONNECTIONS}};
    return batch_transfer_objects(&run.batch, direction, objects, store->prefix, error);
}

static void close_store(struct object_store *store) {
    struct s3_bucket *bucket = bucket_of(store);
    multipart_abort_all(bucket);
    pool_close(&bucket->rest.pool);
    s3_credentials_close(&bucket->credentials);
    s3_address_free(&bucket->address);
    free(bucket->encryption);
    free(bucket->kms_key_id);
    if (bucket->own_server)
        bucket->own_server->close(bucket->own_server);
    free(bucket);
}

struct object_store *s3_store_open(const struct s3_options *options, const char *prefix,
                                   struct error *error) {
    static const struct object_store_operations operations = {
        object_store_list, rest_describe,     rest_get,     rest_put,
        rest_stream,       s3_delete_all,     transfer,     rest_observe,
        close_store,       multipart_abandon, s3_list_page, s3_delete_old_versions};
    struct s3_bucket *bucket = allocate(sizeof *bucket);
    *bucket = (struct s3_bucket){{{&operations, folder_prefix(prefix)},
                                  options->is_gcs ? &gcs_protocol : &s3_protocol,
                                  .refused_conditions = options->is_gcs ? CONDITIONS_ON_COMPLETION : 0,
                                  .keeps_versions = options->is_gcs},
                                 .lacks_part_copy = options->is_gcs};
    bucket->encryption = text_copy(text_or(options->encryption, NULL));
    bucket->kms_key_id = text_copy(text_or(options->kms_key_id, NULL));
    bucket->requester_pays = options->requester_pays;
    bucket->own_server = options->own_server;
    bucket->rest.store.guards_uploads = !options->is_gcs && !options->own_server; // whose copies cost little
    bucket->lacks_joint_deletion = options->own_server;
    if (pool_open(&bucket->rest.pool, text_or(options->ca_file, getenv("AWS_CA_BUNDLE")), options->observer,
                  error) &&
        s3_address_parse(&bucket->address, options, error) &&
        s3_credentials_open(&bucket->credentials, options, error)) {
        bucket->rest.store.url =
            text_format("%s://%s/", options->is_gcs ? "gs" : "s3", bucket->address.bucket);
        return &bucket->rest.store;
    }
    error_wrap(error, "cannot use the bucket %s", text_or(options->bucket, "\"\""));
    object_store_close(&(struct object_store *){&bucket->rest.store});
    return NULL;
}
