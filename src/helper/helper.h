#pragma once

#include <ffdl/helper/pod.h>

// Until SIGTERM, and then until all is stored.
bool helper_serve(const struct own_pod *pod, struct error *error);
