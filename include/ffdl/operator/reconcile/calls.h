// Which helpers of a job are called, with what order, and what their answers leave in each pod's sync_state.
#pragma once

#include <ffdl/job/observed.h>

#include <uthash.h>

// A pod's helper. It is remembered for as long as its pod exists or its attempt lasts.
struct callee {
    UT_hash_handle hh;
    const struct calls *calls;
    void *transport; // of whoever makes the calls
    struct sync_state sync;
    char *address;               // NULL while it is not to be called
    int first_block;             // as in its pod
    int choice;                  // the block that is called, counted from that
    char *first_failure;         // at the first block, while the others are tried
    int64_t learner, generation; // of its order
    int64_t sent_time;
    int64_t sequence;
    int failures; // in a row
    bool is_held; // a call is in flight, and lets the helper wait
    bool is_marked;
    char pod_uid[];
};

// NULL while a job has no callee.
struct calls {
    struct callee *callees;
    struct order order;
    int64_t ask_after;
};

struct call_target {
    char *pod_uid;
    char *address;
    int port_block;
    int64_t learner, generation; // of its order
};

// What a plan asks for, with nothing that points into the caches.
struct call_plan {
    LIST_OF(struct call_target) targets;
    struct order order;
    int64_t ask_after;
};

struct call_changes {
    LIST_OF(struct callee *) redirected; // end the call in flight, and start another if there is an address
    LIST_OF(void *) forgotten;           // the transports of callees that are gone
};

void calls_direct(struct calls **slot, const struct call_plan *plan, struct call_changes *changes);
// Sets the `sync` of each observed pod, adds the departures, and forgets every other callee.
void calls_observe(struct calls **slot, const struct job *job_or_null, struct observed *observed,
                   struct call_changes *changes);
void call_changes_clear(struct call_changes *changes);

// ---- One call. The next follows as soon as it has ended.

struct call_outcome {
    bool is_news;   // the job is to be planned again
    bool backs_off; // the next call waits, the longer the more `failures` there are
};

// Their texts are borrowed.
struct order callee_order(const struct callee *callee);
struct sync_call callee_begin_call(struct callee *callee, int64_t progress_delay, int64_t now);
int callee_port(const struct callee *callee, int usual);
struct call_outcome callee_take_report(struct callee *callee, struct report *report,
                                       int64_t now); // and empties it
struct call_outcome callee_take_failure(struct callee *callee, const char *failure);
// The helper took the call for a repeat, since it has accepted that sequence.
struct call_outcome callee_take_repeat(struct callee *callee, int64_t accepted);

#define FAILURE_OTHER_POD "Another pod answers at its address"
