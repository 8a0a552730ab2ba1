// What outlasts the helper, and on shared folders the pod.
#pragma once

#include <ffdl/helper/checkpoints/local.h>

bool saved_state_write(struct checkpoints *self, struct error *error);
bool saved_state_load(struct checkpoints *self); // false if there is none
// Takes over what the primary of shared folders wrote down, and how that attempt's sharers ended.
bool saved_state_inherit(struct checkpoints *self, struct part *ending, bool *have_all_ended);
void saved_state_forget(struct checkpoints *self); // that attempt, but not what the folders hold
bool ending_save(struct checkpoints *self, const struct part *ending, struct error *error);
bool have_sharers_ended(const struct checkpoints *self, struct part *joined);
// How the sharers ended, as if they were one pod. One that has not told counts as killed. True if all have.
bool endings_join(int results, const char *roster, int64_t sharers, int64_t deciders, struct part *joined);
