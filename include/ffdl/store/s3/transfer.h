// Moves objects to, from and within a bucket, in parallel parts, each of which is checked.
#pragma once

#include <ffdl/store/s3/client.h>

extern const struct batch_direction batch_upload, batch_copy, batch_download;

// Unfinished uploads, for which stores charge: all to a key, whoever began them, and all that we remember.
bool multipart_abandon(struct s3_bucket *bucket, const char *key, struct error *error);
void multipart_abort_all(struct s3_bucket *bucket);
