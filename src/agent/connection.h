// The socket to the helper, and the record that outlasts this process.
#pragma once

#include <ffdl/protocol/agent.h>

struct helper_connection {
    const char *run_dir;
    int socket; // or -1
    int record;
    int failed_connections;
    bool is_status_owed;
};

// Gives the status that an earlier agent in this pod left, or a new one.
bool connection_open(struct helper_connection *self, const char *run_dir, struct agent_status *status,
                     struct error *error);
bool connection_record(struct helper_connection *self, const struct agent_status *status, bool durably);
void connection_receive(struct helper_connection *self,
                        struct agent_order *order); // connects if need be; keeps the newest
void connection_send(struct helper_connection *self, const struct agent_status *status); // if it is owed
int connection_retry_delay(const struct helper_connection *self);
