// Keeps one job's mirror in step: from its pods while they run, and from its store when they have stopped.
#pragma once

#include <ffdl/plugin/cluster.h>

// Its files go to a folder of its name in `root`.
struct follower *follower_open(struct cluster *cluster, const char *operand, int root, struct error *error);
// Tells of failures, and tries again when it is next called.
void follower_step(struct follower *follower, struct cluster *cluster, const struct invocation *invocation);
bool follower_is_done(const struct follower *follower);
bool follower_has_failed(const struct follower *follower); // to read the store, when it last tried
void follower_free(struct follower *follower);
