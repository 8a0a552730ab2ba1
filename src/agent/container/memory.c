#include <ffdl/agent/container.h>
#include <ffdl/protocol/agent.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPEN_FOLDERS 16
#define COUNTER "\noom_kill "

static const struct hierarchy {
    const char *line_mark; // in /proc/self/cgroup
    const char *mount;
    const char *file;
} hierarchies[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.oom_control"},
    {"0::", "/sys/fs/cgroup", "memory.events"},
};

static int64_t read_counter(const struct hierarchy *hierarchy, const char *group) {
    autofree char *path =
        text_format("%s%.*s/%s", hierarchy->mount, (int)strcspn(group, "\n"), group, hierarchy->file);
    autobuffer content = {0};
    struct error ignored;
    const char *counter = file_read(&content, path, 4 * KIB, &ignored) ? strstr(content.data, COUNTER) : NULL;
    return counter ? strtoll(counter + strlen(COUNTER), NULL, 10) : -1;
}

// Pod status shows an out-of-memory kill only if it takes the container's first process. The cgroup counts
// all.
int64_t oom_kill_count(void) {
    autobuffer groups = {0};
    struct error ignored;
    if (!file_read(&groups, "/proc/self/cgroup", 64 * KIB, &ignored))
        return 0;
    for (const struct hierarchy *each = hierarchies; each < hierarchies + COUNT_OF(hierarchies); each++) {
        const char *line = strstr(groups.data, each->line_mark);
        if (!line)
            continue;
        int64_t count = read_counter(each, line + strlen(each->line_mark));
        // Without a cgroup namespace, a container is told its full path but has only its own group mounted.
        if (count < 0)
            count = read_counter(each, "");
        return GREATER(count, 0);
    }
    return 0;
}

// /dev/shm outlives the command and even its container, and counts against the pod's memory. What a killed
// attempt left there would be missing from the next.

static int remove_unless_top(const char *path, const struct stat *found, int kind, struct FTW *position) {
    (void)found, (void)kind;
    if (position->level > 0)
        remove(path);
    return 0;
}

// There is no default: only the operator knows that the folder is this pod's own.
void shared_memory_empty(void) {
    const char *folder = getenv(AGENT_SHM_DIR_VARIABLE);
    if (folder && *folder)
        nftw(folder, remove_unless_top, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
