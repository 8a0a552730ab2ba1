// What a reply means, in any protocol.
#include <ffdl/store/rest.h>

#define REDIRECT_LIMIT 10

bool rest_reply_is_not_implemented(const struct rest_call *call) {
    return (call->exchange.handle && exchange_status(&call->exchange) == 501) ||
           text_equal(call->code, "NotImplemented");
}

// A gateway may send a download on to a CDN, by an address that is signed already. AWS's own redirect is not.
bool rest_reply_redirects(struct rest_call *call) {
    int status = exchange_status(&call->exchange);
    const char *location = exchange_header(&call->exchange, "Location");
    if (call->method || !call->key || !location || (status != 302 && status != 303 && status != 307) ||
        text_equal(call->code, "TemporaryRedirect") || call->redirects == REDIRECT_LIMIT)
        return false;
    char *asked = NULL;
    curl_easy_getinfo(call->exchange.handle, CURLINFO_EFFECTIVE_URL, &asked);
    autofree char *url = url_normalize(location, asked);
    if (!text_starts_with(asked, "https:") || text_starts_with(url, "https:"))
        call->location = STEAL(url);
    return call->location;
}

bool rest_reply_clock_offset(const struct rest_call *call, int64_t *offset) {
    time_t theirs = curl_getdate(text_or(exchange_header(&call->exchange, "Date"), ""), NULL);
    *offset = SECONDS(theirs) - time_now();
    return theirs >= 0;
}

char *rest_reply_etag(const struct rest_call *call) {
    return call->bucket->protocol->etag(call);
}

bool rest_reply_is_range(const struct rest_call *call, const char *listed_etag,
                         const struct content_range *asked, struct error *error) {
    const struct exchange *exchange = &call->exchange;
    autofree char *etag = rest_reply_etag(call);
    bool has_version = !text_is_empty(listed_etag);
    if (has_version && !*etag)
        return store_fail(error, STORE_UNAVAILABLE, "the reply has no ETag, so it is not the object");
    if (has_version && !text_equal(etag, listed_etag))
        return store_fail(error, STORE_CHANGED, "it was replaced after it was listed");
    if (call->bucket->protocol->is_as_stored && !call->bucket->protocol->is_as_stored(exchange, error))
        return false;
    struct content_range sent = {0, asked->total - 1,
                                 exchange_length(exchange) < 0 ? asked->total : exchange_length(exchange)};
    if (exchange_status(exchange) == 206 &&
        !content_range_parse(exchange_header(exchange, "Content-Range"), &sent))
        return store_fail(error, STORE_UNAVAILABLE, "the reply has no valid Content-Range");
    if (sent.total != asked->total)
        return store_fail(error, has_version ? STORE_UNAVAILABLE : STORE_CHANGED,
                          "the reply has %lld bytes, and the listing %lld", (long long)sent.total,
                          (long long)asked->total);
    return (sent.first == asked->first && sent.last == asked->last) ||
           store_fail(error, STORE_INVALID, "the store, or a proxy before it, ignores Range headers");
}

bool rest_accept_object(struct rest_call *call, struct error *error) {
    autofree char *etag = rest_reply_etag(call);
    return *etag || store_fail(error, STORE_UNAVAILABLE, "the reply has no ETag, so it is not the object");
}
