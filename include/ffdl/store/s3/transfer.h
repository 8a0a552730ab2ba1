// Moves objects to, from and within a bucket, in parallel parts, each of which is checked.
#pragma once

#include <ffdl/store/s3/client.h>

extern const struct transfer_kind s3_upload_kind, s3_copy_kind, s3_download_kind;

// Unfinished uploads, for which stores charge: all to a key, whoever began them, and all that we remember.
bool multipart_abandon(struct s3_bucket *bucket, const char *key, struct error *error);
void multipart_abort_all(struct s3_bucket *bucket);
