// How the pods of an attempt pass a generation's files on to each other while they prepare.
//
// The pods form a ring by rank. Each file starts at the rank that wrote it, which alone reads it from the
// store if no pod near it has it, and every other pod takes it from the one before. So no pod sends more
// than one copy of anything, whoever wrote what.
#pragma once

#include <ffdl/checkpoint.h>

#define PEER_REQUEST_FILES 256
#define PEER_REQUEST_LIMIT (8 * KIB)
#define PEER_REPLY_LIMIT ((int64_t)(32 * MIB))
#define PEER_BATCH_SIZE ((int64_t)MIB) // files go in one reply while they fit in this
#define PEER_HOLD SECONDS(1)           // for which a pod keeps a request that it cannot answer yet

// Asks for the bytes of these files, one after the other. With none, it asks whether rank 0 has committed the
// start of the attempt.
struct peer_request {
    const char *roster;
    bool waits;     // also for what the pod has yet to fetch itself
    int64_t offset; // within the first file
    int64_t copy;   // that the bytes before the offset came from
    uint64_t files[PEER_REQUEST_FILES];
    size_t count;
};

// Of the first file. The bytes that a pod sends may end anywhere.
enum peer_answer {
    PEER_FAILED,
    PEER_SENDS,
    PEER_NOT_YET,
    PEER_LACKS,
    PEER_STARTED_OVER, // it has dropped that copy
};

struct peer_reply {
    enum peer_answer answer;
    int64_t copy;
    int64_t duration;
};

RETURNS_MEMORY json_object *peer_request_write(const struct peer_request *request);
// The request borrows from the JSON.
bool peer_request_read(struct peer_request *empty_request, json_object *json);
uint64_t peer_file_id(const struct entry *entry); // of its path and bytes

// ---- What a pod offers. Any thread may call these.

struct offers;

// Where a generation's file is on the disk.
struct locator {
    char *(*locate)(const void *context, const char *name);
    const void *context;
};

struct offered_bytes {
    struct peer_reply reply;
    struct buffer batch;
    int file; // or else `length` bytes of this, from the request's offset
    int64_t length;
};

RETURNS_MEMORY struct offers *offers_create(void);
void offers_free(struct offers *self);
void offers_clear(struct offers *self);
void offers_note_start(struct offers *self, const char *roster); // it is committed
// The files that are there, as `is_fresh` tells, and those that will come.
void offers_list(struct offers *self, const struct listing *wanted, struct locator locator);
// The first bytes of a file are in this one, of which it keeps its own descriptor.
void offers_note_part(struct offers *self, const struct entry *entry, int file, int64_t length);
void offers_drop_part(struct offers *self);
void offers_note_whole(struct offers *self, const struct entry *entry);
// `is_preparing`: the pod may get more. It waits for that, for at most `hold`.
void offers_read(struct offers *self, const struct peer_request *request, bool is_preparing, int64_t hold,
                 struct offered_bytes *empty_bytes);
void offered_bytes_free(struct offered_bytes *bytes);

// ---- Fetching

struct order;

struct peer_call {
    const struct order *order;
    int64_t rank; // to ask
    const struct store_observer *observer;
    object_writer *write; // if it fails, so does the peer
    void *context;
    struct peer_request request;
};

struct peer_link {
    // Fails only if the observer cancels it.
    bool (*ask)(void *context, const struct peer_call *call, struct peer_reply *reply, struct error *error);
    void *context;
};

// One pod's place among those of the order.
struct ring {
    const struct order *order;
    int64_t rank;
    struct offers *offers;
    struct peer_link link;
    const struct store_observer *observer;
};

// Waits for about PEER_HOLD to hear that the attempt's start is committed, which spares polling the store.
bool ring_await_start(const struct ring *ring, enum peer_answer *answer, struct error *error);
// Fetches the files that are not `is_fresh`, and checks each against the listing, and offers them all. The
// store serves whatever peers do not.
bool ring_fetch(const struct ring *ring, struct object_store *store, const struct listing *wanted,
                struct locator locator, struct error *error);
