// The kernel's table of TCP sockets.
#pragma once

#include <ffdl/base.h>

struct connection {
    char local[46], remote[46]; // an IPv4 address in IPv6's form is given in its own
    int local_port, remote_port;
};

// A line of /proc/net/tcp or tcp6. False unless it is of a connection that is, or was, established.
bool connection_parse(struct connection *connection, const char *line);
