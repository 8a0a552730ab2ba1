// One attempt's output. A thread relays it to the container's output and to the log, and keeps its tail.
#pragma once

#include <ffdl/protocol/agent.h>

struct relay;

// Gives the one pipe for the command's stdout and stderr, which keeps their order, and makes the container's
// log the same as the stored one. Counts up `wake`, an eventfd, when it has news.
struct relay *relay_start(const struct agent_order *order, int wake, int *output, struct error *error);
void relay_finish(struct relay *relay,
                  const char *how_it_ended); // it takes what has been written, and no more
bool relay_is_done(const struct relay *relay);
// Fills in the output's part of the status. Returns whether there has been news since the last call.
bool relay_describe(struct relay *relay, struct agent_status *status);
void relay_free(struct relay *relay); // once it is done
void relay_announce_death(int64_t attempt);
