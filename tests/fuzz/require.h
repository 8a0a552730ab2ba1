#pragma once

#include <stdlib.h>

// A macro, so that a report's stack names the line.
#define REQUIRE(holds) ((holds) ? (void)0 : abort())
