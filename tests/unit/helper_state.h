// A real helper keeps its state until its process ends. One in a test must free it.
#pragma once

#include <ffdl/helper/lifecycle.h>

static inline void helper_state_clear(struct helper_state *state) {
    record_clear(&order_type, &state->order);
    record_clear(&helper_progress_type, &state->progress);
    record_clear(&order_type, &state->work.order);
    record_clear(&ending_type, &state->work.ending);
    trouble_clear(&state->setback);
    *state = (struct helper_state){state->settings};
}
