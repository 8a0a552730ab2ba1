// Whether this pod's command has ever been connected to another learner's.
#pragma once

#include <ffdl/helper/pod.h>

struct helper;

void contact_follow(struct helper *helper); // looks again when that is due, and once the command has ended
enum contact contact_describe(const struct helper *helper, int64_t step); // for the report

// ---- connections.c

struct connection {
    char local[46], remote[46]; // an IPv4 address in IPv6's form is given in its own
    int local_port, remote_port;
};

// A line of /proc/net/tcp or tcp6. False unless it is of a connection that is, or was, established.
bool connection_parse(struct connection *connection, const char *line);
