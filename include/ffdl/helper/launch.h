// What lets an attempt's commands find each other: variables, files and names. And whether they did.
#pragma once

#include <ffdl/helper/lifecycle.h>
#include <ffdl/helper/storage/session/options.h>

// The command's variables, MPI's hostfiles, the rendezvous file, and with `has_our_hosts` /etc/hosts.
bool launch_write_files(const struct own_pod *pod, const struct order *order, bool has_our_hosts,
                        struct error *error);

// Zero knows no peer.
struct resolver {
    struct texts resolved; // "name address" of each peer of the last roster that was seen to be right
    unsigned probes;
};

// Blocks until the other pods' names give their current addresses. False if the observer cancelled it. The
// observer hears of a long wait as trouble.
bool peers_await(struct resolver *resolver, const struct own_pod *pod, const struct order *order,
                 const struct storage_observer *observer);

// ---- Whether this pod's command has ever been connected to another learner's

struct contact_watch {
    int64_t due_time;         // 0 before the attempt's first
    int64_t look_time, opens; // of the last look
};

// Looks now and then, and once the command has ended. It notes what it sees in the progress. Returns when to
// call again, or INT64_MAX.
int64_t contact_follow(const struct own_pod *pod, struct helper_state *state, struct contact_watch *watch);
enum contact contact_describe(const struct own_pod *pod, const struct helper_state *state,
                              int64_t step); // for the report
