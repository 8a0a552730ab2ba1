// The processes below this one, as /proc shows them. Nothing is kept between calls, so any thread may ask.
#pragma once

#include <ffdl/agent_link.h>

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    int64_t start_time; // with the pid, names a process for good
    char name[16];
    bool has_ended;  // and is yet to be reaped
    int wait_status; // then
    bool catches_term;
    bool ignores_term;
};

struct processes {
    struct process *items;
    size_t count;
};

bool process_read(struct process *process, pid_t pid);
struct processes list_descendants(void); // each after its parent; the caller frees the items
