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
#include <unistd.h>

#define HANDSHAKES_AT_ONCE 64 // in each direction; more callers wait their turn
#define RETRY_PAUSE 20
#define CONNECT_SECONDS 5

struct session;

// A socket, and what is done for each who connects to it.
struct listener {
    struct shell *shell;
    int socket;
    void (*serve)(const struct session *session);
    sem_t slots;
};

struct shell {
    const struct own_pod *pod;
    const struct signer *signer;
    struct listener for_own_learner, for_peers;
    pthread_mutex_t lock;
    struct order order; // empty once it is to stop
};

// A session that is being opened.
struct session {
    struct listener *listener;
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
static bool may_try_again(const struct session *session) {
    struct shell *shell = session->listener->shell;
    poll(NULL, 0, RETRY_PAUSE);
    pthread_mutex_lock(&shell->lock);
    bool is_current = shell->order.attempt > 0 && shell->order.attempt == session->order.attempt;
    pthread_mutex_unlock(&shell->lock);
    return is_current && time_monotonic() < session->deadline;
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

// By its address, or by any name that /etc/hosts gives it.
static bool is_named(const struct order *order, const struct peer *peer, const char *name) {
    const char *host = text_or(peer->host, "");
    autofree char *pod_name = text_copy_bytes(host, strcspn(host, "."));
    autofree char *start = text_contains(name, ".svc.") ? text_copy(host) : peer_name(order, peer);
    return text_equal(name, peer->address) || text_equal(name, pod_name) ||
           (text_starts_with(name, start) && strchr(".", name[strlen(start)]));
}

static const struct peer *find_learner(const struct session *session, const char *name) {
    const struct peer *own = pod_own_peer(session->listener->shell->pod, &session->order);
    return LIST_FIND(
        peer, session->order.peers,
        text_equal(peer->role, ROLE_OF_LEARNERS) &&
            (is_named(&session->order, peer, name) || (peer == own && text_equal(name, "localhost"))));
}

static int call_peer(const struct session *session, const struct peer *peer, const char *command,
                     struct error *error) {
    uint32_t rank = (uint32_t)(peer - session->order.peers.items);
    int port = peer_port(peer, PORT_OF_SHELL, session->listener->shell->pod->shell_port);
    do {
        int connection = open_tcp(text_or(peer->address, ""), port, false, error);
        if (connection < 0)
            continue;
        if (shell_handshake_call(connection, &session->party, rank, command, error))
            return connection;
        close(connection);
        if (error->code != EAGAIN)
            break;
    } while (may_try_again(session));
    return -1;
}

static void serve_own_learner(const struct session *session) {
    size_t limit = SHELL_HOST_LIMIT + 1 + SHELL_COMMAND_LIMIT;
    autofree char *host = allocate(limit + 2); // with a NUL for each of its two texts
    if (poll(&(struct pollfd){session->socket, POLLIN}, 1, SHELL_PATIENCE) <= 0 ||
        recv(session->socket, host, limit, MSG_DONTWAIT) <= 0)
        return;
    const struct peer *peer = find_learner(session, host);
    struct error error = {.message = "the attempt is being stopped"};
    autoclose int connection = peer ? call_peer(session, peer, host + strlen(host) + 1, &error) : -1;
    if (connection >= 0) {
        send_with_descriptor(session->socket, &(char){SHELL_CONNECTED}, 1, connection);
        return;
    }
    bool is_foreign = !peer && session->order.attempt > 0;
    autofree char *reply = text_format("%c%s", is_foreign ? SHELL_FOREIGN_HOST : SHELL_FAILED, error.message);
    send(session->socket, reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// The order to run may reach the caller's pod before this one.
static bool hand_to_agent(const struct session *session, const char *command) {
    do {
        autoclose int server =
            connect_in_folder(session->listener->shell->pod->run_dir, SHELL_SERVER_NAME, SOCK_NONBLOCK);
        if (server >= 0 && send_with_descriptor(server, command, strlen(command) + 1, session->socket))
            return true;
    } while (may_try_again(session));
    return false;
}

static void serve_peer(const struct session *session) {
    if (session->order.attempt == 0)
        return;
    struct error error;
    autofree char *command = shell_handshake_answer(session->socket, &session->party, &error);
    if (command && hand_to_agent(session, command))
        return;
    if (command)
        error_set(&error, "learner %" PRIu32 " is not running this attempt", session->party.rank + 1);
    log_warning("refused a remote command", "cause", error.message);
    autobuffer refusal = {0};
    shell_refusal_append(&refusal, error.message);
    send(session->socket, refusal.data, refusal.length, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void *open_session(void *argument) {
    autofree struct session *session = argument;
    struct shell *shell = session->listener->shell;
    pthread_mutex_lock(&shell->lock);
    record_copy(&order_type, &session->order, &shell->order);
    pthread_mutex_unlock(&shell->lock);
    session->party = (struct shell_party){shell->signer, &session->order,
                                          (uint32_t)pod_rank(shell->pod, session->order.learner)};
    int64_t patience = SECONDS(shell->pod->setup.remote_shell_seconds);
    session->deadline = time_monotonic() + (patience > 0 ? patience : SHELL_PATIENCE);
    session->listener->serve(session);
    close(session->socket);
    record_clear(&order_type, &session->order);
    sem_post(&session->listener->slots);
    return NULL;
}

static void *accept_callers(void *argument) {
    struct listener *listener = argument;
    for (;;) {
        int caller = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0) {
            poll(NULL, 0, RETRY_PAUSE);
            continue;
        }
        TEMP_FAILURE_RETRY(sem_wait(&listener->slots));
        struct session *session = allocate(sizeof *session);
        *session = (struct session){listener, caller};
        struct error ignored;
        if (!thread_start(open_session, session, &ignored))
            open_session(session);
    }
    return NULL;
}

static bool start_listener(struct listener *listener, struct error *error) {
    return listener->socket >= 0 && sem_init(&listener->slots, 0, HANDSHAKES_AT_ONCE) == 0 &&
           thread_start(accept_callers, listener, error);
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

struct shell *shell_start(const struct own_pod *pod, const struct signer *signer, int port,
                          const struct order *order, struct error *error) {
    // Its threads last as long as the process.
    static struct shell the_shell = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct shell *shell = &the_shell;
    shell->pod = pod;
    shell_follow(shell, order);
    shell->signer = signer;
    shell->for_own_learner = (struct listener){
        shell, listen_in_folder(pod->run_dir, SHELL_CALLS_NAME, 0, error), serve_own_learner};
    shell->for_peers = (struct listener){shell, listen_for_peers(pod, port, error), serve_peer};
    return start_listener(&shell->for_own_learner, error) && start_listener(&shell->for_peers, error) ? shell
                                                                                                      : NULL;
}
