#pragma once

#include <ffdl/protocol/agent.h>

void share_scratch(const struct share_request *request);
