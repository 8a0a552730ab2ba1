// Finds out whether a store checks a body's CRC32C. One that does not know the header may ignore it, or even
// repeat it, so only the refusal of a wrong one counts. That is sent as a part, which makes no object.
#include "multipart.h"

#define WORTH_A_TRIAL ((int64_t)(64 * MIB)) // whose MD5 takes about as long as the three requests

static bool refuses_wrong_crc(const struct transfer *file, struct error *error) {
    struct s3_bucket *bucket = s3_bucket_of(file);
    autocall creation = {
        &bucket->rest,         "upload", "POST", file->key, .query = "uploads=", .document = "UploadId",
        .announces_crcs = true};
    if (!rest_call_finish(&creation, error))
        return false;
    autofree char *id = xml_find(&creation.exchange.reply, "UploadId");
    struct multipart_upload *upload = allocate(sizeof *upload);
    *upload = (struct multipart_upload){text_copy(file->key), .id_query = URL_QUERY({"uploadId", id})};
    autofree char *query = text_format("partNumber=1&%s", upload->id_query);
    autocall part = {&bucket->rest,
                     "upload",
                     "PUT",
                     file->key,
                     .query = query,
                     .data = "?",
                     .length = 1,
                     .digest.crcs = &(struct crcs){.crc32c = 1},
                     .checksum_failures = CHECKSUM_TRIES};
    bool is_refused = !rest_call_finish(&part, error) && error->code == STORE_WRONG_CHECKSUM;
    multipart_abort(bucket, upload);
    return is_refused;
}

// Without TLS, the signed MD5 is what keeps others from changing a body; a CRC would not.
bool store_checks_crcs(const struct transfer *file) {
    struct s3_bucket *bucket = s3_bucket_of(file);
    if (bucket->crcs != CRCS_UNTRIED || (bucket->bytes_before_trial += file->size) < WORTH_A_TRIAL)
        return bucket->crcs == CRCS_CHECKED;
    autofree char *host = s3_address_host(&bucket->address);
    autofree char *origin = text_format("%s://%s", bucket->address.scheme, host);
    if (bucket->own_server || !url_is_confidential(origin)) {
        bucket->crcs = CRCS_UNCHECKED;
        return false;
    }
    // One brief try, since the upload can do without.
    struct store_observer observer = bucket->rest.pool.observer;
    bucket->rest.pool.observer = (struct store_observer){.patience = 1, .stall = SECONDS(3)};
    struct error error = {0};
    bucket->crcs = refuses_wrong_crc(file, &error) ? CRCS_CHECKED
                   : error.code == STORE_OUTAGE    ? CRCS_UNTRIED
                                                   : CRCS_UNCHECKED;
    bucket->rest.pool.observer = observer;
    bucket->bytes_before_trial = 0;
    return bucket->crcs == CRCS_CHECKED;
}
