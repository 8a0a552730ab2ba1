// The learner's /etc/hosts, through which peers' names give their addresses with no wait for DNS.
#pragma once

#include <ffdl/protocol/order.h>

// `old` with the order's peers in place of those of an earlier order. `domain` is the first of the resolver's
// search list, or NULL.
char *hosts_with_peers(const char *old, const struct order *order, const char *domain);
// `old` with `name` for this address alone. Nodes often give their own name a loopback address, and Gloo
// listens on whatever the host name gives.
char *hosts_with_own_name(const char *old, const char *name, const char *address);
