// HTTP/1.1, child processes and timers on a libuv loop. Callbacks never run inside the call that arranges
// them.
#pragma once

#include <ffdl/base.h>

#include <uv.h>

void handle_free(void *handle); // closes any handle of libuv, and then frees its `data`

// ---- Client

struct http_client;
struct http_call;

struct http_tls {
    const char *ca_pem; // NULL: the system's authorities
    const char *certificate_pem;
    const char *key_pem;
    const char *server_name; // checked in place of the URL's host
    bool insecure;
};

struct http_response {
    int status;          // 0 if no whole reply came
    const char *failure; // then: why
    const char *body;    // ends with a NUL
    size_t length;
    int64_t retry_after; // milliseconds, from the Retry-After header
};

// Copied by http_start, so nothing in it need outlive that call.
struct http_request {
    const char *method;
    const char *url;
    const char *const *headers; // "Name: value", ended by NULL
    const char *body;
    size_t body_length;
    const struct http_tls *tls;
    const char *proxy;       // NULL: as the environment says; "": none
    int64_t connect_timeout; // milliseconds
    int64_t timeout;         // for the whole call; 0: none
    size_t reply_limit;      // a longer body fails the call
    bool is_stream;          // its pieces may wait 200 ms while the client's streams are busy
    // If set, it gets a 2xx body piece by piece, in place of on_done. Returning false fails the call.
    bool (*on_data)(void *context, const char *data, size_t length);
    void (*on_done)(void *context, const struct http_response *response);
    void *context;
};

struct http_client *http_client_create(uv_loop_t *loop);
// Drops the calls in flight with no callback. The loop must run once more to release the memory.
void http_client_close(struct http_client *client);
// on_done runs exactly once, unless the call is cancelled first. Redirects are not followed.
struct http_call *http_start(struct http_client *client, const struct http_request *request);
void http_cancel(struct http_call *call); // no callback follows; safe inside any callback

// ---- Channels: JSON posted to one IP address, a call at a time, on a plain connection that is kept.

struct http_channel;

struct http_post {
    const char *address;
    int port;
    const char *path;
    const char *header; // one more: "Name: value"
    const char *body;
    int64_t connect_timeout;
    int64_t timeout; // for the whole call
    size_t reply_limit;
};

struct http_channel *http_channel_create(uv_loop_t *loop,
                                         void (*on_done)(void *context, const struct http_response *response),
                                         void *context);
// False, with no callback, if the address is not an IP address. Each of these three ends a call in flight.
bool http_channel_post(struct http_channel *channel, const struct http_post *post);
void http_channel_cancel(struct http_channel *channel);
void http_channel_free(struct http_channel *channel);
bool http_channel_is_busy(const struct http_channel *channel);

// ---- Server

struct http_server;

// One request. It may be answered later, and lives until it is answered or on_abandoned has run.
struct http_exchange {
    const char *method;
    const char *path;  // not decoded
    const char *query; // without the "?"; "" if none
    const char *body;  // ends with a NUL
    size_t length;
    void (*on_abandoned)(struct http_exchange *exchange); // set it to learn that the caller hung up
    void *context;                                        // the handler's own
    const char *reply_headers; // set it to add lines, each ended by \r\n, to the head of the reply
};

struct http_server_options {
    const char *address; // "127.0.0.1:8080", "[::1]:0", or ":8080" for every address of both families
    size_t body_limit;
    size_t connection_limit; // past it, the connection that has been idle longest is closed
    int64_t idle_timeout;    // for a connection with no whole request
    void (*on_request)(void *context, struct http_exchange *exchange);
    void *context;
    bool streams_bodies; // on_request comes with the head and the body's length; see net/thread.h
};

struct http_server *http_server_start(uv_loop_t *loop, const struct http_server_options *options,
                                      struct error *error);
int http_server_port(const struct http_server *server);
void http_server_close(struct http_server *server); // abandons the open exchanges
const char *http_header(const struct http_exchange *exchange, const char *name);
void http_respond(struct http_exchange *exchange, int status, const char *content_type, const char *body,
                  size_t length);
void http_respond_json(struct http_exchange *exchange, int status, json_object *body); // takes over the body
struct timestamp http_date(int64_t time);
// Answers with 200 and a body of unknown length; needs on_abandoned. After each part, wait for on_sent, and
// then send the next, or an empty one to end the reply, or hang up, which tells the caller that it is cut
// short.
void http_respond_part(struct http_exchange *exchange, const char *content_type, const char *part,
                       size_t length, void (*on_sent)(struct http_exchange *exchange));
void http_hang_up(struct http_exchange *exchange); // ends the exchange, with no callback

// ---- Child processes, of one thread

enum { STANDARD_STREAMS = 3, STREAM_PIPE = -2, STREAM_NONE = -3 };

struct child_process;

struct child_process_options {
    char **command;                // ends with NULL
    char **environment;            // NULL: ours
    int streams[STANDARD_STREAMS]; // each a descriptor, STREAM_PIPE or STREAM_NONE
    void (*on_output)(void *context, int stream, const char *data, size_t length); // 0: that pipe has ended
    void (*on_exit)(void *context, int code); // as a shell gives it; optional
    void *context;
};

// Returns libuv's error, or 0. Free the child in either case. An input that is a pipe stays open and empty.
int child_process_start(struct child_process **slot, uv_loop_t *loop,
                        const struct child_process_options *options);
void child_process_read(struct child_process *child, int stream, bool is_wanted); // at first it is
void child_process_signal(struct child_process *child, int signal);
void child_process_free(struct child_process *child); // kills it; no callback follows

// ---- Wake-ups: one-shot timers that may be freed at any time, even from their own callback.

struct wakeup;

struct wakeup *wakeup_create(uv_loop_t *loop, void (*on_due)(void *context), void *context);
void wakeup_set(struct wakeup *wakeup, int64_t delay); // milliseconds; replaces the earlier setting
void wakeup_cancel(struct wakeup *wakeup);
bool wakeup_is_set(const struct wakeup *wakeup);
void wakeup_free(struct wakeup *wakeup); // takes NULL

// ---- Pacing, in milliseconds

// A token bucket that allows `burst` uses at once, and then one every `interval`.
struct rate {
    int64_t interval;
    int64_t burst;
};

// `*bucket` starts as 0. The wait is how long until the next use is allowed.
int64_t rate_wait(struct rate rate, int64_t bucket, int64_t now);
void rate_spend(struct rate rate, int64_t *bucket, int64_t now);
// For a bucket that many share: books a use, and gives the wait for it. Once that is over, call it again, and
// it gives 0.
int64_t rate_book(struct rate rate, int64_t *bucket, bool *is_booked, int64_t now);
// `first`, doubled for each earlier failure, up to `most`; less up to a quarter, at random.
int64_t backoff_delay(int64_t first, int64_t most, int earlier_failures);
