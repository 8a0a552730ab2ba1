// What one try of a call is, in any protocol.
#include <ffdl/store/rest.h>

#include <stdlib.h>
#include <string.h>

#define UPLOAD_BUFFER_LIMIT (256 * KIB)

static bool read_body(struct rest_call *call, char *target, size_t length, struct error *error) {
    if (call->data) {
        memcpy(target, call->data + call->sent, length);
        return true;
    }
    bool is_last = call->sent + (int64_t)length == call->length;
    return tree_read_at(call->file, target, length, call->offset + call->sent, error) &&
           (!is_last || !call->file_status || tree_is_unchanged(call->file, call->file_status, error));
}

int64_t rest_body_length(const struct rest_call *call) {
    return call->source ? 0 : call->length;
}

static size_t on_read(char *target, size_t size, size_t count, void *context) {
    struct rest_call *call = context;
    size_t length = LESSER(size * count, (size_t)(rest_body_length(call) - call->sent));
    if (length > 0 && !read_body(call, target, length, &call->exchange.refusal))
        return CURL_READFUNC_ABORT;
    call->sent += (int64_t)length;
    if (!call->data && call->sent > call->most_sent) {
        call->bucket->pool.moved += call->sent - call->most_sent;
        call->most_sent = call->sent;
    }
    return length;
}

// curl sends a request again by itself when a kept connection turns out to be closed.
static int on_seek(void *context, curl_off_t offset, int origin) {
    (void)origin;
    ((struct rest_call *)context)->sent = offset;
    return CURL_SEEKFUNC_OK;
}

static void attach_body(struct rest_call *call) {
    CURL *handle = call->exchange.handle;
    call->sent = 0;
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)rest_body_length(call));
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE,
                     (long)LESSER((size_t)rest_body_length(call) + KIB, UPLOAD_BUFFER_LIMIT));
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(handle, CURLOPT_READDATA, call);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, call);
    // Asking first costs a round trip. But a refusal can get lost when the store hangs up in mid-body.
    bool ask_first = call->backoff.failures > 0 && rest_body_length(call) > (int64_t)MIB;
    exchange_add_header(&call->exchange, "Expect:%s", ask_first ? " 100-continue" : "");
}

bool rest_has_body(const struct rest_call *call) {
    return text_equal(call->method, "PUT") || text_equal(call->method, "POST");
}

void rest_request_prepare(struct rest_call *call, const char *url) {
    exchange_prepare(&call->exchange, &call->bucket->pool, url);
    curl_easy_setopt(call->exchange.handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(call->exchange.handle, CURLOPT_CUSTOMREQUEST, text_or(call->method, "GET"));
    if (text_equal(call->method, "HEAD"))
        curl_easy_setopt(call->exchange.handle, CURLOPT_NOBODY, 1L);
    else if (rest_has_body(call))
        attach_body(call);
    if (call->before_try)
        call->before_try(call);
}

static char *quote(const char *etag) {
    return text_is_empty(etag) ? NULL : text_format("\"%s\"", etag);
}

static char *copy_range(const struct rest_call *call) {
    long long first = call->offset, last = call->offset + call->length - 1;
    return call->copies_range ? text_format("bytes=%lld-%lld", first, last) : NULL;
}

struct rest_headers rest_headers_of(const struct rest_call *call) {
    return (struct rest_headers){.md5 = call->digest.md5 ? base64_encode(call->digest.md5, MD5_SIZE) : NULL,
                                 .crc32c = crcs_header(call->digest.crcs),
                                 .if_match = quote(call->if_etag),
                                 .source_etag = quote(call->source_etag),
                                 .source_range = copy_range(call),
                                 .label = text_is_empty(call->label) ? NULL
                                                                     : text_url_encode(call->label, "/:,=+"),
                                 .if_none_match = call->if_etag && !*call->if_etag ? "*" : NULL};
}

void rest_headers_free(struct rest_headers *headers) {
    free(headers->md5);
    free(headers->crc32c);
    free(headers->if_match);
    free(headers->source_etag);
    free(headers->source_range);
    free(headers->label);
}
