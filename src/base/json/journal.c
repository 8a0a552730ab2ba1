// To rename over a file has ext4 write it to the disk at once, which a restart cannot wait for.
// So values are appended, one a line.
#include <ffdl/base/json.h>

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define JOURNAL_LIMIT (64 * KIB) // past it, a file is begun again with the new value

// The line break comes first, and so ends a line that was cut short.
bool json_save(const char *path, json_object *value, struct error *error) {
    autofree char *line = text_format("\n%s", json_render(value));
    size_t length = strlen(line);
    autoclose int file = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    return (size >= 0 && (size_t)size + length <= JOURNAL_LIMIT && file_write_all(file, line, length)) ||
           file_replace(path, line, length, 0600, error);
}

json_object *json_load_saved(const char *path, size_t limit, struct error *error) {
    autobuffer text = {0};
    if (!file_read(&text, path, GREATER(limit, JOURNAL_LIMIT), error))
        return NULL;
    for (const char *start = buffer_text(&text), *end = start + text.length;;) {
        const char *line = memrchr(start, '\n', (size_t)(end - start));
        line = line ? line : start;
        json_object *value = json_parse(line, (size_t)(end - line), error);
        if (value || line == start)
            return value;
        end = line;
    }
}
