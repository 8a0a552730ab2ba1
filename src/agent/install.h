// What the init container puts into RUN_DIR.
#pragma once

#include <ffdl/base.h>

bool install(const char *folder, struct error *error);
bool has_installed_hosts(const char *folder); // as this container's /etc/hosts
