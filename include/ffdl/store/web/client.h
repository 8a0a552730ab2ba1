// Requests to ordinary web servers, downloads of many files from them, and what git and the Hub share.
#pragma once

#include <ffdl/files/list.h>
#include <ffdl/store/transfer.h>
#include <ffdl/store/web/repository.h>

// ---- Requests

struct web_request {
    const char *url;
    struct texts headers; // "Name: value". A redirect to another origin drops Authorization
    const char *body;     // if given, it is a POST
};

void web_prepare(struct exchange *exchange, struct connection_pool *pool, const struct web_request *request);
// Fails unless a whole reply with status 200 or 206 came, and then tells what the server gave as its reason.
bool web_succeeded(const struct exchange *exchange, struct error *error);
// Retries what passes. Whether it works or fails, the exchange then holds the last reply.
bool web_ask(struct exchange *exchange, struct connection_pool *pool, const struct web_request *request,
             struct error *error);
json_object *web_ask_json(struct exchange *exchange, struct connection_pool *pool,
                          const struct web_request *request, struct error *error);

// ---- Downloads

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

bool web_download_all(struct connection_pool *pool, const struct web_batch *batch, struct error *error);

// ---- One call of git_download or hub_download

struct remote {
    const struct repository *repository;
    struct connection_pool pool;
    char *url;           // without a slash at its end
    char *authorization; // the whole header, or NULL
    char commit[REPOSITORY_COMMIT_SIZE];
    int submodules; // fetched so far
};

bool remote_open(struct remote *remote, const struct repository *repository, const char *url,
                 struct error *error);
void remote_close(struct remote *remote);
#define autoremote CLEANUP(remote_close) struct remote

// The first of two keys of the Secret. Fails if there is a Secret that has neither.
bool remote_read_token(const struct remote *remote, const char *key, const char *other_key, char **token,
                       struct error *error);
void remote_authorize(const struct remote *remote, const char *url,
                      struct texts *headers);                                        // if it is our server
bool remote_agree(struct remote *remote, const char *resolved, struct error *error); // sets remote->commit
bool remote_expect(struct remote *remote, int64_t bytes, struct error *error);       // more to fetch
bool is_commit(const char *text);
