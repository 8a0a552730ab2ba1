// An http_request as a libcurl handle, and libcurl's result as an http_response.
#pragma once

#include <ffdl/net.h>

#include <curl/curl.h>

struct easy_handle {
    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist *connect_to;
    char detail[CURL_ERROR_SIZE];
};

void easy_handle_open(struct easy_handle *handle, const struct http_request *request);
void easy_handle_close(struct easy_handle *handle);
int easy_handle_status(const struct easy_handle *handle);
int64_t easy_handle_retry_after(const struct easy_handle *handle);
// The same words for the same cause, with no timings in them, so that they can go into a status.
const char *easy_handle_failure(const struct easy_handle *handle, CURLcode result);

void socket_bound_silence(int socket); // ends a connection whose peer has vanished
