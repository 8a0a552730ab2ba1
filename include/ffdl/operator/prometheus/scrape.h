#pragma once

#include <ffdl/operator/controller.h>

// The page /metrics. `controller` is NULL on a standby.
void scrape(const struct services *services, const struct controller *controller, bool is_ready,
            struct buffer *text);
