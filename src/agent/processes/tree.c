// Finds the command's processes in /proc, and learns how each ends, though its own parent reaps it.
#include "member.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCAN_INTERVAL SECONDS(1)
#define SWEEP_INTERVAL 50 // an orphan's arrival sends no signal, so it is looked for
#define SIGNAL_DELAY 2    // for a signal to take effect
#define PIDFD_LIMIT 512   // leaves descriptors for the rest of the agent

// PIDFD_GET_INFO with PIDFD_INFO_EXIT, of Linux 6.15. Older headers lack them.
struct exit_info {
    uint64_t mask;
    uint32_t other_fields[13];
    int32_t wait_status;
};
#define GET_EXIT_INFO _IOWR(0xFF, 11, struct exit_info)
#define HAS_EXIT_INFO (1U << 3)

static const struct known_name {
    const char *pattern; // of a process's name, which has 15 bytes at most
    enum kind kind;
} known_names[] = {
    {"sleep", KIND_UTILITY},     {"tail", KIND_UTILITY},        {"tee", KIND_UTILITY},
    {"timeout", KIND_WRAPPER},   {"ssh", KIND_WRAPPER},         {"ffdl-agent", KIND_WRAPPER},
    {"torchrun", KIND_TORCHRUN}, {"pt_elastic", KIND_TORCHRUN}, {"mpirun*", KIND_MPI},
    {"mpiexec*", KIND_MPI},      {"[op]rterun", KIND_MPI},      {"[op]rted", KIND_MPI},
    {"prte", KIND_MPI},          {"hydra_*_pr*", KIND_MPI},     {"pmi_proxy", KIND_MPI},
    {"horovodrun", KIND_MPI},
};

static enum kind kind_of(const struct process *process) {
    enum kind kind = KIND_PROGRAM;
    for (size_t i = 0; i < COUNT_OF(known_names); i++)
        if (fnmatch(known_names[i].pattern, process->name, 0) == 0)
            kind = known_names[i].kind;
    // BusyBox is also `sleep`, and Intel's mpirun is a script.
    return kind != KIND_UTILITY && process_runs_shell(process) ? KIND_SHELL : kind;
}

static struct member *find_member(const struct tree *tree, pid_t pid) {
    return LIST_FIND(member, tree->members, member->process.pid == pid);
}

static void end_member(struct tree *tree, struct member *member, int wait_status) {
    if (member->has_ended)
        return;
    member->has_ended = true;
    member->process.wait_status = wait_status;
    close_descriptor(&member->pidfd);
    tree_note_end(tree, member, wait_status);
}

// A zombie shows its status. Once it has been reaped, only a pidfd can.
static void check_member(struct tree *tree, struct member *member) {
    struct process now;
    struct exit_info info = {.mask = HAS_EXIT_INFO};
    if (process_read(&now, member->process.pid) && now.start_time == member->process.start_time) {
        if (now.has_ended)
            end_member(tree, member, now.wait_status);
        return;
    }
    bool is_known = ioctl(member->pidfd, GET_EXIT_INFO, &info) == 0 && info.mask & HAS_EXIT_INFO;
    end_member(tree, member, is_known ? info.wait_status : STATUS_UNKNOWN);
}

static int open_pidfd(const struct tree *tree, pid_t pid) {
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = pid};
    if (pidfd >= PIDFD_LIMIT || epoll_ctl(tree->exits, EPOLL_CTL_ADD, pidfd, &event) != 0)
        close_descriptor(&pidfd);
    return pidfd;
}

// Takes over what is known of the process, and leaves the old entry as one that needs nothing more.
static struct member renew_member(struct tree *tree, const struct process *process) {
    struct member member = {.process = *process, .pidfd = -1};
    struct member *known = find_member(tree, process->pid);
    if (known && known->process.start_time == process->start_time) {
        if (process->has_ended)
            end_member(tree, known, process->wait_status);
        member = *known;
        known->has_ended = true;
    } else if (process->has_ended) {
        member.kind = kind_of(process);
        end_member(tree, &member, process->wait_status);
    } else {
        member.pidfd = open_pidfd(tree, process->pid);
    }
    if (!member.has_ended) {
        member.process = *process;
        member.kind = kind_of(process);
    }
    member.process.parent = process->parent;
    return member;
}

