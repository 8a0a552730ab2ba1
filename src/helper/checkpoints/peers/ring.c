// Which files a pod asks of whom, and when it turns to the store.
//
// A pod takes files in the order of their distance from where they start. The pod before it has each one
// place earlier, so nobody waits in a circle. That holds only if a pod never puts a file off: what its
// neighbour lacks, it reads from the store at once.
#include "arrival.h"

#include <ffdl/protocol/order.h>

#include <stdlib.h>

#define NEIGHBOURS_ASKED 8 // for a pod's own files
#define FAULT_LIMIT 4      // files that a peer may lack or spoil before it is asked for no more
// A pod waits on its peers for no longer than a very slow store would take.
#define LEAST_PATIENCE SECONDS(30)
#define LEAST_RATE ((int64_t)(8 * KIB)) // bytes a millisecond
#define PATIENCE_PER_FILE 10

enum { FROM_STORE = -1 }; // as a distance: no peer's copy could be checked

struct missing_file {
    const struct entry *entry;
    int32_t distance;
    bool is_done;
};

struct span {
    size_t first, end;
};

struct fetch {
    const struct ring *ring;
    struct object_store *store;
    struct locator locator;
    LIST_OF(struct missing_file) files;
    int64_t patience;
    int64_t peer_bytes, store_bytes;
    int64_t failed_rank;

    struct span asked; // of the peer; it begins with the file that is arriving
    struct arrival arrival;
    struct error refusal; // of what the peer sent

    struct span reading; // from the store
    int64_t earlier_bytes;
    char *key, *path;
};

static void fetch_free(struct fetch *self) {
    arrival_drop(&self->arrival);
    free(self->files.items);
    free(self->key);
    free(self->path);
}

static int64_t rank_before(const struct ring *ring, int64_t places) {
    int64_t pods = (int64_t)ring->order->peers.count;
    return (ring->rank + pods - places % pods) % pods;
}

// The next file of the span that is not there yet, or NULL.
static struct missing_file *peek(const struct fetch *self, struct span *span) {
    while (span->first < span->end && self->files.items[span->first].is_done)
        span->first++;
    return span->first < span->end ? &self->files.items[span->first] : NULL;
}

// ---- From the store

static bool next_download(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct fetch *self = context;
    const struct missing_file *file = peek(self, &self->reading);
    if (!file)
        return true;
    free(self->key);
    free(self->path);
    self->key = entry_key(file->entry);
    self->path = self->locator.locate(self->locator.context, file->entry->path);
    *item = (struct object_item){self->key, file->entry->size, self->reading.first++, .path = self->path};
    return true;
}

static bool on_downloaded(void *context, size_t index, const struct object *object, struct error *error) {
    (void)error;
    struct fetch *self = context;
    self->files.items[index].is_done = true;
    self->store_bytes += object->size;
    offers_note_whole(self->ring->offers, self->files.items[index].entry);
    return true;
}

static bool on_progress(void *context, int64_t bytes) {
    const struct fetch *self = context;
    const struct store_observer *observer = self->ring->observer;
    return observer->progress(observer->context, self->earlier_bytes + bytes);
}

static void on_retrying(void *context, const char *cause) {
    const struct store_observer *observer = ((struct fetch *)context)->ring->observer;
    if (observer->retrying)
        observer->retrying(observer->context, cause);
}

// Each call counts its bytes from 0, and the pod's observer is to hear of them all.
static struct store_observer observe_next_call(struct fetch *self) {
    self->earlier_bytes = self->peer_bytes + self->store_bytes + self->arrival.received;
    return (struct store_observer){on_progress, on_retrying, self, self->ring->observer->patience,
                                   self->ring->observer->stall};
}

