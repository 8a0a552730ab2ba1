#pragma once

#include <ffdl/helper/pod.h>

bool helper_serve(const struct own_pod *pod,
                  struct error *error); // until SIGTERM, and then until all is stored
