// Local code, packed for a ConfigMap.
#pragma once

#include <ffdl/base.h>

// From a folder, an archive or one file. The same files give the same ConfigMap, which has no name yet.
json_object *code_config_map(const char *path, struct error *error);
