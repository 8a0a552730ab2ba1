// The files that a pod passes on. A caller names none by its path, so it gets nothing but these.
#include <ffdl/helper/checkpoints/peers.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct offer {
    uint64_t id;
    int64_t size;
    size_t path_at;
    int32_t copy; // how many it has begun to pass on, and then dropped
    bool is_whole;
};

struct offers {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    char *roster;
    bool is_listed;
    LIST_OF(struct offer) files; // by their IDs
    struct buffer paths;
    size_t missing;
    // The file that is arriving.
    struct offer *part;
    int part_file;
    int64_t part_length;
};

static struct offers *lock(struct offers *self) {
    pthread_mutex_lock(&self->lock);
    return self;
}

static void unlock(struct offers **self) {
    pthread_mutex_unlock(&(*self)->lock);
}

static void unlock_and_tell(struct offers **self) {
    pthread_cond_broadcast(&(*self)->has_changed);
    unlock(self);
}

#define WHILE_READING(self) CLEANUP(unlock) __attribute__((unused)) struct offers *locked = lock(self)
#define WHILE_CHANGING(self) \
    CLEANUP(unlock_and_tell) __attribute__((unused)) struct offers *locked = lock(self)

struct offers *offers_create(void) {
    struct offers *self = allocate(sizeof *self);
    *self = (struct offers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .part_file = -1};
    return self;
}

static void forget_part(struct offers *self) {
    self->part = NULL;
    close_descriptor(&self->part_file);
}

static void forget_files(struct offers *self) {
    forget_part(self);
    free(STEAL(self->files.items));
    self->files.count = self->missing = 0;
    buffer_free(&self->paths);
    self->is_listed = false;
}

void offers_clear(struct offers *self) {
    WHILE_CHANGING(self);
    forget_files(self);
    free(STEAL(self->roster));
}

void offers_free(struct offers *self) {
    offers_clear(self);
    free(self);
}

void offers_note_start(struct offers *self, const char *roster) {
    WHILE_CHANGING(self);
    forget_files(self);
    text_replace(&self->roster, roster);
}

static int compare_offers(const void *first, const void *second) {
    const struct offer *a = first, *b = second;
    return a->id < b->id ? -1 : a->id > b->id;
}

static struct offer *find(const struct offers *self, uint64_t id) {
    return self->files.items ? bsearch(&(struct offer){id}, self->files.items, self->files.count,
                                       sizeof *self->files.items, compare_offers)
                             : NULL;
}

void offers_list(struct offers *self, const struct listing *wanted, struct locator locator) {
    WHILE_CHANGING(self);
    forget_files(self);
    FOR_EACH (entry, *wanted) {
        if (!S_ISREG(entry->mode))
            continue;
        autofree char *path = locator.locate(locator.context, entry->path);
        *LIST_APPEND(self->files) =
            (struct offer){peer_file_id(entry), entry->size, self->paths.length, .is_whole = entry->is_fresh};
        buffer_append(&self->paths, path, strlen(path) + 1);
        self->missing += !entry->is_fresh;
    }
    if (self->files.items)
        qsort(self->files.items, self->files.count, sizeof *self->files.items, compare_offers);
    self->is_listed = true;
}

void offers_note_part(struct offers *self, const struct entry *entry, int file, int64_t length) {
    WHILE_CHANGING(self);
    if (!self->part && (self->part_file = fcntl(file, F_DUPFD_CLOEXEC, 0)) >= 0)
        self->part = find(self, peer_file_id(entry));
    self->part_length = length;
}

void offers_drop_part(struct offers *self) {
    WHILE_CHANGING(self);
    if (self->part)
        self->part->copy++;
    forget_part(self);
}

void offers_note_whole(struct offers *self, const struct entry *entry) {
    WHILE_CHANGING(self);
    struct offer *offer = find(self, peer_file_id(entry));
    if (offer == self->part)
        forget_part(self);
    if (offer) {
        self->missing -= !offer->is_whole;
        offer->is_whole = true;
    }
}

