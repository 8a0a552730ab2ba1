// The operator's order: what should be true.
// A helper only moves forward through (attempt, step), and ignores an order that is behind it. So a
// call that is late, repeated or from a deposed leader can start nothing twice. Two exceptions: a PREPARE
// of the same attempt with another roster starts the preparation again, and a RUN may change stack_interval.
#pragma once

#include <ffdl/protocol/grant.h>

#define ROLE_OF_LEARNERS "learner"

enum step {
    STEP_REPORT,  // nothing new is asked; attempt is 0
    STEP_PREPARE, // no earlier attempt runs anywhere: restore checkpoints, resolve peers, write their files
    STEP_RUN,     // start the command, unless it has been started for this attempt
    STEP_STOP,    // end the command, or never start it; then flush results and checkpoints
};

// A pod that takes part in an attempt: the learners by rank, then each role's pods.
struct peer {
    char *role;
    char *host; // "<pod>.<service>"
    char *address;
    char *node;
    char *public_key;   // from that pod's report
    int64_t port_block; // 0 unless it is on its node's network
};

// Pods on their node's network share its ports. So each helper takes the first free one of a few blocks that
// follow from its pod's UID, and the operator tries those in turn.
#define FIRST_HOST_PORT 61000 // above Linux's ephemeral ports, and Kubernetes' node ports
#define LAST_HOST_PORT 64999
#define PORT_BLOCK_CHOICES 4
// The last is for scripts that take the port after the launcher's.
enum block_port { PORT_OF_SYNC, PORT_OF_SHELL, PORT_OF_LAUNCHER, PORT_TO_SPARE, PORT_BLOCK_SIZE };

int first_port_block(const char *pod_uid); // the other choices follow it
int peer_port(const struct peer *peer, enum block_port which, int usual);

#define PIN_LIMIT 34   // the code, the checkpoint and each of data[]
#define COMMIT_SIZE 65 // 40 or 64 lower-case hex digits, and the NUL

// The commit of a git or Hub source, or a digest in that form of what an S3 or HTTP source held.
struct pin {
    char *input; // "code", "data <name>" or "checkpoint"
    char *commit;
};

struct pins {
    struct pin *items;
    size_t count;
};

// Which generation of checkpoints an attempt begins from. All zero: the one that the store calls its head.
struct restoration {
    int64_t rejected;   // take the confirmed one before this, on which an attempt has failed
    int64_t reinstated; // take this one after all
    bool was_cut_short; // the last attempt lost a pod or a process, so a volume may hold half of a save
};

// For a job that names no store, or reads one that named none. It comes with every step, and is taken even
// from an order that is behind.
struct claim_order {
    bool has_store;          // the results are stored from now on, and for good
    int64_t forgone_attempt; // that is to end without a store, or without a refused upload of no results
    // The operator signs these for each pod, and sends only the access.
    struct grant grant;
    struct claim_access access;
};

struct order {
    int64_t attempt;
    int64_t step;
    char *roster;               // a digest of the peers and their pods' UIDs
    LIST_OF(struct peer) peers; // with PREPARE; a helper keeps them across its own restarts
    struct restoration restore; // with PREPARE
    bool is_last;               // with STOP: no attempt follows
    struct pins pins;           // with every step, and taken even from an order that is behind
    bool pins_content;          // the same: this operator pins S3 and HTTP sources too
    int64_t stack_interval;     // with RUN: milliseconds between looks at the command's stacks; 0 for none
    struct claim_order claim;

    // With every step, for the pod that is called, if its setup has `takes_ranks`: it is learner N of this
    // attempt, and so peers[N - 1]. With 0 it is a spare, which runs nothing. A new roster may change it.
    int64_t learner;
    int64_t generation; // for a spare, and taken even from an order that is behind: the newest committed one
};

extern const struct record_type pin_type, order_type;

// What an order with peers gives the pod that is called.
struct membership {
    int64_t learner;
    int64_t learners;
    int64_t pods; // with those of other roles
};

struct membership order_membership(const struct order *order);
// The name by which commands know it. A learner's ends with its rank, whichever pod holds that.
RETURNS_MEMORY char *peer_name(const struct order *order, const struct peer *peer);
