#include <ffdl/agent/container.h>
#include <ffdl/protocol/agent.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define OPEN_FOLDERS 16

// Pod status shows an out-of-memory kill only if it takes the container's first process. The cgroup counts
// all.
int64_t oom_kill_count(void) {
    return cgroup_count("memory", (struct cgroup_counter){"memory.oom_control", "oom_kill"},
                        (struct cgroup_counter){"memory.events", "oom_kill"});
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
