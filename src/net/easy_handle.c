#include "easy_handle.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#define KEEPALIVE_IDLE_SECONDS 15
#define KEEPALIVE_INTERVAL_SECONDS 5
#define DEAD_PEER_TIMEOUT SECONDS(30)

static void set_pem(CURL *easy, CURLoption option, const char *pem) {
    struct curl_blob blob = {.data = (void *)pem, .len = strlen(pem), .flags = CURL_BLOB_COPY};
    curl_easy_setopt(easy, option, &blob);
}

// libcurl checks the name in the URL, so the URL gets that name and the connection keeps its host.
static void set_server_name(struct easy_handle *handle, const char *url, const char *name) {
    CURLU *parts = curl_url();
    char *host = NULL;
    char *renamed = NULL;
    autofree char *new_host = text_format(strchr(name, ':') ? "[%s]" : "%s", name);
    if (!curl_url_set(parts, CURLUPART_URL, url, CURLU_PATH_AS_IS) &&
        !curl_url_get(parts, CURLUPART_HOST, &host, 0) && !curl_url_set(parts, CURLUPART_HOST, new_host, 0) &&
        !curl_url_get(parts, CURLUPART_URL, &renamed, 0)) {
        autofree char *route = text_format("::%s:", host);
        handle->connect_to = curl_slist_append(NULL, route);
        curl_easy_setopt(handle->easy, CURLOPT_CONNECT_TO, handle->connect_to);
    }
    curl_easy_setopt(handle->easy, CURLOPT_URL, renamed); // NULL fails the call
    curl_free(renamed);
    curl_free(host);
    curl_url_cleanup(parts);
}

static void set_tls(struct easy_handle *handle, const char *url, const struct http_tls *tls) {
    CURL *easy = handle->easy;
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (tls->ca_pem) {
        set_pem(easy, CURLOPT_CAINFO_BLOB, tls->ca_pem);
        // Or the system's authorities would be trusted as well.
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (tls->certificate_pem)
        set_pem(easy, CURLOPT_SSLCERT_BLOB, tls->certificate_pem);
    if (tls->key_pem)
        set_pem(easy, CURLOPT_SSLKEY_BLOB, tls->key_pem);
    if (tls->insecure) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (!text_is_empty(tls->server_name))
        set_server_name(handle, url, tls->server_name);
}

// Keepalive probes only an idle connection; the last option also ends one whose data is never acknowledged.
void socket_bound_silence(int socket) {
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT,
               &(int){DEAD_PEER_TIMEOUT / SECONDS(KEEPALIVE_INTERVAL_SECONDS)}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){DEAD_PEER_TIMEOUT}, sizeof(int));
}

static int on_new_socket(void *context, curl_socket_t socket, curlsocktype purpose) {
    (void)context, (void)purpose;
    socket_bound_silence(socket);
    return CURL_SOCKOPT_OK;
}

// To kubectl, socks5:// is a proxy that also resolves the server's name. libcurl calls that socks5h://.
static void set_proxy(CURL *easy, const char *url, const char *chosen) {
    static const char socks[] = "socks5://";
    const char *proxy = chosen || !text_starts_with(url, "https:")
                            ? chosen
                            : text_or(getenv("https_proxy"), getenv("HTTPS_PROXY"));
    autofree char *resolving =
        text_starts_with(proxy, socks) ? text_format("socks5h://%s", proxy + strlen(socks)) : NULL;
    if (resolving || chosen)
        curl_easy_setopt(easy, CURLOPT_PROXY, resolving ? resolving : chosen);
    if (chosen)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
}

static void set_connection(CURL *easy, const struct http_request *request) {
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); // or a call that ends waits for its lookup of a name
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->connect_timeout);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout);
    set_proxy(easy, request->url, request->proxy);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)(16 * KIB));
}

static void set_message(struct easy_handle *handle, const struct http_request *request) {
    const char *method = text_or(request->method, "GET");
    if (request->body || text_equal(method, "POST") || text_equal(method, "PUT")) {
        curl_easy_setopt(handle->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_length);
        curl_easy_setopt(handle->easy, CURLOPT_COPYPOSTFIELDS, request->body ? request->body : "");
        handle->headers = curl_slist_append(NULL, "Expect:");
    }
    curl_easy_setopt(handle->easy, CURLOPT_NOBODY, (long)text_equal(method, "HEAD"));
    curl_easy_setopt(handle->easy, CURLOPT_CUSTOMREQUEST, method);
    for (const char *const *header = request->headers; header && *header; header++)
        handle->headers = curl_slist_append(handle->headers, *header);
    curl_easy_setopt(handle->easy, CURLOPT_HTTPHEADER, handle->headers);
}

void easy_handle_open(struct easy_handle *handle, const struct http_request *request) {
    handle->easy = curl_easy_init();
    curl_easy_setopt(handle->easy, CURLOPT_ERRORBUFFER, handle->detail);
    curl_easy_setopt(handle->easy, CURLOPT_URL, request->url);
    curl_easy_setopt(handle->easy, CURLOPT_PATH_AS_IS, 1L);
    set_connection(handle->easy, request);
    set_message(handle, request);
    if (request->tls)
        set_tls(handle, request->url, request->tls);
}

void easy_handle_close(struct easy_handle *handle) {
    curl_easy_cleanup(handle->easy);
    curl_slist_free_all(handle->headers);
    curl_slist_free_all(handle->connect_to);
}

int easy_handle_status(const struct easy_handle *handle) {
    long status = 0;
    curl_easy_getinfo(handle->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

int64_t easy_handle_retry_after(const struct easy_handle *handle) {
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle->easy, CURLINFO_RETRY_AFTER, &seconds);
    return seconds > 0 ? SECONDS(LESSER(seconds, INT32_MAX)) : 0;
}

const char *easy_handle_failure(const struct easy_handle *handle, CURLcode result) {
    long system_error = 0;
    curl_easy_getinfo(handle->easy, CURLINFO_OS_ERRNO, &system_error);
    switch (result) {
    case CURLE_COULDNT_CONNECT:
        return system_error ? strerror((int)system_error) : curl_easy_strerror(result);
    case CURLE_OPERATION_TIMEDOUT:
        return "Timed out";
    case CURLE_PARTIAL_FILE:
        return "The connection closed before the reply was complete";
    default:
        return text_or(handle->detail, curl_easy_strerror(result));
    }
}
