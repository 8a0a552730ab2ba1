// Downloads from HTTP and HTTPS servers.
#pragma once

#include <ffdl/store.h>

struct web_download {
    const char *url;
    const char *sha256;  // optional; hexadecimal, in either case
    const char *ca_file; // optional
    int root;
    const char *path;
    int64_t *total; // optional; set to the file's size as soon as the server tells it
    const struct store_observer *observer;
};

// Follows redirects, resumes after a cut, and lands through a temp_file. Messages omit the URL's password and
// query.
bool web_download(const struct web_download *download, struct error *error);
RETURNS_MEMORY char *web_file_name(const char *url); // the path's last component, decoded; or "download"
