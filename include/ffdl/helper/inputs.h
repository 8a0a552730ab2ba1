// Loads code, data and the checkpoints to start from, out of any kind of source.
#pragma once

#include <ffdl/helper/storage/session.h>

struct load {
    const char *input; // as pins name it
    const char *what;
    const struct source *from;
    int to;
    bool unpacks;         // a lone archive
    const char *shared;   // the path of `to`, if other jobs use it too
    const char *snapshot; // as in struct input
    bool is_pinned;       // though it is no repository
};

bool load_files(struct storage *storage, const struct load *load, struct error *error);
bool inputs_load(struct storage *storage, struct error *error);
