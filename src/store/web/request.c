// One request to a web server, with its redirects and retries.
#include <ffdl/store/web/client.h>

#include <string.h>

#define REDIRECT_LIMIT 10L
#define REASON_LIMIT 300

void web_prepare(struct exchange *exchange, struct connection_pool *pool, const struct web_request *request) {
    exchange_prepare(exchange, pool, request->url);
    curl_easy_setopt(exchange->handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(exchange->handle, CURLOPT_MAXREDIRS, REDIRECT_LIMIT);
    FOR_EACH (header, request->headers)
        exchange_add_header(exchange, "%s", *header);
    if (!request->body)
        return;
    curl_easy_setopt(exchange->handle, CURLOPT_POSTFIELDS, request->body);
    curl_easy_setopt(exchange->handle, CURLOPT_POSTREDIR, (long)(CURL_REDIR_POST_301 | CURL_REDIR_POST_302));
}

bool web_succeeded(const struct exchange *exchange, struct error *error) {
    if (!exchange_arrived(exchange, error))
        return false;
    int status = exchange_status(exchange);
    if (status == 200 || status == 206)
        return true;
    // The Hub gives its reason in a header, and Git LFS in the body.
    autojson *body = json_parse(buffer_text(&exchange->reply), exchange->reply.length, error);
    const char *given =
        text_or(exchange_header(exchange, "X-Error-Message"), text_or(json_text_at(body, "message"), ""));
    autofree char *reason = text_printable(given, strlen(given), REASON_LIMIT);
    return store_fail(error, store_failure_of_status(status), "the server answered HTTP %d%s%s%s", status,
                      *reason ? " (" : "", reason, *reason ? ")" : "");
}

bool web_ask(struct exchange *exchange, struct connection_pool *pool, const struct web_request *request,
             struct error *error) {
    autofree char *shown = url_without_secrets(request->url);
    for (struct backoff backoff = {0};;) {
        web_prepare(exchange, pool, request);
        exchange_start(exchange);
        if (exchange_finish(exchange, error) && web_succeeded(exchange, error)) {
            backoff_end(&backoff, true);
            return true;
        }
        error_wrap(error, "cannot read %s", shown);
        if (!backoff_schedule(&backoff, exchange, pool, error))
            return false;
        while (!backoff_is_due(&backoff))
            if (!pool_run(pool, true, error))
                return false;
    }
}

json_object *web_ask_json(struct exchange *exchange, struct connection_pool *pool,
                          const struct web_request *request, struct error *error) {
    if (!web_ask(exchange, pool, request, error))
        return NULL;
    json_object *json = json_parse(buffer_text(&exchange->reply), exchange->reply.length, error);
    autofree char *shown = url_without_secrets(request->url);
    if (!json)
        (void)store_fail(error, STORE_INVALID, "%s does not answer with JSON; check the address", shown);
    return json;
}
