#include <ffdl/base/core/system.h>
#include <ffdl/base/core/text.h>

#include <stdlib.h>
#include <string.h>

static int64_t read_counter(const char *controller, const char *group, const struct cgroup_counter *counter) {
    autofree char *path = text_format("/sys/fs/cgroup/%s%s/%s", controller, group, counter->file);
    autofree char *start = text_format("\n%s ", counter->name);
    autobuffer content = {0};
    struct error ignored;
    const char *line = file_read(&content, path, 4 * KIB, &ignored) ? strstr(content.data, start) : NULL;
    return line ? strtoll(line + strlen(start), NULL, 10) / GREATER(counter->divisor, 1) : -1;
}

// Without a cgroup namespace, a container is told its full path but has only its own group mounted.
static int64_t find_counter(const char *controller, const char *group, const struct cgroup_counter *counter) {
    int64_t count = read_counter(controller, group, counter);
    if (count < 0)
        count = read_counter(controller, "", counter);
    return GREATER(count, 0);
}

int64_t cgroup_count(const char *controller, struct cgroup_counter in_v1, struct cgroup_counter in_v2) {
    autobuffer groups = {0};
    struct error ignored;
    if (!file_read(&groups, "/proc/self/cgroup", 64 * KIB, &ignored))
        return 0;
    const char *unified = NULL;
    for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) { // "3:cpu,cpuacct:/path"
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            unified = line;
        while (line && controllers)
            if (text_equal(strsep(&controllers, ","), controller))
                return find_counter(controller, line, &in_v1);
    }
    return unified ? find_counter("", unified, &in_v2) : 0;
}