static void sample_cpu(struct tree *tree) {
    if (time_monotonic() < tree->next_sample)
        return;
    tree->next_sample = time_monotonic() + SCAN_INTERVAL;
    FOR_EACH (member, tree->members) {
        member->cpu_samples[0] = member->cpu_samples[1];
        member->cpu_samples[1] = member->process.cpu_ticks;
    }
}

static void scan(struct tree *tree) {
    struct processes found = list_descendants();
    __typeof__(tree->members) members = {0};
    FOR_EACH (process, found) {
        struct member member = renew_member(tree, process);
        *LIST_APPEND(members) = member;
    }
    free(found.items);
    // One that the scan has missed, since its parent ended just then, is kept.
    for (size_t i = tree->members.count; i-- > 0;) {
        struct member *member = &tree->members.items[i];
        if (!member->has_ended)
            check_member(tree, member);
    }
    FOR_EACH (member, tree->members)
        if (!member->has_ended)
            *LIST_APPEND(members) = *member;
    free(tree->members.items);
    tree->members = members;
    FOR_EACH (member, tree->members) {
        struct member *parent = find_member(tree, member->process.parent);
        member->parent = parent && parent < member ? parent : NULL;
    }
    sample_cpu(tree);
    // A young command is looked at more often, since it may not live for a second.
    int64_t now = time_monotonic();
    int64_t interval = tree->stopped_at ? 0 : LESSER((now - tree->began_at) / 10, SCAN_INTERVAL);
    tree->next_scan = now + GREATER(interval, SWEEP_INTERVAL);
}

static bool take_exits(struct tree *tree) {
    bool has_any = false;
    for (struct epoll_event event; epoll_wait(tree->exits, &event, 1, 0) == 1; has_any = true) {
        struct member *member = find_member(tree, event.data.fd);
        if (member && !member->has_ended)
            check_member(tree, member);
    }
    return has_any;
}

static bool reap(struct tree *tree) {
    for (;;) {
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return false;
        if (child.si_pid == 0)
            return true;
        struct member stranger = {.process.pid = child.si_pid, .pidfd = -1};
        struct member *member = find_member(tree, child.si_pid);
        if (!member && process_read(&stranger.process, child.si_pid))
            stranger.kind = kind_of(&stranger.process);
        int wait_status = 0;
        waitpid(child.si_pid, &wait_status, __WALL);
        end_member(tree, member ? member : &stranger, wait_status);
    }
}

bool tree_watch(struct tree *tree) {
    bool has_exits = take_exits(tree);
    bool is_any_left = reap(tree);
    bool is_due = time_monotonic() >= tree->next_scan || (has_exits && tree->stopped_at);
    if (is_any_left ? is_due : tree->members.count > 0) {
        scan(tree);
        if (tree->stopped_at && tree_sweep(tree))
            tree->next_scan = time_monotonic() + SIGNAL_DELAY;
    }
    return is_any_left;
}

void tree_stop(struct tree *tree) {
    // One with no pidfd may have ended since the last scan, and must not pass for a victim of the stop.
    FOR_EACH (member, tree->members) {
        if (!member->has_ended)
            check_member(tree, member);
        member->predates_stop = true;
    }
    tree->stopped_at = time_monotonic();
    tree->next_scan = 0;
}

bool member_signal(const struct member *member, int number) {
    if (member->has_ended)
        return true;
    long result = member->pidfd >= 0 ? syscall(SYS_pidfd_send_signal, member->pidfd, number, NULL, 0)
                                     : kill(member->process.pid, number);
    return result == 0 || errno != EPERM;
}

// By groups too, which no process can outrun by forking.
void tree_kill(struct tree *tree) {
    if (!tree->has_leader_ended)
        kill(-tree->leader, SIGKILL);
    FOR_EACH (member, tree->members) {
        pid_t group = member->process.group;
        if (!member->has_ended && group > 1 && group != getpgrp())
            kill(-group, SIGKILL);
        member->has_refused_kill = !member_signal(member, SIGKILL);
    }
}

void tree_begin(struct tree *tree) {
    FOR_EACH (member, tree->members)
        close_descriptor(&member->pidfd);
    free(tree->members.items);
    *tree =
        (struct tree){.exits = tree->exits, .began_at = time_monotonic(), .handler_status = STATUS_UNKNOWN};
}
