// Addresses, through curl's parser.
#pragma once

#include <ffdl/store.h>

#include <curl/curl.h>

// Without spaces or dot segments. NULL unless it is http or https. `base`, if given, is what it is relative
// to.
char *url_normalize(const char *url, const char *base);
char *url_part(const char *url, CURLUPart part, unsigned flags); // NULL if it has none
RETURNS_MEMORY char *url_without_secrets(const char *url);       // without its password and query
bool url_same_origin(const char *a, const char *b);
char *url_of_next_page(const char *link_header); // NULL if there is none
