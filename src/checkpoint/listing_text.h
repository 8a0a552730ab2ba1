// Reads a listing as it arrives.
#pragma once

#include <ffdl/checkpoint/generations.h>

struct listing_reader {
    struct listing *listing; // to add to
    json_object *header;
    struct buffer line;
};

bool listing_reader_take(void *reader, const void *bytes, size_t length, struct error *error);
bool listing_reader_end(const struct listing_reader *reader, struct error *error);
void listing_reader_free(struct listing_reader *reader);
