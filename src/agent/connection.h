// The socket to the helper, and the record that outlasts this process.
#pragma once

#include <ffdl/protocol/agent.h>

struct link {
    const char *run_dir;
    int socket; // or -1
    int record;
    int failed_connections;
    bool is_status_owed;
};

// Gives the status that an earlier agent in this pod left, or a new one.
bool link_open(struct link *link, const char *run_dir, struct agent_status *status, struct error *error);
bool link_record(struct link *link, const struct agent_status *status, bool durably);
void link_receive(struct link *link, struct agent_order *order);      // connects if need be; keeps the newest
void link_send(struct link *link, const struct agent_status *status); // if it is owed
int link_retry_delay(const struct link *link);
