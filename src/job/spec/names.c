// Names and paths. A job's UID keeps its names apart from every other job's, so its name may be cut.
#include "private.h"

#include <ctype.h>
#include <string.h>

#define SUFFIX_DIGITS 10
#define TRAINING_NAME_LIMIT 200 // leaves room in a file name for the suffix, and for what scripts append
#define CHILD_NAME_LIMIT 52     // with more, a StatefulSet's revision label is too long for its pods
#define LABEL_LIMIT 63

static char *unique_suffix(const struct object_meta *meta) {
    char digest[SHA256_HEX_SIZE];
    const char *uid = text_or(meta->uid, "");
    sha256_hex(digest, uid, strlen(uid));
    return text_copy_bytes(digest, SUFFIX_DIGITS);
}

char *name_training(const struct object_meta *meta) {
    autofree char *unique = unique_suffix(meta);
    return text_format("%.*s-%s", TRAINING_NAME_LIMIT, text_or(meta->name, "job"), unique);
}

char *name_child(const struct object_meta *meta, const char *suffix) {
    autofree char *unique = unique_suffix(meta);
    autofree char *tail = text_format("-%s%s%.32s", unique, suffix ? "-" : "", suffix ? suffix : "");
    // A Service's name starts with a letter, and has no dots.
    const char *name = text_or(meta->name, "job");
    autofree char *stem = text_format("%s%s", islower((unsigned char)*name) ? "" : "j", name);
    size_t length = LESSER(strlen(stem), CHILD_NAME_LIMIT - strlen(tail));
    for (size_t i = 0; i < length; i++)
        if (stem[i] == '.')
            stem[i] = '-';
    while (stem[length - 1] == '-')
        length--;
    return text_format("%.*s%s", (int)length, stem, tail);
}

bool name_fits_label(const char *name) {
    return strlen(text_or(name, "")) <= LABEL_LIMIT;
}
