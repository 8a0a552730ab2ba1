// Requests to ordinary web servers, and downloads of many files from them.
#pragma once

#include "url.h"
#include "wire.h"

#include <ffdl/store/web.h>

// ---- web_request.c

struct web_request {
    const char *url;
    struct texts headers; // "Name: value". A redirect to another origin drops Authorization
    const char *body;     // if given, it is a POST
};

void web_prepare(struct exchange *exchange, struct wire *wire, const struct web_request *request);
// Fails unless a whole reply with status 200 or 206 came, and then tells what the server gave as its reason.
bool web_succeeded(const struct exchange *exchange, struct error *error);
// Retries what passes. Whether it works or fails, the exchange then holds the last reply.
bool web_ask(struct exchange *exchange, struct wire *wire, const struct web_request *request,
             struct error *error);
json_object *web_ask_json(struct exchange *exchange, struct wire *wire, const struct web_request *request,
                          struct error *error);

// ---- web.c

struct web_file {
    char *url; // NULL at the end of a batch
    struct texts headers;
    char *path;
    char *checksum; // optional: 64 digits of SHA-256, or the 40 of a git blob's SHA-1
    int64_t size;   // -1 if unknown
    bool is_executable;
};

struct web_batch {
    int root;
    bool (*next)(void *context, struct web_file *file, struct error *error); // hands over what it fills in
    void *context;
    int64_t *total; // optional, for a single file
};

bool web_download_all(struct wire *wire, const struct web_batch *batch, struct error *error);
