// Parallel HTTP exchanges over kept connections. A finished exchange is only marked, and its owner looks for
// the mark, so that one call can run inside another's callback.
#pragma once

#include <ffdl/files.h>

#include <curl/curl.h>

// With a download's two descriptors each, two buckets stay within the usual limit of 1,024.
#define POOL_CONNECTIONS 128

struct connection_pool {
    CURLM *multi;
    CURLSH *sessions; // of TLS, so that further connections resume the first
    int events;       // epoll
    int64_t timer;    // when curl wants to run, or -1
    int64_t wake_at;  // see pool_wake; or 0
    int64_t ticked;
    struct exchange *running;
    LIST_OF(CURL *) spare_handles;
    int trusted; // a file in memory: the system's certificates, and the private ones
    char *trusted_path;
    struct store_observer observer;
    int64_t moved;     // what the observer is told
    int failing;       // requests between a failure and their end
    unsigned finished; // exchanges that ended since the last wait
};

static inline bool pool_has_room(const struct connection_pool *pool, int folder, int64_t bytes,
                                 struct error *error) {
    return !pool->observer.has_room || pool->observer.has_room(pool->observer.context, folder, bytes, error);
}

struct exchange {
    // Set by the owner.
    // Takes the body of a 2xx reply, which otherwise goes to `reply`. A failure goes in `refusal`.
    bool (*receive)(struct exchange *exchange, const char *data, size_t length);
    void *owner;
    size_t reply_limit; // 0: 8 MiB
    int stalls;         // in a row: each doubles the silence allowed, as a store may just be slow

    enum { EXCHANGE_IDLE, EXCHANGE_RUNNING, EXCHANGE_ENDED } state;
    struct connection_pool *pool;
    CURL *handle;
    struct curl_slist *headers;
    struct buffer reply;
    CURLcode result;
    struct error refusal; // why a callback ended the exchange, if its code is set
    char cause[CURL_ERROR_SIZE];
    int64_t active_at, traffic;
    struct exchange *prev, *next;
};

bool pool_open(struct connection_pool *pool, const char *ca_file, const struct store_observer *observer,
               struct error *error);
void pool_close(struct connection_pool *pool);
// Moves what can be moved. With `wait`, first sleeps until there is something to do. Fails if cancelled.
bool pool_run(struct connection_pool *pool, bool wait, struct error *error);
void pool_wake(struct connection_pool *pool, int64_t time); // the next wait ends by then
bool pool_trust(struct connection_pool *pool, const char *ca_file, struct error *error);

// What a function gives that does what is due without waiting. Run the pool between its calls.
enum io_progress { IO_WAITING, IO_DONE, IO_FAILED };

// Blocks until `advance`, a call of such a function, is done or has failed.
#define POOL_FINISH(pool, advance, error) \
    ({ \
        enum io_progress progress_; \
        while ((progress_ = (advance)) == IO_WAITING && pool_run(pool, true, error)) { \
        } \
        progress_ == IO_DONE; \
    })

// Makes a GET, whose handle the owner may change before starting it.
void exchange_prepare(struct exchange *exchange, struct connection_pool *pool, const char *url);
PRINTF_LIKE(2) void exchange_add_header(struct exchange *exchange, const char *format, ...);
void exchange_start(struct exchange *exchange);
bool exchange_finish(struct exchange *exchange, struct error *error); // runs the pool until it ends
void exchange_clear(struct exchange *exchange);                       // stops it, if it runs
#define autoexchange CLEANUP(exchange_clear) struct exchange

// A `receive` for when only the headers are wanted.
bool exchange_hang_up(struct exchange *exchange, const char *data, size_t length);

int exchange_status(const struct exchange *exchange);
const char *exchange_header(const struct exchange *exchange, const char *name); // NULL if absent
int64_t exchange_length(const struct exchange *exchange);                       // -1 if untold
// Whether a whole reply came, of any status. Causes worth a retry give STORE_UNAVAILABLE.
bool exchange_arrived(const struct exchange *exchange, struct error *error);
enum store_failure store_failure_of_status(int status);

struct content_range {
    int64_t first, last, total;
};

bool content_range_parse(const char *text, struct content_range *range);

// The pace of one request's retries.
struct backoff {
    int failures;
    int64_t since, due;
    struct connection_pool *pool; // once it has failed
};

// Schedules a retry and returns true, unless the error is final or the observer's patience is spent,
// which makes it STORE_OUTAGE.
bool backoff_schedule(struct backoff *backoff, const struct exchange *exchange, struct connection_pool *pool,
                      struct error *error);
bool backoff_is_due(const struct backoff *backoff); // if not, the pool wakes when it is
void backoff_end(struct backoff *backoff, bool worked);

// ---- Addresses, through curl's parser.

// Without spaces or dot segments. NULL unless it is http or https. `base`, if given, is what it is relative
// to.
char *url_normalize(const char *url, const char *base);
char *url_part(const char *url, CURLUPart part, unsigned flags); // NULL if it has none
RETURNS_MEMORY char *url_without_secrets(const char *url);       // without its password and query
bool url_same_origin(const char *a, const char *b);
bool url_is_confidential(const char *url); // HTTPS or loopback, and so fit for a token
// Percent-encodes the values of {name, value} pairs, and leaves out those that are NULL. NULL if all are.
#define URL_QUERY(...) url_query((const char *const[][2]){__VA_ARGS__, {NULL, NULL}})
char *url_query(const char *const pairs[][2]);
char *url_of_next_page(const char *link_header); // NULL if there is none

// ---- Reads the small XML documents of S3 and STS.

#define XML_DEPTH_LIMIT 16

// Called as each element ends, so last for the root, whose parent is "".
typedef void xml_visit(void *context, const char *parent, const char *name, const char *text);

// False unless the document is whole and well formed. One with a DOCTYPE is refused.
bool xml_read(const struct buffer *document, xml_visit *visit, void *context);
// The text of the first element of that name. NULL if there is none, or the document is not well formed.
char *xml_find(const struct buffer *document, const char *name);
void xml_append_escaped(struct buffer *document, const char *text);
