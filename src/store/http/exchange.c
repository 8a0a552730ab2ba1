// Sets up one request, and reads its reply.
#include <ffdl/store/http.h>

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define EXCHANGE_REPLY_LIMIT (8 * MIB)
#define ERROR_BODY_LIMIT (16 * KIB)

static bool take(struct exchange *exchange, const char *data, size_t length) {
    if (exchange_status(exchange) / 100 != 2) {
        buffer_append(&exchange->reply, data, LESSER(length, ERROR_BODY_LIMIT - exchange->reply.length));
        return exchange->reply.length < ERROR_BODY_LIMIT;
    }
    if (exchange->receive)
        return exchange->receive(exchange, data, length);
    size_t limit = exchange->reply_limit ? exchange->reply_limit : EXCHANGE_REPLY_LIMIT;
    if (exchange->reply.length + length > limit)
        return store_fail(&exchange->refusal, STORE_INVALID, "it is over the limit of %zu bytes", limit);
    buffer_append(&exchange->reply, data, length);
    return true;
}

bool exchange_hang_up(struct exchange *exchange, const char *data, size_t length) {
    (void)exchange, (void)data, (void)length;
    return false;
}

static size_t on_body(char *data, size_t size, size_t count, void *context) {
    return take(context, data, size * count) ? size * count : CURL_WRITEFUNC_ERROR;
}

void exchange_prepare(struct exchange *exchange, struct connection_pool *pool, const char *url) {
    exchange_clear(exchange);
    CURL *handle = pool->spare_handles.count > 0 ? pool->spare_handles.items[--pool->spare_handles.count]
                                                 : curl_easy_init();
    if (!handle)
        abort();
    exchange->pool = pool;
    exchange->handle = handle;
    exchange->cause[0] = '\0';
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(handle, CURLOPT_SHARE, pool->sessions);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, exchange->cause);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "ffdl/" FFDL_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    // Before 8.0, curl could report a truncated HTTP/2 body as complete.
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    if (pool->trusted_path) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, pool->trusted_path);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, pool->trusted_path);
    }
    // This is the one proxy variable that curl does not read in capitals.
    if (strncasecmp(url, "http:", 5) == 0 && !getenv("http_proxy") && getenv("HTTP_PROXY"))
        curl_easy_setopt(handle, CURLOPT_PROXY, getenv("HTTP_PROXY"));
}

void exchange_add_header(struct exchange *exchange, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *line = text_vformat(format, values);
    va_end(values);
    exchange->headers = curl_slist_append(exchange->headers, line);
    if (!exchange->headers)
        abort();
}

int exchange_status(const struct exchange *exchange) {
    long status = 0;
    curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

const char *exchange_header(const struct exchange *exchange, const char *name) {
    struct curl_header *header = NULL;
    if (!exchange->handle ||
        curl_easy_header(exchange->handle, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

int64_t exchange_length(const struct exchange *exchange) {
    curl_off_t length = -1;
    curl_easy_getinfo(exchange->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    return length;
}

enum store_failure store_failure_of_status(int status) {
    switch (status) {
    case 401:
    case 403:
    case 407:
        return STORE_DENIED;
    case 404:
    case 410:
        return STORE_NOT_FOUND;
    case 408:
    case 429:
        return STORE_UNAVAILABLE;
    case 501:
    case 505:
    case 509: // Git LFS: the allowance of bandwidth is spent
        return STORE_INVALID;
    case 507:
        return STORE_DISK_FULL;
    default:
        return status >= 500 ? STORE_UNAVAILABLE : STORE_INVALID;
    }
}

bool exchange_arrived(const struct exchange *exchange, struct error *error) {
    if (exchange->refusal.code) {
        *error = exchange->refusal;
        return false;
    }
    // A server may refuse an upload and hang up before it has read the body.
    if (exchange->result == CURLE_OK || exchange->result == CURLE_WRITE_ERROR ||
        (exchange->result == CURLE_SEND_ERROR && exchange_status(exchange) >= 400))
        return true;
    const char *cause = text_or(exchange->cause, curl_easy_strerror(exchange->result));
    long proxy_status = 0;
    curl_easy_getinfo(exchange->handle, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    if (proxy_status >= 400)
        return store_fail(error, proxy_status < 500 ? STORE_DENIED : STORE_UNAVAILABLE,
                          "the proxy answered HTTP %ld", proxy_status);
    if (text_contains(cause, "wrong version number"))
        return store_fail(error, STORE_INVALID,
                          "the server does not speak TLS; start its address with http://");
    switch (exchange->result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return store_fail(error, STORE_BAD_CERTIFICATE,
                          "%s; check the host name, or add the server's CA to helper.caBundle", cause);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_TOO_MANY_REDIRECTS:
        return store_fail(error, STORE_INVALID, "%s", cause);
    default:
        return store_fail(error, STORE_UNAVAILABLE, "%s", cause);
    }
}

static bool read_number(const char **text, int64_t *number, char ending) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    errno = 0;
    *number = strtoll(*text, &end, 10);
    *text = end + 1;
    return errno == 0 && *end == ending;
}

bool content_range_parse(const char *text, struct content_range *range) {
    if (!text_starts_with(text, "bytes "))
        return false;
    text += strlen("bytes ");
    return read_number(&text, &range->first, '-') && read_number(&text, &range->last, '/') &&
           read_number(&text, &range->total, '\0') && range->first <= range->last &&
           range->last < range->total;
}
