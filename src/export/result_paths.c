// What those who write results and those who read them both know of paths.
#include <ffdl/export/result_list.h>

#include <ffdl/protocol/files.h>

#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

int path_depth(const char *path) {
    int depth = 1;
    for (; (path = strchr(path, '/')); path++)
        depth++;
    return depth;
}

char *relative_target(const char *link, const char *end) {
    for (size_t length; link[length = strcspn(link, "/")] && strncmp(link, end, length + 1) == 0;) {
        link += length + 1;
        end += length + 1;
    }
    autobuffer target = {0};
    for (int up = path_depth(link); up > 1; up--)
        buffer_append_text(&target, "../");
    buffer_append_text(&target, target.length ? end : text_or(end, "."));
    return buffer_take(&target);
}

mode_t own_mode(int folder, const char *name, const struct stat *status) {
    mode_t mode = status->st_mode & ALLPERMS;
    if (!(mode & S_IRGRP) || S_ISLNK(status->st_mode)) // so it was not widened
        return mode;
    autofree char *path = text_format("/proc/self/fd/%d/%s", folder, name);
    char value[32] = "", *rest;
    if (lgetxattr(*name == '/' ? name : path, MODE_ATTRIBUTE, value, sizeof value - 1) <= 0)
        return mode;
    unsigned long own = strtoul(value, &rest, 8);
    return strtoul(rest, NULL, 8) == mode ? (mode_t)own & ALLPERMS : mode;
}
