// No bytes get a command accepted without a learner's key, and none upset `ssh` as its arguments or frames.
// NOLINTBEGIN(bugprone-suspicious-include): fuzz targets link no program
#include "agent/mpi/ssh.c"
#include "helper/mpi/handshake.c"
// NOLINTEND(bugprone-suspicious-include)

#include <fcntl.h>

#define INPUT_LIMIT (64 * KIB) // what a socket holds with nobody reading

// Only ssh_main needs it.
int run_shadowed(const char *run_dir, const char *name, char *const *arguments) {
    (void)run_dir, (void)name, (void)arguments;
    abort();
}

// A connection whose other side has said `data`, and nothing more.
static int connection_saying(const uint8_t *data, size_t length, int *other) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || !file_write_all(ends[1], data, length))
        abort();
    shutdown(ends[1], SHUT_WR);
    *other = ends[1];
    return ends[0];
}

static void check_handshakes(const uint8_t *data, size_t length) {
    static struct signer *signer;
    struct error error;
    if (!signer) {
        autofree char *key = signing_key_generate();
        signer = signer_create(key, &error);
    }
    struct peer peer = {"learner", "a-0.a", "10.0.0.1", (char *)signer_public_key(signer)};
    struct shell_party party = {signer, &(struct order){.attempt = 1, .peers = {&peer, 1}}};
    autoclose int caller = -1;
    autoclose int callee = -1;
    autoclose int answered = connection_saying(data, length, &caller);
    autoclose int called = connection_saying(data, length, &callee);
    if (shell_handshake_answer(answered, &party, &error) ||
        shell_handshake_call(called, &party, 0, "true", &error))
        abort();
}

static void check_frames(const uint8_t *data, size_t length) {
    autoclose int server = -1;
    autoclose int connection = connection_saying(data, length, &server);
    autoclose int nowhere = open("/dev/null", O_WRONLY);
    if (ssh_play_frames(connection, nowhere, nowhere) > UINT8_MAX)
        abort();
}

static void check_arguments(const uint8_t *data, size_t length) {
    autofree char *text = text_copy_bytes(data, length);
    autotexts words = {0};
    for (char *rest = text, *word; (word = strsep(&rest, " "));)
        texts_append(&words, word);
    *LIST_APPEND(words) = NULL;
    struct ssh_call call;
    if (ssh_read_arguments(&call, words.items) && strlen(call.host) + strlen(call.command) > length)
        abort();
    free(call.command);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    length = LESSER(length, INPUT_LIMIT);
    check_handshakes(data, length);
    check_frames(data, length);
    check_arguments(data, length);
    return 0;
}