static bool take_from_store(struct fetch *self, struct span span, struct error *error) {
    self->reading = span;
    if (!peek(self, &self->reading))
        return true;
    struct store_observer observer = observe_next_call(self);
    struct object_batch batch = {next_download, on_downloaded, .context = self, .root = TREE_TOP};
    STORE_CALL(self->store, observe, &observer);
    bool is_read = STORE_CALL(self->store, transfer, OBJECT_DOWNLOAD, &batch, error);
    STORE_CALL(self->store, observe, self->ring->observer);
    return is_read;
}

// ---- From a peer

static bool take_bytes(struct fetch *self, const char *bytes, size_t length, struct error *error) {
    struct arrival *arrival = &self->arrival;
    for (size_t taken; length > 0; bytes += taken, length -= taken) {
        struct missing_file *file = peek(self, &self->asked);
        if (!file)
            return store_fail(error, STORE_INVALID, "it sent more than was asked for");
        taken = LESSER(length, (size_t)(file->entry->size - arrival->received));
        if ((!arrival->entry && !arrival_begin(arrival, file->entry, self->locator, error)) ||
            !arrival_add(arrival, bytes, taken, error))
            return false;
        file->is_done = !arrival->entry;
        self->peer_bytes += file->is_done ? file->entry->size : 0;
    }
    return true;
}

static bool receive(void *context, const void *bytes, size_t length, struct error *error) {
    struct fetch *self = context;
    if (take_bytes(self, bytes, length, error))
        return true;
    self->refusal = *error;
    return false;
}

// For as many files from the start of the span as one reply can hold.
static bool ask(struct fetch *self, int64_t rank, struct span span, bool waits, struct peer_reply *reply,
                struct error *error) {
    const struct ring *ring = self->ring;
    struct store_observer observer = observe_next_call(self);
    struct peer_call call = {ring->order, rank,
                             &observer,   receive,
                             self,        {ring->order->roster, waits, self->arrival.received, reply->copy}};
    struct peer_request *request = &call.request;
    self->asked = span;
    int64_t bytes = -request->offset;
    for (const struct missing_file *file;
         request->count < PEER_REQUEST_FILES && bytes < PEER_BATCH_SIZE && (file = peek(self, &span));
         span.first++) {
        request->files[request->count++] = peer_file_id(file->entry);
        bytes += file->entry->size;
    }
    self->asked.end = span.first;
    self->refusal.code = 0;
    int64_t copy = reply->copy;
    if (!ring->link.ask(ring->link.context, &call, reply, error))
        return false;
    reply->copy = reply->answer == PEER_SENDS ? reply->copy : copy;
    self->patience -= GREATER(reply->duration, 1);
    return true;
}

static void warn_of_peer(int64_t rank, const char *cause) {
    autofree char *number = text_format("%lld", (long long)rank);
    log_warning("reading from the store what a peer did not give", "rank", number, "cause", cause);
}

// With `waits`, other pods wait for these files in turn. It leaves some undone if the peer will not do.
static bool take_from_peer(struct fetch *self, int64_t rank, struct span span, bool waits,
                           struct error *error) {
    struct peer_reply reply = {0};
    for (int faults = 0; faults < FAULT_LIMIT && rank != self->failed_rank && peek(self, &span);) {
        if (!ask(self, rank, span, waits, &reply, error))
            return false;
        bool is_spoiled = self->refusal.code == STORE_WRONG_CHECKSUM;
        if ((reply.answer == PEER_FAILED && !is_spoiled) || self->patience < 0) {
            warn_of_peer(rank, self->refusal.code   ? self->refusal.message
                               : self->patience < 0 ? "it has been waited for too long"
                                                    : error->message);
            self->failed_rank = rank;
        } else if (reply.answer == PEER_STARTED_OVER) {
            arrival_drop(&self->arrival);
        } else if (is_spoiled || reply.answer == PEER_LACKS) {
            if (is_spoiled)
                warn_of_peer(rank, self->refusal.message);
            arrival_drop(&self->arrival);
            faults++;
            span.first = self->asked.first + 1;
            if (waits && !take_from_store(self, (struct span){self->asked.first, span.first}, error))
                return false;
        }
    }
    arrival_drop(&self->arrival);
    return true;
}

