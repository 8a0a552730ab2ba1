// The sockets within a pod. The agent uses this file too, so it needs libc alone.
#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(struct sockaddr_un *address, const char *folder, const char *name, int flags) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (snprintf(address->sun_path, sizeof address->sun_path, "%s/%s", folder, name) <
        (int)sizeof address->sun_path)
        return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    errno = ENAMETOOLONG;
    return -1;
}

// The mode is set through the umask, since chmod would follow a symlink that had taken the socket's place.
int listen_in_folder(const char *folder, const char *name, int flags, struct error *error) {
    struct sockaddr_un address;
    int listener = open_socket(&address, folder, name, flags);
    if (listener >= 0)
        remove(address.sun_path);
    mode_t mask = umask(0);
    bool is_bound = listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (is_bound && listen(listener, SOMAXCONN) == 0)
        return listener;
    error_from_errno(error, "cannot listen on %s/%s", folder, name);
    close_descriptor(&listener);
    return -1;
}

int connect_in_folder(const char *folder, const char *name, int flags) {
    struct sockaddr_un address;
    int connection = open_socket(&address, folder, name, flags);
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        close_descriptor(&connection);
    return connection;
}

bool write_patiently(int descriptor, const void *data, size_t length) {
    for (const char *rest = data, *end = rest + length; rest < end;) {
        ssize_t written = write(descriptor, rest, (size_t)(end - rest));
        if (written >= 0)
            rest += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){descriptor, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool send_with_descriptor(int socket, const void *data, size_t length, int descriptor) {
    union descriptor_room room = {.header = {.cmsg_len = CMSG_LEN(sizeof descriptor),
                                             .cmsg_level = SOL_SOCKET,
                                             .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&room.header), &descriptor, sizeof descriptor);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, length},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof room};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)length;
}

ssize_t receive_with_descriptor(int socket, void *data, size_t size, int *descriptor) {
    union descriptor_room room = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof room};
    ssize_t length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *descriptor = -1;
    if (length >= 0 && room.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&room.header), sizeof *descriptor);
    return length;
}
