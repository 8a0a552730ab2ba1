#include "arrival.h"

#define WRITE_SIZE ((int64_t)(256 * KIB)) // the network hands over less, which file systems take slowly
#define OFFER_STEP (16 * WRITE_SIZE)      // each costs the next pod a call

bool arrival_can_check(const struct entry *entry) {
    return etag_form_of(entry->checksum, entry->size) >= 0;
}

bool arrival_begin(struct arrival *self, const struct entry *entry, struct locator locator,
                   struct error *error) {
    autofree char *path = locator.locate(locator.context, entry->path);
    self->entry = entry;
    etag_sum_start(&self->sum, -1, entry->size, etag_form_of(entry->checksum, entry->size));
    return temp_file_open(&self->temp, TREE_TOP, path, 0666, error) &&
           temp_file_reserve(&self->temp, entry->size, error);
}

static bool complete(struct arrival *self, struct error *error) {
    char found[ETAG_SIZE];
    etag_sum_text(&self->sum, found);
    if (!text_equal(found, self->entry->checksum))
        return store_fail(error, STORE_WRONG_CHECKSUM, "its %.300s has the checksum %s, not %s",
                          self->entry->path, found, self->entry->checksum);
    if (!temp_file_commit(&self->temp, 0, error))
        return false;
    offers_note_whole(self->offers, self->entry);
    self->entry = NULL;
    self->received = 0;
    return true;
}

static bool write_out(struct arrival *self, struct error *error) {
    struct buffer *unwritten = &self->unwritten;
    for (size_t summed = 0; summed < unwritten->length;)
        summed += etag_sum_add(&self->sum, unwritten->data + summed, unwritten->length - summed);
    if (!file_write_all(self->temp.descriptor, unwritten->data, unwritten->length))
        return store_fail_errno(error, "cannot write %s", self->temp.path);
    buffer_clear(unwritten);
    if (self->received == self->entry->size)
        return complete(self, error);
    if (self->received % OFFER_STEP == 0)
        offers_note_part(self->offers, self->entry, self->temp.descriptor, self->received);
    return true;
}

bool arrival_add(struct arrival *self, const char *bytes, size_t length, struct error *error) {
    for (size_t taken; length > 0 && self->entry; bytes += taken, length -= taken) {
        int64_t boundary = LESSER(self->entry->size, (self->received / WRITE_SIZE + 1) * WRITE_SIZE);
        taken = LESSER(length, (size_t)(boundary - self->received));
        buffer_append(&self->unwritten, bytes, taken);
        self->received += (int64_t)taken;
        if (self->received == boundary && !write_out(self, error))
            return false;
    }
    return true;
}

void arrival_drop(struct arrival *self) {
    offers_drop_part(self->offers);
    temp_file_discard(&self->temp);
    etag_sum_free(&self->sum);
    buffer_free(&self->unwritten);
    *self = (struct arrival){self->offers};
}
