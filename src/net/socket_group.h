// Sockets that are attended to together, and can rest together. A process that wakes for each event finds
// the processor's caches cold each time, and spends several times what the same events cost in a batch.
#pragma once

#include <ffdl/net.h>

struct socket_group;

// on_ready gets poll's flags. on_drained follows a batch of such calls, once no socket is ready, and
// returns for how many milliseconds the group is to rest.
struct socket_group *socket_group_create(uv_loop_t *loop,
                                         void (*on_ready)(void *context, int socket, uint32_t events),
                                         int64_t (*on_drained)(void *context), void *context);
void socket_group_free(struct socket_group *group); // safe inside on_ready
// A socket that cannot be watched is never ready.
void socket_group_watch(struct socket_group *group, int socket, uint32_t events);
void socket_group_forget(struct socket_group *group, int socket); // before it is closed