// ---- The whole

static int compare_files(const void *first, const void *second) {
    const struct missing_file *a = first, *b = second;
    return a->distance != b->distance ? a->distance - b->distance
                                      : (a->entry > b->entry) - (a->entry < b->entry);
}

static bool make_empty_file(const struct fetch *self, const struct entry *entry, struct error *error) {
    autofree char *path = self->locator.locate(self->locator.context, entry->path);
    if (!tree_write(TREE_TOP, path, "", 0, error))
        return false;
    offers_note_whole(self->ring->offers, entry);
    return true;
}

static bool find_missing(struct fetch *self, const struct listing *wanted, struct error *error) {
    int64_t bytes = 0;
    FOR_EACH (entry, *wanted) {
        bytes = LESSER(bytes + entry->size, INT64_MAX / 2);
        if (entry->is_fresh || !S_ISREG(entry->mode))
            continue;
        if (entry->size > 0)
            *LIST_APPEND(self->files) = (struct missing_file){
                entry, arrival_can_check(entry) ? (int32_t)rank_before(self->ring, entry->rank) : FROM_STORE};
        else if (!make_empty_file(self, entry, error))
            return false;
    }
    self->patience = LEAST_PATIENCE + bytes / LEAST_RATE + (int64_t)wanted->count * PATIENCE_PER_FILE;
    if (self->files.items)
        qsort(self->files.items, self->files.count, sizeof *self->files.items, compare_files);
    return true;
}

static size_t count_within(const struct fetch *self, int32_t distance) {
    const struct missing_file *beyond = LIST_FIND(file, self->files, file->distance > distance);
    return beyond ? (size_t)(beyond - self->files.items) : self->files.count;
}

bool ring_fetch(const struct ring *ring, struct object_store *store, const struct listing *wanted,
                struct locator locator, struct error *error) {
    CLEANUP(fetch_free)
    struct fetch self = {ring, store, locator, .failed_rank = -1, .arrival = {ring->offers}};
    offers_list(ring->offers, wanted, locator);
    if (!find_missing(&self, wanted, error))
        return false;
    struct span own = {count_within(&self, FROM_STORE), count_within(&self, 0)};
    struct span others = {own.end, self.files.count};
    int64_t neighbours = LESSER(NEIGHBOURS_ASKED, (int64_t)ring->order->peers.count - 1);
    for (int64_t places = 1; places <= neighbours && self.failed_rank < 0; places++)
        if (!take_from_peer(&self, rank_before(ring, places), own, false, error))
            return false;
    if (!take_from_store(&self, (struct span){0, own.end}, error) ||
        !take_from_peer(&self, rank_before(ring, 1), others, true, error) ||
        !take_from_store(&self, others, error))
        return false;
    autofree char *of_peers = text_from_bytes_count(self.peer_bytes);
    autofree char *of_store = text_from_bytes_count(self.store_bytes);
    if (self.files.count > 0)
        log_info("fetched the checkpoints", "fromPeers", of_peers, "fromStore", of_store);
    return true;
}

// The news goes down a binary tree.
bool ring_await_start(const struct ring *ring, enum peer_answer *answer, struct error *error) {
    struct peer_call call = {ring->order, (ring->rank - 1) / 2, ring->observer,
                             .request = {ring->order->roster, true}};
    struct peer_reply reply = {PEER_NOT_YET};
    for (int64_t waited = 0; reply.answer == PEER_NOT_YET && waited < PEER_HOLD;
         waited += GREATER(reply.duration, 1))
        if (!ring->link.ask(ring->link.context, &call, &reply, error))
            return false;
    if (reply.answer == PEER_SENDS)
        offers_note_start(ring->offers, ring->order->roster);
    *answer = reply.answer;
    return true;
}
