// Requests to ordinary web servers, and downloads of many files from them.
#pragma once

#include "url.h"
#include "wire.h"

#include <stdio.h>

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

// ---- file_list.c: the files of a repository, kept on disk because there may be millions

struct listed_file {
    const char *path;
    int64_t size;
    char checksum[SHA256_HEX_SIZE];
};

struct file_list {
    FILE *file;
    int64_t count, bytes;
    char *path;
    size_t capacity;
};

bool file_list_open(struct file_list *list, const char *folder, struct error *error);
bool file_list_add(struct file_list *list, const struct listed_file *file, struct error *error);
bool file_list_rewind(struct file_list *list, struct error *error);
// Sets file->path, which lives until the next call, to NULL at the end.
bool file_list_next(struct file_list *list, struct listed_file *file, struct error *error);
void file_list_close(struct file_list *list);
#define autofilelist CLEANUP(file_list_close) struct file_list

bool is_hexadecimal(const char *text, size_t length); // that many digits, in either case, and nothing else
