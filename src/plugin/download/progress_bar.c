#include "progress_bar.h"

#include <ffdl/plugin/output.h>

#include <unistd.h>

#define DRAW_INTERVAL 100 // milliseconds
#define FIGURES_WIDTH 52
#define WIDEST_BAR 50
#define LONGEST_ESTIMATE (100 * 3600 - 1)

char *progress_bar_text(const struct progress_bar *bar, int64_t elapsed, int columns) {
    double share = bar->total_bytes > 0 ? LESSER((double)bar->done_bytes / (double)bar->total_bytes, 1) : 0;
    double rate = (double)bar->done_bytes * 1000 / (double)GREATER(elapsed, DRAW_INTERVAL);
    autofree char *done = text_from_bytes_count(bar->done_bytes);
    autofree char *total = text_from_bytes_count(bar->total_bytes);
    autofree char *speed = text_from_bytes_count((int64_t)rate);
    struct buffer text = {0};
    buffer_printf(&text, "%3d%% ", (int)(share * 100));
    int width = LESSER(columns - FIGURES_WIDTH - 8, WIDEST_BAR);
    for (int i = -1; width >= 5 && i <= width; i++)
        buffer_append_text(&text, i < 0 ? "[" : i == width ? "] " : i < (int)(share * width) ? "#" : "-");
    buffer_printf(&text, "%s of %s, %s/s", done, total, speed);
    if (rate > 0 && share < 1 && elapsed >= SECONDS(1)) {
        int left = (int)LESSER((double)(bar->total_bytes - bar->done_bytes) / rate + 1, LONGEST_ESTIMATE);
        buffer_printf(&text, ", %d:%02d:%02d left", left / 3600, left / 60 % 60, left % 60);
    }
    text.data[LESSER(text.length, (size_t)GREATER(columns - 1, 0))] = '\0';
    return buffer_take(&text);
}

void progress_bar_set(struct progress_bar *bar, int64_t done_bytes) {
    int64_t now = time_monotonic();
    bar->done_bytes = done_bytes;
    bar->start_time = bar->start_time ?: now;
    if (!bar->is_shown || now - bar->drawn_time < DRAW_INTERVAL)
        return;
    bar->drawn_time = now;
    autofree char *text = progress_bar_text(bar, now - bar->start_time, terminal_columns(STDERR_FILENO));
    fprintf(stderr, "\r%s\033[K", text);
}

void progress_bar_erase(struct progress_bar *bar) {
    if (bar->drawn_time)
        fputs("\r\033[K", stderr);
    bar->drawn_time = 0;
}
