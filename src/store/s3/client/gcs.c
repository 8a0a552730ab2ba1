// Reads the headers in which GCS differs from S3.
#include <ffdl/store/s3/client.h>

#include <string.h>

bool gcs_hash_parse(const char *header, const char *algorithm, char hexadecimal[ETAG_SIZE]) {
    autofree char *list = text_copy(header), *start = text_format("%s=", algorithm);
    for (char *rest = list; rest;) {
        const char *hash = text_trim(strsep(&rest, ","));
        autobuffer bytes = {0};
        if (text_starts_with(hash, start) && base64_decode(&bytes, hash + strlen(start)) &&
            bytes.length == (text_equal(algorithm, "md5") ? MD5_SIZE : sizeof(uint32_t))) {
            hex_encode(hexadecimal, (unsigned char *)bytes.data, bytes.length);
            return true;
        }
    }
    return false;
}

// Each hash may have a header of its own.
static bool find_hash(const struct exchange *exchange, const char *algorithm, char hexadecimal[ETAG_SIZE]) {
    struct curl_header *header;
    for (size_t i = 0;
         curl_easy_header(exchange->handle, "x-goog-hash", i, CURLH_HEADER, -1, &header) == CURLHE_OK; i++)
        if (gcs_hash_parse(header->value, algorithm, hexadecimal))
            return true;
    return false;
}

// Every object has a CRC32C, whoever wrote it. One that was made of parts has no MD5.
static struct etag_claim claim_of(const struct rest_call *call, int64_t size, bool only_ours) {
    const struct exchange *exchange = &call->exchange;
    char md5[ETAG_SIZE] = "";
    find_hash(exchange, "md5", md5);
    const char *metadata = exchange_header(exchange, GCS_ETAG_METADATA);
    struct etag_claim claim = (only_ours ? etag_claim_of_ours : etag_claim_of)(metadata, md5, NULL, size);
    struct etag_claim crc = {CLAIM_CERTAIN, .form = ETAG_CRC32C};
    return !only_ours && claim.form != ETAG_CRCS && find_hash(exchange, "crc32c", crc.etag) ? crc : claim;
}

// Accept-Encoding keeps it from unpacking all but an object that claims to be compressed twice.
bool gcs_reply_is_as_stored(const struct exchange *exchange, struct error *error) {
    return !text_equal(exchange_header(exchange, "x-goog-stored-content-encoding"), "gzip") ||
           text_equal(exchange_header(exchange, "Content-Encoding"), "gzip") ||
           store_fail(
               error, STORE_INVALID,
               "GCS unpacks it on the way, so it cannot be checked; remove its Content-Encoding, or set "
               "its Cache-Control to no-transform");
}

static char *etag_of(const struct rest_call *call) {
    bool is_part = text_starts_with(call->query, "partNumber=");
    return etag_unquote(exchange_header(&call->exchange, is_part ? "ETag" : "x-goog-generation"));
}

const struct rest_protocol gcs_protocol = {
    .start = s3_request_start,
    .check = s3_reply_check,
    .corrects = s3_reply_corrects,
    .has_dropped_parts = s3_has_dropped_parts,
    .etag = etag_of,
    .claim = claim_of,
    .is_as_stored = gcs_reply_is_as_stored,
    .accept_upload = rest_accept_object,
    .label_header = GCS_LABEL_METADATA,
    .version_parameter = "generation",
};
