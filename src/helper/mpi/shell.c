#include "handshake.h"

#include <ffdl/helper/mpi.h>
#include <ffdl/helper/pod.h>
#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#define HANDSHAKES_AT_ONCE 64 // in each direction; more callers wait their turn
#define RETRY_PAUSE 20
#define CONNECT_SECONDS 5

struct opening;

// A listener, and what is done for each who connects to it.
struct door {
    struct shell *shell;
    int listener;
    void (*serve)(const struct opening *opening);
    sem_t places;
};

struct shell {
    const struct own_pod *pod;
    struct signer *signer;
    struct door for_own_learner, for_peers;
    pthread_mutex_t lock;
    struct order order; // empty once it is to stop
};

// A session that is being opened.
struct opening {
    struct door *door;
    int socket;
    struct order order;
    struct shell_party party;
    int64_t deadline;
};

void shell_follow(struct shell *shell, const struct order *order) {
    pthread_mutex_lock(&shell->lock);
    if (order->step == STEP_STOP || !text_equal(order->roster, shell->order.roster)) {
        record_clear(&order_type, &shell->order);
        if (order->step != STEP_STOP)
            record_copy(&order_type, &shell->order, order);
    }
    pthread_mutex_unlock(&shell->lock);
}

// Pauses, and says whether the attempt and the patience have lasted.
static bool may_try_again(const struct opening *opening) {
    struct shell *shell = opening->door->shell;
    poll(NULL, 0, RETRY_PAUSE);
    pthread_mutex_lock(&shell->lock);
    bool is_current = shell->order.attempt > 0 && shell->order.attempt == opening->order.attempt;
    pthread_mutex_unlock(&shell->lock);
    return is_current && time_monotonic() < opening->deadline;
}

