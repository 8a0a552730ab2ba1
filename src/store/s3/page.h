// One reply of ListObjectsV2 or ListObjectVersions.
#pragma once

#include <ffdl/store.h>

#define S3_PAGE_LIMIT 10000 // entries; S3 sends at most 1,000

struct s3_entry {
    char *key, *etag;
    int64_t size, modified;
    char *version;
    bool is_deleted;
    size_t position; // in the reply
};

struct s3_page {
    LIST_OF(struct s3_entry) entries; // objects and common prefixes, in key order
    char *next_token;                 // NULL on the last page. For versions, the key to go on from
    char *next_version;
};

bool s3_page_parse(struct s3_page *page, const struct buffer *document, struct error *error);
void s3_page_free(struct s3_page *page);
