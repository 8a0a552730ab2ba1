#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define EAGER_CONNECTIONS 500

bool link_open(struct link *link, const char *run_dir, struct agent_status *status, struct error *error) {
    *link = (struct link){.run_dir = run_dir, .socket = -1};
    autofree char *path = text_format("%s/" AGENT_RECORD_NAME, run_dir);
    link->record = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (link->record < 0)
        return error_from_errno(error, "cannot open %s", path);
    if (fcntl(link->record, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return error_from_errno(error, "another agent runs in this pod: cannot lock %s", path);
    fchmod(link->record, 0644); // whatever the umask, the helper reads it
    if (!agent_status_accept(status, pread(link->record, status, sizeof *status, 0)))
        *status = (struct agent_status){.version = AGENT_LINK_VERSION};
    status->shared = 0;
    return link_record(link, status, false) || error_from_errno(error, "cannot write %s", path);
}

// In place, so that it still works when the command has filled the disk.
bool link_record(struct link *link, const struct agent_status *status, bool durably) {
    link->is_status_owed = true;
    return pwrite(link->record, status, sizeof *status, 0) == (ssize_t)sizeof *status &&
           (!durably || fdatasync(link->record) == 0);
}

static void connect_to_helper(struct link *link) {
    link->socket = connect_in_folder(link->run_dir, AGENT_SOCKET_NAME, SOCK_NONBLOCK);
    link->failed_connections = LESSER(link->failed_connections + 1, EAGER_CONNECTIONS);
    link->is_status_owed = true;
}

// The helper takes a closed socket for the agent's death, so only its own hanging up closes it here.
void link_receive(struct link *link, struct agent_order *order) {
    if (link->socket < 0)
        connect_to_helper(link);
    while (link->socket >= 0) {
        struct agent_order received;
        ssize_t length = recv(link->socket, &received, sizeof received, MSG_TRUNC);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length <= 0) {
            close_descriptor(&link->socket);
        } else if (length == (ssize_t)sizeof received && received.version == AGENT_LINK_VERSION) {
            *order = received;
            link->failed_connections = 0;
            link->is_status_owed = true; // which shows the helper that this thread is not stuck
        }
    }
}

void link_send(struct link *link, const struct agent_status *status) {
    if (link->socket >= 0 && link->is_status_owed)
        link->is_status_owed = send(link->socket, status, sizeof *status, MSG_NOSIGNAL) < 0;
}

// The helper's container starts a moment after this one; only a longer absence is waited out slowly.
int link_retry_delay(const struct link *link) {
    return link->failed_connections < EAGER_CONNECTIONS ? 10 : 250;
}
