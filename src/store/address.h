// Where a bucket's requests go.
#pragma once

#include <ffdl/store/s3.h>

struct s3_address {
    char *bucket;
    char *scheme;
    char *host; // with its port. NULL for AWS, where it follows the region
    char *base; // a path before the bucket's, or ""
    char *region;
    bool virtual_host;
};

bool s3_address_parse(struct s3_address *address, const struct s3_options *options, struct error *error);
void s3_address_free(struct s3_address *address);
RETURNS_MEMORY char *s3_address_host(const struct s3_address *address);
RETURNS_MEMORY char *s3_address_path(const struct s3_address *address, const char *key); // percent-encoded
bool s3_region_is_valid(const char *region);
