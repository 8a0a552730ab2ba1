// Builds, signs and starts one try of a call.
#include <ffdl/store/s3/client.h>

#include <string.h>
#include <time.h>

// The signature covers Content-MD5, or else TLS covers the body, so that need not be hashed twice.
#define PAYLOAD_HASH "UNSIGNED-PAYLOAD"

static char *copy_source(const struct rest_call *call) {
    if (!call->source)
        return NULL;
    autofree char *key = text_url_encode(call->source, "/");
    return text_format("/%s/%s", bucket_of(call->bucket)->address.bucket, key);
}

// S3 refuses the headers of encryption on any other request, such as a part's.
static bool makes_object(const struct rest_call *call) {
    return call->query ? text_equal(call->query, "uploads=") : text_equal(call->method, "PUT");
}

static void add_signed_headers(struct rest_call *call, const char *method, const char *host,
                               const char *path) {
    struct s3_credentials *credentials = &bucket_of(call->bucket)->credentials;
    bool signs = credentials->keys.access, is_gcs = bucket_of(call->bucket)->address.is_gcs;
    char date[20];
    time_t now = (time_now() + bucket_of(call->bucket)->clock_offset) / 1000;
    struct tm parts;
    strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    CLEANUP(rest_headers_free) struct rest_headers texts = rest_headers_of(call);
    const char *type = call->data && call->document ? "application/xml" : "application/octet-stream";
    autofree char *source = copy_source(call);
    autofree char *hash = is_gcs && texts.crc32c ? text_join("crc32c", '=', texts.crc32c) : NULL;
    const struct sigv4_header of_s3[] = {
        {"content-md5", texts.md5},
        {"content-type", rest_has_body(call) ? type : NULL},
        {"host", host},
        {"if-match", texts.if_match},
        {"if-none-match", texts.if_none_match},
        {"x-amz-checksum-algorithm", call->announces_crcs ? "CRC32C" : NULL},
        {"x-amz-checksum-crc32c", texts.crc32c},
        {"x-amz-content-sha256", signs ? PAYLOAD_HASH : NULL},
        {"x-amz-copy-source", source},
        {"x-amz-copy-source-if-match", texts.source_etag},
        {"x-amz-copy-source-range", texts.source_range},
        {"x-amz-date", signs || bucket_of(call->bucket)->own_server ? date : NULL},
        {LABEL_METADATA, texts.label},
        {ETAG_METADATA, call->metadata},
        {"x-amz-request-payer", bucket_of(call->bucket)->requester_pays ? "requester" : NULL},
        {"x-amz-security-token", credentials->keys.token},
        {"x-amz-server-side-encryption", makes_object(call) ? bucket_of(call->bucket)->encryption : NULL},
        {"x-amz-server-side-encryption-aws-kms-key-id",
         makes_object(call) ? bucket_of(call->bucket)->kms_key_id : NULL},
    };
    const struct sigv4_header of_gcs[] = {
        {"content-md5", texts.md5},
        {"content-type", rest_has_body(call) ? type : NULL},
        {"host", host},
        {"x-goog-content-sha256", signs ? PAYLOAD_HASH : NULL},
        {"x-goog-copy-source", source},
        {"x-goog-copy-source-if-generation-match", text_or(call->source_etag, NULL)},
        {"x-goog-date", signs ? date : NULL},
        {"x-goog-hash", hash},
        {"x-goog-if-generation-match", call->if_etag ? text_or(call->if_etag, "0") : NULL},
        {"x-goog-interop-list-objects-format", text_ends_with(call->query, "&versions=") ? "enabled" : NULL},
        {GCS_LABEL_METADATA, texts.label},
        {GCS_ETAG_METADATA, call->metadata},
    };
    const struct sigv4_header *headers = is_gcs ? of_gcs : of_s3;
    size_t count = is_gcs ? COUNT_OF(of_gcs) : COUNT_OF(of_s3);
    for (size_t i = 0; i < count; i++)
        if (headers[i].value)
            exchange_add_header(&call->exchange, "%s: %s", headers[i].name, headers[i].value);
    if (!signs && credentials->keys.token)
        exchange_add_header(&call->exchange, "Authorization: Bearer %s", credentials->keys.token);
    if (!signs)
        return;
    struct sigv4_request request = {method,
                                    path,
                                    call->query,
                                    headers,
                                    count,
                                    PAYLOAD_HASH,
                                    date,
                                    bucket_of(call->bucket)->address.region,
                                    credentials->keys.access,
                                    credentials->keys.secret,
                                    is_gcs};
    autofree char *authorization = sigv4_authorization(&request, &credentials->cache);
    exchange_add_header(&call->exchange, "Authorization: %s", authorization);
}

// It takes no body that the signature does not cover.
static void sign_for_own_server(struct rest_call *call, const char *method, const char *path) {
    if (rest_has_body(call) && !call->digest.md5) {
        unsigned char md5[MD5_SIZE];
        etag_md5(md5, call->data, (size_t)rest_body_length(call));
        autofree char *text = base64_encode(md5, MD5_SIZE);
        exchange_add_header(&call->exchange, "content-md5: %s", text);
    }
    if (call->offset > 0)
        exchange_add_header(&call->exchange, PART_OFFSET_HEADER ": %lld", (long long)call->offset);
    bucket_of(call->bucket)
        ->own_server->sign(bucket_of(call->bucket)->own_server, &call->exchange, method, path, call->query);
}

bool s3_request_start(struct rest_call *call, struct error *error) {
    struct s3_bucket *bucket = bucket_of(call->bucket);
    if (!s3_credentials_ready(&bucket->credentials, &bucket->rest.pool, bucket->address.region, error))
        return false;
    call->route = bucket->route;
    call->generation = bucket->credentials.renewal.generation;
    const char *method = text_or(call->method, "GET");
    autofree char *host = s3_address_host(&bucket->address);
    autofree char *path = s3_address_path(&bucket->address, call->key);
    autofree char *usual = text_format("%s://%s", bucket->address.scheme, host);
    const char *origin = bucket->own_server ? bucket->own_server->locate(bucket->own_server, error) : usual;
    if (!origin)
        return false;
    if (bucket->credentials.keys.token && !bucket->credentials.keys.access && !url_is_confidential(origin))
        return store_fail(error, STORE_INVALID,
                          "a token is sent only to an endpoint that begins with https://");
    autofree char *url =
        text_format("%s%s%s%s", origin, path, call->query ? "?" : "", text_or(call->query, ""));
    rest_request_prepare(call, url);
    // Or GCS would unpack an object that is stored so, and ignore the range.
    if (bucket->address.is_gcs && call->key && !rest_has_body(call))
        exchange_add_header(&call->exchange, "Accept-Encoding: gzip");
    add_signed_headers(call, method, host, path);
    if (bucket->own_server)
        sign_for_own_server(call, method, path);
    exchange_start(&call->exchange);
    return true;
}
