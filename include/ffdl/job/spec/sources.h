// Where a job's code, data and checkpoints come from, and where its results go.
// A source is an object with one member, such as {"pvc": {...}}, and perhaps further settings.
#pragma once

#include <ffdl/base.h>

#define DATA_MOUNT "/mnt/data"

const char *source_kind(json_object *source); // NULL if it has none
json_object *source_below(json_object *source, const char *folder);
char *source_location(json_object *source); // "s3://bucket/prefix", "pvc://claim/path"
bool source_has_commits(json_object *source);
char *data_mount_path(json_object *data);
char *data_input_name(json_object *data);         // as helpers name it in messages and pins
struct texts checkpoint_paths(json_object *spec); // `./outputs/` becomes `outputs`
