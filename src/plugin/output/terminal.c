#include <ffdl/base/core/escape.h>
#include <ffdl/plugin/output.h>

#include <errno.h>
#include <langinfo.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define NOTICE_LIMIT (8 * KIB)
#define REPLACEMENT "\xEF\xBF\xBD"
#define COLUMN_GAP 3

void notice(const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *text = text_vformat(format, values);
    va_end(values);
    autofree char *shown = text_printable(text, strlen(text), NOTICE_LIMIT);
    fflush(stdout);
    fprintf(stderr, "%s\n", shown);
}

bool output_flush(struct error *error) {
    bool is_flushed = fflush(stdout) == 0;
    if (is_flushed && !ferror(stdout))
        return true;
    if (is_flushed) // an earlier write failed, and its errno is gone
        errno = poll(&(struct pollfd){STDOUT_FILENO}, 1, 0) > 0 ? EPIPE : EIO;
    return error_from_errno(error, "cannot write the output");
}

char *text_for_cell(const char *text) {
    char *shown = text_copy(text_or(text, ""));
    text_bound_line(&shown, NOTICE_LIMIT);
    return shown;
}

static bool is_control(char byte) {
    return (unsigned char)byte < ' ' || byte == 0x7F;
}

// Takes what comes before the next control character, and returns its length.
static size_t append_plain(struct buffer *text, const char *data, size_t length) {
    size_t plain = 0;
    while (plain < length && !is_control(data[plain]))
        plain++;
    autofree char *valid = text_printable(data, plain, SIZE_MAX);
    buffer_append_text(text, valid);
    return plain;
}

// It sets colours, moves the cursor or clears the line.
static bool is_harmless(const char *control, size_t length) {
    if (length < 3)
        return *control && strchr("\n\r\t\b", *control);
    return control[1] == '[' && strchr("mABCDGK", control[length - 1]) &&
           strspn(control + 2, "0123456789:;") == length - 3;
}

void text_for_terminal(struct buffer *shown, const char *data, size_t length) {
    for (size_t at = 0; (at += append_plain(shown, data + at, length - at)) < length;) {
        size_t size = escape_length(data + at, length - at);
        buffer_append(shown, data + at, is_harmless(data + at, size) ? size : 0);
        at += size;
    }
}

char *text_valid_utf8(const char *data, size_t length) {
    struct buffer text = {0};
    for (size_t at = 0; (at += append_plain(&text, data + at, length - at)) < length; at++)
        buffer_append_text(&text, data[at] && data[at] != 0x7F ? (char[]){data[at], '\0'} : REPLACEMENT);
    return buffer_take(&text);
}

static size_t text_columns(const char *text) {
    size_t columns = 0;
    for (; *text; text++) {
        wchar_t character;
        if ((*text & 0xC0) == 0x80)
            continue;
        int width = mbtowc(&character, text, strnlen(text, 4)) > 0 ? wcwidth(character) : 1;
        columns += width < 0 ? 1 : (size_t)width;
    }
    return columns;
}

int terminal_columns(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool terminal_has_unicode(void) {
    return text_equal(nl_langinfo(CODESET), "UTF-8");
}

void table_add(struct table *table, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *text = text_vformat(format, values);
    va_end(values);
    *LIST_APPEND(table->cells) = text_for_cell(text);
}

void table_print(FILE *stream, struct table *table) {
    autofree size_t *widths = allocate(table->columns * sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % table->columns] = GREATER(widths[i % table->columns], text_columns(table->cells.items[i]));
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        if ((i + 1) % table->columns == 0)
            fprintf(stream, "%s\n", cell);
        else
            fprintf(stream, "%s%*s", cell,
                    (int)(widths[i % table->columns] - text_columns(cell) + COLUMN_GAP), "");
    }
    texts_free(&table->cells);
}
