#include <ffdl/base/core/system.h>

#include <string.h>

static void append_segments(struct buffer *path, const char *text) {
    for (const char *at = text_or(text, ""); *at; at += *at == '/') {
        size_t length = strcspn(at, "/");
        if (length > 1 || (length == 1 && *at != '.')) {
            if (path->length > 0 && path->data[path->length - 1] != '/')
                buffer_append_text(path, "/");
            buffer_append(path, at, length);
        }
        at += length;
    }
}

char *path_join(const char *head, const char *tail) {
    struct buffer path = {0};
    if (text_starts_with(head, "/"))
        buffer_append_text(&path, "/");
    append_segments(&path, head);
    append_segments(&path, tail);
    return buffer_take(&path);
}

char *path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    return text_copy_bytes(path, slash ? (size_t)(slash - path) : 0);
}

bool path_is_within(const char *path, const char *folder) {
    autofree char *inner = path_join("/", path);
    autofree char *outer = path_join("/", folder);
    return text_starts_with(inner, outer) && (inner[strlen(outer)] == '/' || !inner[strlen(outer)]);
}

bool path_is_clean(const char *path) {
    for (;; path++) {
        size_t length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            return false;
        path += length;
        if (!*path)
            return true;
    }
}

char *path_trim_slashes(char *path) {
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

bool is_log_name(const char *path) {
    const char *slash = strrchr(text_or(path, ""), '/');
    const char *name = slash ? slash + 1 : path;
    static const char *const endings[] = {".log", ".out", ".err", ".csv", ".jsonl"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return true;
    return text_contains(name, "tfevents") ||
           (text_ends_with(name, ".txt") && (text_contains(name, "log") || text_contains(name, "out")));
}

bool is_nfs_leftover(const char *name) {
    return text_starts_with(name, ".nfs0");
}
