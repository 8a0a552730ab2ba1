// A stand-in for the calls between pods. Their own code asks and answers, and they take turns by a seed.
#pragma once

#include <ffdl/helper/checkpoints/peers.h>

#define NETWORK_PODS 128

// How a pod answers.
enum nature {
    NATURE_HONEST,
    NATURE_DEAD,      // or of a release that serves nothing
    NATURE_STALLING,  // it is never ready
    NATURE_TRICKLING, // a byte at a time
    NATURE_LYING,     // a bit of each reply is wrong
    NATURE_BOASTING,  // it says yes to everything, and sends too much
    NATURE_FLAKY,     // now one of those, now honest, and now cut off in a reply
    NATURE_COUNT,
};

struct peer_network {
    uint64_t *seed;
    struct network_pod {
        struct offers *offers;
        enum nature nature;
        int64_t sent_bytes, calls, waited;
    } pods[NETWORK_PODS];
    int64_t relayed_parts; // replies from a file that was still arriving
    struct turns *turns;
};

struct peer_link peer_network_link(struct peer_network *network);
// Returns once `run` has for each rank.
void peer_network_run(struct peer_network *network, int pods, void (*run)(void *context, int rank),
                      void *context);
void peer_network_yield(struct peer_network *network); // harmless outside a run
