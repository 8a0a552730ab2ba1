// A line of the kernel's table of sockets.
#include "helper/launch/connections.c" // NOLINT(bugprone-suspicious-include): fuzz targets link no program
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    autofree char *line = text_copy_bytes((const char *)data, length);
    struct connection found;
    if (connection_parse(&found, line))
        REQUIRE(*found.local && *found.remote && found.local_port <= UINT16_MAX &&
                found.remote_port <= UINT16_MAX);
    return 0;
}
