#include <ffdl/store/http.h>

#include <stdlib.h>
#include <string.h>

#define FIRST_DELAY 50
#define LONGEST_DELAY SECONDS(10)
#define LONGEST_RETRY_AFTER 60

static int64_t seconds_asked_for(const struct exchange *exchange) {
    curl_off_t seconds = 0;
    if (exchange->handle)
        curl_easy_getinfo(exchange->handle, CURLINFO_RETRY_AFTER, &seconds);
    // The Hub sends this with every reply, as in: "api";r=0;t=55
    const char *reset = strstr(text_or(exchange_header(exchange, "RateLimit"), ""), ";t=");
    return seconds == 0 && reset && exchange_status(exchange) == 429
               ? strtoll(reset + strlen(";t="), NULL, 10)
               : seconds;
}

static int64_t choose_delay(int failures, const struct exchange *exchange) {
    int64_t ceiling = LESSER(LONGEST_DELAY, FIRST_DELAY << LESSER(failures, 10));
    int64_t delay = ceiling / 2 + arc4random_uniform((uint32_t)ceiling / 2);
    int64_t asked = seconds_asked_for(exchange);
    return delay + SECONDS(LESSER(GREATER(asked, 0), LONGEST_RETRY_AFTER));
}

bool backoff_schedule(struct backoff *backoff, const struct exchange *exchange, struct connection_pool *pool,
                      struct error *error) {
    if (error->code != STORE_UNAVAILABLE)
        return false;
    int64_t now = time_monotonic();
    if (backoff->failures++ == 0) {
        backoff->since = now;
        backoff->pool = pool;
        pool->failing++;
    }
    backoff->due = now + choose_delay(backoff->failures - 1, exchange);
    int64_t patience = pool->observer.patience;
    if (patience > 0 && now - backoff->since >= patience)
        return store_classify(error, STORE_OUTAGE);
    if (patience > 0)
        backoff->due = LESSER(backoff->due, backoff->since + patience);
    if (pool->observer.retrying)
        pool->observer.retrying(pool->observer.context, error->message);
    return true;
}

bool backoff_is_due(const struct backoff *backoff) {
    if (backoff->due <= time_monotonic())
        return true;
    pool_wake(backoff->pool, backoff->due);
    return false;
}

void backoff_end(struct backoff *backoff, bool worked) {
    struct connection_pool *pool = backoff->pool;
    bool was_last = backoff->failures > 0 && --pool->failing == 0;
    *backoff = (struct backoff){0};
    if (was_last && worked && pool->observer.retrying)
        pool->observer.retrying(pool->observer.context, NULL);
}
