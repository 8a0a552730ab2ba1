// Waiting until the other pods' names give their current addresses. It blocks.
#pragma once

#include <ffdl/helper/pod.h>
#include <ffdl/helper/storage.h>

// Zero knows no peer.
struct resolver {
    struct texts resolved; // "name address" of each peer of the last roster that was seen to be right
    unsigned probes;
};

// False if the observer cancelled it. The observer hears of a long wait as trouble.
bool peers_await(struct resolver *resolver, const struct own_pod *pod, const struct order *order,
                 const struct storage_observer *observer);
