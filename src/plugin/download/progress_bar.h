// A transfer's progress, on stderr if that is a terminal.
#pragma once

#include <ffdl/base.h>

struct progress_bar {
    bool is_shown;
    int64_t total_bytes;
    int64_t done_bytes;
    int64_t start_time;
    int64_t drawn_time;
};

// No wider than `columns`.
RETURNS_MEMORY char *progress_bar_text(const struct progress_bar *bar, int64_t elapsed, int columns);
void progress_bar_set(struct progress_bar *bar, int64_t done_bytes);
void progress_bar_erase(struct progress_bar *bar);
