#include "processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The fields of /proc/PID/stat, numbered as in proc(5).
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_IGNORED = 33,
    STAT_CAUGHT = 34,
    STAT_EXIT_CODE = 52,
};

bool process_read(struct process *process, pid_t pid) {
    char path[32];
    char stat[2 * KIB];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, stat, sizeof stat - 1);
    if (length <= 0)
        return false;
    stat[length] = '\0';
    // "pid (name) state parent ...", where the name may hold anything.
    const char *name = strchr(stat, '(');
    const char *name_end = strrchr(stat, ')');
    if (!name || !name_end || strlen(name_end) < 4)
        return false;
    uint64_t fields[STAT_EXIT_CODE + 1] = {0};
    char *rest = stat + (name_end - stat) + 3;
    for (int i = STAT_STATE + 1; i <= STAT_EXIT_CODE; i++)
        fields[i] = strtoull(rest, &rest, 10);
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[STAT_PARENT],
        .group = (pid_t)fields[STAT_GROUP],
        .start_time = (int64_t)fields[STAT_START_TIME],
        // A process whose first thread has left also shows as a zombie.
        .has_ended = strchr("ZX", name_end[2]) && fields[STAT_THREADS] <= 1,
        .wait_status = (int)fields[STAT_EXIT_CODE],
        .catches_term = fields[STAT_CAUGHT] >> (SIGTERM - 1) & 1,
        .ignores_term = fields[STAT_IGNORED] >> (SIGTERM - 1) & 1,
    };
    snprintf(process->name, sizeof process->name, "%.*s", (int)(name_end - name - 1), name + 1);
    return true;
}

// /proc/PID/task/*/children would be no cheaper, with hundreds of threads, and not every kernel has it.
static struct processes list_all(void) {
    struct processes all = {0};
    DIR *folder = opendir("/proc");
    if (!folder)
        return all;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int64_t pid;
        struct process process;
        if (text_to_integer(entry->d_name, &pid) && process_read(&process, (pid_t)pid))
            *LIST_APPEND(all) = process;
    }
    closedir(folder);
    return all;
}

struct processes list_descendants(void) {
    struct processes all = list_all();
    // Descendants are moved to the front, where each in turn has its own children fetched.
    size_t found = 0;
    pid_t parent = getpid();
    for (size_t next = 0;; parent = all.items[next++].pid) {
        for (size_t i = found; i < all.count; i++) {
            if (all.items[i].parent != parent)
                continue;
            struct process child = all.items[i];
            all.items[i] = all.items[found];
            all.items[found++] = child;
        }
        if (next == found)
            break;
    }
    all.count = found;
    return all;
}
