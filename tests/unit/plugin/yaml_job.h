// Jobs from YAML, as the plugin reads them.
#pragma once

#include "testing.h"

#include <ffdl/plugin/cluster.h>

json_object *yaml_job(struct job *job, const char *text); // gives the object too
