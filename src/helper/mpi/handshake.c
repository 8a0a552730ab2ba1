#include "handshake.h"

#include <ffdl/helper/pod.h>

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>

#define NONCE_SIZE 32
#define SIGNATURE_LENGTH 88 // in base64
#define HANDSHAKE_PATIENCE SECONDS(10)

struct handshake {
    int connection;
    const struct shell_party *party;
    int64_t deadline;
    struct buffer transcript; // all that both sides know, and sign
    struct error *error;
};

static void handshake_clear(struct handshake *handshake) {
    buffer_free(&handshake->transcript);
}
#define autohandshake CLEANUP(handshake_clear) struct handshake

static struct handshake begin(int connection, const struct shell_party *party, uint32_t callee,
                              struct error *error) {
    struct handshake handshake = {connection, party, time_monotonic() + HANDSHAKE_PATIENCE, .error = error};
    buffer_printf(&handshake.transcript, SHELL_HELLO " %" PRId64 " %s %" PRIu32 "\n", party->order->attempt,
                  text_or(party->order->roster, ""), callee);
    return handshake;
}

static bool transfer(struct handshake *handshake, short direction, void *bytes, size_t length) {
    for (char *rest = bytes, *end = rest + length; rest < end;) {
        int64_t left = handshake->deadline - time_monotonic();
        if (left <= 0 || poll(&(struct pollfd){handshake->connection, direction}, 1, (int)left) == 0)
            return error_set(handshake->error, "the other helper is silent");
        size_t wanted = (size_t)(end - rest);
        ssize_t done = direction == POLLIN
                           ? recv(handshake->connection, rest, wanted, MSG_DONTWAIT)
                           : send(handshake->connection, rest, wanted, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (done == 0 || (done < 0 && errno != EAGAIN && errno != EINTR))
            return error_set(handshake->error, "the other helper hung up");
        rest += GREATER(done, 0);
    }
    return true;
}

static bool say(struct handshake *handshake, const void *bytes, size_t length) {
    buffer_append(&handshake->transcript, bytes, length);
    return transfer(handshake, POLLOUT, (void *)bytes, length);
}

static bool hear(struct handshake *handshake, void *bytes, size_t length) {
    bool is_heard = transfer(handshake, POLLIN, bytes, length);
    buffer_append(&handshake->transcript, bytes, is_heard ? length : 0);
    return is_heard;
}

static bool say_number(struct handshake *handshake, uint32_t number) {
    return say(handshake, &(uint32_t){htonl(number)}, sizeof number);
}

static bool hear_number(struct handshake *handshake, uint32_t *number) {
    bool is_heard = hear(handshake, number, sizeof *number);
    *number = ntohl(*number);
    return is_heard;
}

static bool say_nonce(struct handshake *handshake) {
    char nonce[NONCE_SIZE];
    if (getentropy(nonce, sizeof nonce) != 0)
        return error_from_errno(handshake->error, "the kernel gives no random bytes");
    return say(handshake, nonce, sizeof nonce);
}

static bool hear_nonce(struct handshake *handshake) {
    return hear(handshake, (char[NONCE_SIZE]){0}, NONCE_SIZE);
}

// The callee's transcript is shorter than any caller's, so neither signature can serve as the other.
static bool say_signature(struct handshake *handshake) {
    const struct buffer *transcript = &handshake->transcript;
    autofree char *signature = signer_sign(handshake->party->signer, transcript->data, transcript->length);
    return say(handshake, signature, SIGNATURE_LENGTH);
}

static bool hear_signature(struct handshake *handshake, uint32_t rank) {
    const struct order *order = handshake->party->order;
    char signature[SIGNATURE_LENGTH + 1] = "";
    size_t signed_length = handshake->transcript.length;
    if (!hear(handshake, signature, SIGNATURE_LENGTH))
        return false;
    const struct peer *peer = rank < order->peers.count ? &order->peers.items[rank] : NULL;
    return (peer && text_equal(peer->role, ROLE_OF_LEARNERS) &&
            signature_is_valid(peer->public_key, signature, handshake->transcript.data, signed_length)) ||
           error_set(handshake->error, "the other side has not the key of a learner of this attempt");
}

bool shell_handshake_call(int connection, const struct shell_party *party, uint32_t callee,
                          const char *command, struct error *error) {
    autohandshake call = begin(connection, party, callee, error);
    if (!say(&call, SHELL_HELLO, strlen(SHELL_HELLO)) || !say_nonce(&call) ||
        !say_number(&call, party->rank) || !hear_nonce(&call) || !hear_signature(&call, callee)) {
        error->code = EAGAIN;
        return false;
    }
    return say_number(&call, (uint32_t)strlen(command)) && say(&call, command, strlen(command)) &&
           say_signature(&call);
}

static bool hear_command(struct handshake *answer, char **command) {
    char hello[sizeof SHELL_HELLO] = "";
    uint32_t caller = 0, length = 0;
    if (!hear(answer, hello, strlen(SHELL_HELLO)))
        return false;
    if (!text_equal(hello, SHELL_HELLO))
        return error_set(answer->error, "the caller is no helper of this version");
    if (!hear_nonce(answer) || !hear_number(answer, &caller) || !say_nonce(answer) ||
        !say_signature(answer) || !hear_number(answer, &length))
        return false;
    if (length > SHELL_COMMAND_LIMIT)
        return error_set(answer->error, "the command is over the limit of 128 KiB");
    *command = allocate(length + 1);
    return hear(answer, *command, length) && hear_signature(answer, caller);
}

char *shell_handshake_answer(int connection, const struct shell_party *party, struct error *error) {
    autohandshake answer = begin(connection, party, party->rank, error);
    autofree char *command = NULL;
    return hear_command(&answer, &command) ? STEAL(command) : NULL;
}