// Listens if `is_passive`, and otherwise connects.
static int open_tcp(const char *address, int number, bool is_passive, struct error *error) {
    autofree char *port = text_format("%d", number);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found;
    if (getaddrinfo(address, port, &hints, &found) != 0) {
        error_set(error, "\"%s\" and \"%s\" are not an IP address and a port", address, port);
        return -1;
    }
    int tcp = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = is_passive ? 0 : CONNECT_SECONDS};
    setsockopt(tcp, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(tcp, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (found->ai_family == AF_INET6)
        setsockopt(tcp, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    bool is_open = tcp >= 0 && (is_passive ? bind(tcp, found->ai_addr, found->ai_addrlen) == 0 &&
                                                 listen(tcp, SOMAXCONN) == 0
                                           : connect(tcp, found->ai_addr, found->ai_addrlen) == 0);
    if (!is_open) {
        errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
        error_from_errno(error, "cannot %s port %s of %s", is_passive ? "listen on" : "reach", port, address);
        close_descriptor(&tcp);
    }
    setsockopt(tcp, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof patience);
    freeaddrinfo(found);
    return tcp;
}

// By its address, its pod's name, or any spelling of its name in DNS.
static bool is_named(const struct peer *peer, const char *name) {
    const char *host = text_or(peer->host, "");
    autofree char *pod_name = text_copy_bytes(host, strcspn(host, "."));
    return text_equal(name, peer->address) || text_equal(name, pod_name) ||
           (text_starts_with(name, host) && strchr(".", name[strlen(host)]));
}

static const struct peer *find_learner(const struct opening *opening, const char *name) {
    FOR_EACH (peer, opening->order.peers) {
        bool is_self = peer == opening->order.peers.items + opening->party.rank;
        if (text_equal(peer->role, ROLE_OF_LEARNERS) &&
            (is_named(peer, name) || (is_self && text_equal(name, "localhost"))))
            return peer;
    }
    return NULL;
}

static int call_peer(const struct opening *opening, const struct peer *peer, const char *command,
                     struct error *error) {
    uint32_t rank = (uint32_t)(peer - opening->order.peers.items);
    int port = peer_port(peer, PORT_OF_SHELL, opening->door->shell->pod->shell_port);
    do {
        int connection = open_tcp(text_or(peer->address, ""), port, false, error);
        if (connection < 0)
            continue;
        if (shell_handshake_call(connection, &opening->party, rank, command, error))
            return connection;
        close(connection);
        if (error->code != EAGAIN)
            break;
    } while (may_try_again(opening));
    return -1;
}

static void serve_own_learner(const struct opening *opening) {
    size_t limit = SHELL_HOST_LIMIT + 1 + SHELL_COMMAND_LIMIT;
    autofree char *host = allocate(limit + 2); // with a NUL for each of its two texts
    if (poll(&(struct pollfd){opening->socket, POLLIN}, 1, SHELL_PATIENCE) <= 0 ||
        recv(opening->socket, host, limit, MSG_DONTWAIT) <= 0)
        return;
    const struct peer *peer = find_learner(opening, host);
    struct error error = {.message = "the attempt is being stopped"};
    autoclose int connection = peer ? call_peer(opening, peer, host + strlen(host) + 1, &error) : -1;
    if (connection >= 0) {
        send_with_descriptor(opening->socket, &(char){SHELL_CONNECTED}, 1, connection);
        return;
    }
    bool is_foreign = !peer && opening->order.attempt > 0;
    autofree char *reply = text_format("%c%s", is_foreign ? SHELL_FOREIGN_HOST : SHELL_FAILED, error.message);
    send(opening->socket, reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// The order to run may reach the caller's pod before this one.
static bool hand_to_agent(const struct opening *opening, const char *command) {
    do {
        autoclose int server =
            connect_in_folder(opening->door->shell->pod->run_dir, SHELL_SERVER_NAME, SOCK_NONBLOCK);
        if (server >= 0 && send_with_descriptor(server, command, strlen(command) + 1, opening->socket))
            return true;
    } while (may_try_again(opening));
    return false;
}

static void serve_peer(const struct opening *opening) {
    if (opening->order.attempt == 0)
        return;
    struct error error;
    autofree char *command = shell_handshake_answer(opening->socket, &opening->party, &error);
    if (command && hand_to_agent(opening, command))
        return;
    if (command)
        error_set(&error, "learner %" PRIu32 " is not running this attempt", opening->party.rank + 1);
    log_warning("refused a remote command", "cause", error.message);
    autobuffer refusal = {0};
    shell_refusal_append(&refusal, error.message);
    send(opening->socket, refusal.data, refusal.length, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void *open_session(void *argument) {
    autofree struct opening *opening = argument;
    struct shell *shell = opening->door->shell;
    pthread_mutex_lock(&shell->lock);
    record_copy(&order_type, &opening->order, &shell->order);
    pthread_mutex_unlock(&shell->lock);
    opening->party = (struct shell_party){shell->signer, &opening->order, (uint32_t)shell->pod->ordinal};
    int64_t patience = SECONDS(shell->pod->setup.remote_shell_seconds);
    opening->deadline = time_monotonic() + (patience > 0 ? patience : SHELL_PATIENCE);
    opening->door->serve(opening);
    close(opening->socket);
    record_clear(&order_type, &opening->order);
    sem_post(&opening->door->places);
    return NULL;
}

static void *keep_door(void *argument) {
    struct door *door = argument;
    for (;;) {
        int caller = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0) {
            poll(NULL, 0, RETRY_PAUSE);
            continue;
        }
        TEMP_FAILURE_RETRY(sem_wait(&door->places));
        struct opening *opening = allocate(sizeof *opening);
        *opening = (struct opening){door, caller};
        struct error ignored;
        if (!thread_start(open_session, opening, &ignored))
            open_session(opening);
    }
    return NULL;
}

static bool open_door(struct door *door, struct error *error) {
    return door->listener >= 0 && sem_init(&door->places, 0, HANDSHAKES_AT_ONCE) == 0 &&
           thread_start(keep_door, door, error);
}

// On the address of the sync server.
static int listen_for_peers(const struct own_pod *pod, int port, struct error *error) {
    const char *start = pod->listen + (*pod->listen == '['), *end = strrchr(pod->listen, ':');
    autofree char *address =
        text_copy_bytes(start, end && end > start ? (size_t)(end - start) - (end[-1] == ']') : 0);
    int listener = open_tcp(text_or(address, "::"), port, true, error);
    if (listener < 0 && !*address && error->code == EAFNOSUPPORT)
        listener = open_tcp("0.0.0.0", port, true, error);
    return listener;
}

struct shell *shell_start(const struct own_pod *pod, int port, const struct order *order,
                          struct error *error) {
    static struct shell the_shell = {
        .lock = PTHREAD_MUTEX_INITIALIZER}; // its threads last as long as the process
    struct shell *shell = &the_shell;
    shell->pod = pod;
    shell_follow(shell, order);
    shell->signer = pod_load_key(pod, error);
    if (!shell->signer)
        return NULL;
    shell->for_own_learner =
        (struct door){shell, listen_in_folder(pod->run_dir, SHELL_CALLS_NAME, 0, error), serve_own_learner};
    shell->for_peers = (struct door){shell, listen_for_peers(pod, port, error), serve_peer};
    return open_door(&shell->for_own_learner, error) && open_door(&shell->for_peers, error) ? shell : NULL;
}
