#include "peer_network.h"

#include "testing.h"

#include <stdlib.h>
#include <ucontext.h>

#define STACK_SIZE (512 * KIB)
#define PIECE_SIZE ((int64_t)(700 * KIB))
#define SLOW_CALL SECONDS(1)

struct turns {
    void (*run)(void *context, int rank);
    void *context;
    ucontext_t scheduler, pods[NETWORK_PODS];
    bool has_ended[NETWORK_PODS];
    int current;
};

static struct turns *starting; // makecontext passes no pointer

static void run_pod(void) {
    struct turns *turns = starting;
    turns->run(turns->context, turns->current);
    turns->has_ended[turns->current] = true;
}

static void make_pod(struct turns *turns, int rank, char *stack) {
    getcontext(&turns->pods[rank]);
    turns->pods[rank].uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    turns->pods[rank].uc_link = &turns->scheduler;
    makecontext(&turns->pods[rank], run_pod, 0);
}

static bool take_turn(struct turns *turns, int rank) {
    turns->current = rank;
    if (turns->has_ended[rank])
        return false;
    swapcontext(&turns->scheduler, &turns->pods[rank]);
    return turns->has_ended[turns->current];
}

void peer_network_run(struct peer_network *network, int pods, void (*run)(void *context, int rank),
                      void *context) {
    autofree struct turns *turns = starting = network->turns = allocate(sizeof *turns);
    autofree char *stacks = reallocate(NULL, (size_t)pods, STACK_SIZE);
    turns->run = run;
    turns->context = context;
    for (int rank = 0; rank < pods; rank++)
        make_pod(turns, rank, stacks + (size_t)rank * STACK_SIZE);
    for (int left = pods; left > 0;)
        left -= take_turn(turns, (int)random_below(network->seed, (uint64_t)pods));
    starting = network->turns = NULL;
}

void peer_network_yield(struct peer_network *network) {
    struct turns *turns = network->turns;
    if (turns)
        swapcontext(&turns->pods[turns->current], &turns->scheduler);
}

static void read_content(struct offered_bytes *bytes, int64_t offset) {
    if (bytes->file < 0)
        return;
    autofree char *content = reallocate(NULL, (size_t)bytes->length, 1);
    assert_true(tree_read_at(bytes->file, content, (size_t)bytes->length, offset, &(struct error){0}));
    buffer_append(&bytes->batch, content, (size_t)bytes->length);
}

static void spoil(struct peer_network *network, enum nature nature, struct offered_bytes *bytes) {
    struct buffer *content = &bytes->batch;
    if (nature == NATURE_LYING && content->length > 0)
        content->data[random_below(network->seed, content->length)] ^= 1;
    if (nature == NATURE_TRICKLING || nature == NATURE_STALLING || nature == NATURE_DEAD)
        content->length = LESSER(content->length, (size_t)(nature == NATURE_TRICKLING));
    if (nature == NATURE_FLAKY)
        content->length /= 2;
    if (nature == NATURE_BOASTING)
        buffer_append_text(content, "and a good deal more than that");
    bytes->reply.answer = nature == NATURE_DEAD || nature == NATURE_FLAKY ? PEER_FAILED
                          : nature == NATURE_STALLING                     ? PEER_NOT_YET
                          : nature == NATURE_BOASTING                     ? PEER_SENDS
                                                                          : bytes->reply.answer;
    bytes->reply.duration = nature == NATURE_STALLING || nature == NATURE_TRICKLING ? SLOW_CALL : 1;
}

static bool ask(void *context, const struct peer_call *call, struct peer_reply *reply, struct error *error) {
    struct peer_network *network = context;
    struct network_pod *callee = &network->pods[call->rank];
    peer_network_yield(network);
    autojson *json = peer_request_write(&call->request);
    struct peer_request request;
    assert_true(peer_request_read(&request, json));
    CLEANUP(offered_bytes_free) struct offered_bytes bytes;
    offers_read(callee->offers, &request, !network->turns->has_ended[call->rank], 0, &bytes);
    struct stat status;
    network->relayed_parts +=
        bytes.file >= 0 && fstat(bytes.file, &status) == 0 && status.st_size % (256 * KIB) == 0;
    read_content(&bytes, request.offset);
    enum nature nature = callee->nature;
    if (nature == NATURE_FLAKY)
        nature = random_below(network->seed, 2) ? NATURE_HONEST
                                                : (enum nature)random_below(network->seed, NATURE_COUNT);
    spoil(network, nature, &bytes);
    *reply = bytes.reply;
    error_set(error, "the pod is dead");
    callee->calls++;
    callee->sent_bytes += (int64_t)bytes.batch.length;
    network->pods[network->turns->current].waited += reply->duration;
    for (int64_t sent = 0, size = (int64_t)bytes.batch.length; sent < size; sent += PIECE_SIZE) {
        if (!call->write || !call->write(call->context, bytes.batch.data + sent,
                                         (size_t)LESSER(PIECE_SIZE, size - sent), error)) {
            reply->answer = PEER_FAILED;
            break;
        }
        peer_network_yield(network);
    }
    return true;
}

struct peer_link peer_network_link(struct peer_network *network) {
    return (struct peer_link){ask, network};
}
