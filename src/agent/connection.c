#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define EAGER_CONNECTIONS 500

bool connection_open(struct helper_connection *self, const char *run_dir, struct agent_status *status,
                     struct error *error) {
    *self = (struct helper_connection){.run_dir = run_dir, .socket = -1};
    autofree char *path = text_format("%s/" AGENT_RECORD_NAME, run_dir);
    self->record = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (self->record < 0)
        return error_from_errno(error, "cannot open %s", path);
    if (fcntl(self->record, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return error_from_errno(error, "another agent runs in this pod: cannot lock %s", path);
    fchmod(self->record, 0644); // whatever the umask, the helper reads it
    if (!agent_status_accept(status, pread(self->record, status, sizeof *status, 0)))
        *status = (struct agent_status){.version = AGENT_PROTOCOL_VERSION};
    status->shared = 0;
    return connection_record(self, status, false) || error_from_errno(error, "cannot write %s", path);
}

// In place, so that it still works when the command has filled the disk.
bool connection_record(struct helper_connection *self, const struct agent_status *status, bool durably) {
    self->is_status_owed = true;
    return pwrite(self->record, status, sizeof *status, 0) == (ssize_t)sizeof *status &&
           (!durably || fdatasync(self->record) == 0);
}

static void connect_to_helper(struct helper_connection *self) {
    self->socket = connect_in_folder(self->run_dir, AGENT_SOCKET_NAME, SOCK_NONBLOCK);
    self->failed_connections = LESSER(self->failed_connections + 1, EAGER_CONNECTIONS);
    self->is_status_owed = true;
}

// The helper takes a closed socket for the agent's death, so only its own hanging up closes it here.
void connection_receive(struct helper_connection *self, struct agent_order *order) {
    if (self->socket < 0)
        connect_to_helper(self);
    while (self->socket >= 0) {
        struct agent_order received;
        ssize_t length = recv(self->socket, &received, sizeof received, MSG_TRUNC);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length <= 0) {
            close_descriptor(&self->socket);
        } else if (length == (ssize_t)sizeof received && received.version == AGENT_PROTOCOL_VERSION) {
            *order = received;
            self->failed_connections = 0;
            self->is_status_owed = true; // which shows the helper that this thread is not stuck
        }
    }
}

void connection_send(struct helper_connection *self, const struct agent_status *status) {
    if (self->socket >= 0 && self->is_status_owed)
        self->is_status_owed = send(self->socket, status, sizeof *status, MSG_NOSIGNAL) < 0;
}

// The helper's container starts a moment after this one; only a longer absence is waited out slowly.
int connection_retry_delay(const struct helper_connection *self) {
    return self->failed_connections < EAGER_CONNECTIONS ? 10 : 250;
}
