// Whether this pod's command has ever been connected to another learner's.
#pragma once

#include <ffdl/helper/lifecycle.h>

// Looks again at `look_time`, which it moves on, and once the command has ended. It notes what it sees in the
// progress. Returns when to call again, or INT64_MAX.
int64_t contact_follow(const struct own_pod *pod, struct helper_state *state, int64_t *look_time);
enum contact contact_describe(const struct own_pod *pod, const struct helper_state *state,
                              int64_t step); // for the report
