// A file on its way from a peer. Its bytes are passed on as they come, but for the last, which wait until
// the whole has the listing's checksum. So no pod completes a copy that the one before it has refused.
#pragma once

#include <ffdl/helper/checkpoints/peers.h>
#include <ffdl/store/checksum.h>

struct arrival {
    struct offers *offers;
    const struct entry *entry; // NULL between files
    struct temp_file temp;
    struct etag_sum sum;
    struct buffer unwritten;
    int64_t received;
};

bool arrival_can_check(const struct entry *entry);
bool arrival_begin(struct arrival *self, const struct entry *entry, struct locator locator,
                   struct error *error);
// No more than the file lacks. Its last byte gives it its name, or else fails with STORE_WRONG_CHECKSUM.
bool arrival_add(struct arrival *self, const char *bytes, size_t length, struct error *error);
void arrival_drop(struct arrival *self);
