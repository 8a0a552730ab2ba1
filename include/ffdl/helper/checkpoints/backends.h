// Where generations are kept: in a bucket, as snapshots on a volume, or nowhere.
#pragma once

#include <ffdl/helper/checkpoints/local/files.h>

extern const struct backend in_bucket, on_volume, nowhere;

bool fetch_head(struct checkpoints *self, struct error *error);      // of a bucket, for a spare
bool store_workspace(struct checkpoints *self, struct error *error); // in the bucket
