#include <ffdl/base.h>

#include <string.h>
#include <strings.h>
#include <unistd.h>

#define VALUE_LIMIT (4 * KIB)

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static enum log_level least_level = LOG_LEVEL_INFO;

bool log_set_level(const char *name) {
    for (size_t level = 0; level < COUNT_OF(level_names); level++) {
        if (strcasecmp(name, level_names[level]) == 0) {
            least_level = (enum log_level)level;
            return true;
        }
    }
    return false;
}

bool log_shows(enum log_level level) {
    return level >= least_level;
}

static json_object *printable(const char *text) {
    autofree char *clean = text ? text_printable(text, strlen(text), VALUE_LIMIT) : NULL;
    return json_text(clean);
}

void log_line(enum log_level level, const char *const *texts, size_t count) {
    if (!log_shows(level))
        return;
    autojson *entry = JSON_OBJECT({"time", json_text(time_format_micro(time_now()).text)},
                                  {"level", json_text(level_names[level])}, {"message", printable(texts[0])});
    for (size_t i = 1; i + 1 < count; i += 2)
        json_set_member(entry, texts[i], printable(texts[i + 1]));
    // One write, so that lines from two threads do not mix.
    autofree char *line = text_format("%s\n", json_render(entry));
    file_write_all(STDERR_FILENO, line, strlen(line));
}
