#include "print.h"

#include <ffdl/plugin/output.h>

#include <stdlib.h>

static void render_record(struct buffer *text, const struct log_printer *printer, struct line line,
                          int64_t attempt, bool is_marker) {
    autofree char *valid = text_valid_utf8(line.text, line.length);
    autojson *record = JSON_OBJECT(
        {"role", json_text(printer->member->role)}, {"index", json_integer(printer->member->index)},
        {"attempt", json_integer(attempt)}, {"text", json_text(valid)},
        {"marker", is_marker ? json_flag(true) : NULL}, {"continues", line.is_end ? NULL : json_flag(true)});
    // In YAML the lines add up to one list.
    buffer_printf(text, "%s%s\n", text_equal(printer->style->format, "yaml") ? "- " : "",
                  json_render(record));
}

static void render_plain(struct buffer *text, const struct log_printer *printer, struct line line) {
    const struct log_style *style = printer->style;
    if (style->has_prefix)
        buffer_printf(text, "[%s] ", printer->member->folder);
    // A progress bar would draw over the prefix, so only its last state is shown.
    for (size_t at = line.length; style->has_prefix && style->is_terminal && at-- > 1;)
        if (line.text[at - 1] == '\r') {
            line = (struct line){line.text + at, line.length - at};
            break;
        }
    if (style->is_terminal)
        text_for_terminal(text, line.text, line.length);
    else
        buffer_append(text, line.text, line.length);
    buffer_append_text(text, line.is_end || style->has_prefix ? "\n" : "");
}

static struct buffer *next_in_ring(struct log_printer *printer) {
    if (printer->held.count < (size_t)printer->style->tail)
        return LIST_APPEND(printer->held);
    struct buffer *reused = &printer->held.items[printer->oldest];
    printer->oldest = (printer->oldest + 1) % printer->held.count;
    buffer_free(reused);
    return reused;
}

void log_printer_show(void *context, struct line line, int64_t attempt, bool is_marker) {
    struct log_printer *printer = context;
    const struct log_style *style = printer->style;
    bool is_held = style->tail >= 0 && !printer->is_released;
    if ((style->attempt && attempt != style->attempt) || (is_held && style->tail == 0))
        return;
    autobuffer at_once = {0};
    struct buffer *text = is_held ? next_in_ring(printer) : &at_once;
    if (style->format)
        render_record(text, printer, line, attempt, is_marker);
    else
        render_plain(text, printer, line);
    fwrite(buffer_text(&at_once), 1, at_once.length, stdout);
}

void log_printer_release(struct log_printer *printer) {
    for (size_t i = 0; i < printer->held.count; i++) {
        struct buffer *text = &printer->held.items[(printer->oldest + i) % printer->held.count];
        fwrite(buffer_text(text), 1, text->length, stdout);
        buffer_free(text);
    }
    free(printer->held.items);
    *printer = (struct log_printer){printer->style, printer->member, .is_released = true};
}