static enum peer_answer judge(const struct offers *self, const struct peer_request *request) {
    if (!text_equal(self->roster, request->roster))
        return PEER_NOT_YET;
    if (request->count == 0)
        return PEER_SENDS;
    if (!self->is_listed)
        return PEER_NOT_YET;
    const struct offer *offer = find(self, request->files[0]);
    if (!offer || request->offset >= offer->size || !(offer->is_whole || request->waits))
        return PEER_LACKS;
    if (request->offset > 0 && request->copy != offer->copy)
        return PEER_STARTED_OVER;
    return offer->is_whole || (offer == self->part && self->part_length > request->offset) ? PEER_SENDS
                                                                                           : PEER_NOT_YET;
}

// Copies what is to be sent, so that the disk is read without the lock.
struct selection {
    struct texts paths; // of whole files
    int64_t lengths[PEER_REQUEST_FILES];
    bool has_all;
};

static void select_files(const struct offers *self, const struct peer_request *request,
                         struct selection *selection) {
    int64_t total = 0;
    for (size_t i = 0; i < request->count; i++) {
        const struct offer *offer = find(self, request->files[i]);
        int64_t length = offer ? offer->size - (i == 0 ? request->offset : 0) : 0;
        if (!offer || !offer->is_whole || ((total += length) > PEER_BATCH_SIZE && i > 0))
            break;
        texts_append(&selection->paths, self->paths.data + offer->path_at);
        selection->lengths[i] = length;
    }
    selection->has_all = self->missing == 0;
}

static void await_offer(struct offers *self, const struct peer_request *request, int64_t hold,
                        struct selection *selection, struct offered_bytes *bytes) {
    WHILE_READING(self);
    int64_t end = time_monotonic() + hold;
    struct timespec until = {end / 1000, end % 1000 * 1000000};
    while ((bytes->reply.answer = judge(self, request)) == PEER_NOT_YET && hold > 0 &&
           pthread_cond_clockwait(&self->has_changed, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    const struct offer *first = request->count ? find(self, request->files[0]) : NULL;
    if (bytes->reply.answer != PEER_SENDS || !first)
        return;
    bytes->reply.copy = first->copy;
    if (first->is_whole) {
        select_files(self, request, selection);
        return;
    }
    bytes->file = fcntl(self->part_file, F_DUPFD_CLOEXEC, 0);
    bytes->length = self->part_length - request->offset;
}

// A log may have grown since.
static bool take_file(const char *path, int64_t offset, int64_t length, struct offered_bytes *bytes) {
    struct error ignored;
    struct stat status;
    autoclose int file = tree_open_file(TREE_TOP, path, &status, &ignored);
    if (file < 0 || status.st_size < offset + length)
        return false;
    if (length > PEER_BATCH_SIZE) {
        bytes->file = file;
        bytes->length = length;
        file = -1;
        return true;
    }
    autofree char *content = reallocate(NULL, (size_t)length + 1, 1);
    if (!tree_read_at(file, content, (size_t)length, offset, &ignored))
        return false;
    buffer_append(&bytes->batch, content, (size_t)length);
    return true;
}

void offers_read(struct offers *self, const struct peer_request *request, bool is_preparing, int64_t hold,
                 struct offered_bytes *empty_bytes) {
    struct offered_bytes *bytes = empty_bytes;
    struct selection selection = {0};
    *bytes = (struct offered_bytes){.file = -1};
    await_offer(self, request, is_preparing && request->waits ? hold : 0, &selection, bytes);
    autotexts paths = selection.paths;
    size_t taken = 0;
    while (taken < paths.count &&
           take_file(paths.items[taken], taken == 0 ? request->offset : 0, selection.lengths[taken], bytes))
        taken++;
    bytes->length = LESSER(bytes->length, PEER_REPLY_LIMIT);
    // Once the pod has all files, each is out of reach for a moment, while it is made the command's own.
    if (taken == 0 && paths.count > 0)
        bytes->reply.answer = selection.has_all ? PEER_NOT_YET : PEER_LACKS;
    if (bytes->reply.answer == PEER_NOT_YET && !is_preparing)
        bytes->reply.answer = PEER_LACKS;
}

void offered_bytes_free(struct offered_bytes *bytes) {
    buffer_free(&bytes->batch);
    close_descriptor(&bytes->file);
}
