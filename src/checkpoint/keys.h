#pragma once

#include <ffdl/checkpoint.h>

#define COMMIT_VERSION 1
