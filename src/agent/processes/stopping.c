// SIGTERM goes down the tree as far as the first process that handles it, and to each process once. What is
// above a handler is paused until that has ended: running, a script would go on to its next command, and
// dead, a parent may take its children with it. Each sweep takes the tree as it then is.
#include "member.h"

#define LINGER SECONDS(2)    // for a launcher or a wrapper to end by itself, after the last handler
#define TRAP_TIME SECONDS(2) // for a trap to pass the signal on
#define IDLE_TICKS 10        // of 10 ms

static bool is_launcher(const struct member *member) {
    return member->kind == KIND_WRAPPER || member->kind == KIND_TORCHRUN || member->kind == KIND_MPI;
}

static bool has_trap(const struct member *member) {
    return member->kind == KIND_SHELL && member->is_handler;
}

static bool is_above(const struct member *ancestor, const struct member *member) {
    while (member && member != ancestor)
        member = member->parent;
    return member;
}

static void find_handlers(struct tree *tree) {
    FOR_EACH (member, tree->members) {
        // A handler may put the default back while it saves.
        member->is_handler =
            (member->is_handler && member->is_signalled) || (catches_sigterm(member) && !is_launcher(member));
        member->has_handler_below = member->has_work_below = member->is_awaiting_job = false;
    }
}

static bool reads_from(const struct member *reader, const struct member *writer) {
    if (writer->has_ended || is_above(reader, writer))
        return false;
    // mpirun feeds its first rank.
    bool is_awaited = is_launcher(writer) ? writer->kind != KIND_WRAPPER && !is_above(writer, reader)
                                          : writer->is_handler || writer->is_reader;
    return is_awaited && process_feeds(writer->process.pid, reader->process.pid);
}

static void find_readers(struct tree *tree) {
    for (bool has_more = true; has_more;) {
        has_more = false;
        FOR_EACH (reader, tree->members) {
            if (reader->has_ended || reader->is_reader || reader->is_signalled ||
                !process_reads_pipe(reader->process.pid))
                continue;
            reader->is_reader = LIST_ANY(writer, tree->members, reads_from(reader, writer));
            has_more |= reader->is_reader;
        }
    }
}

// A shell runs its trap only once its foreground command has ended, so that command must be signalled. What
// it runs in the background is at first the trap's to stop.
static bool passes_signal(const struct member *parent, const struct member *child) {
    if (!parent->is_reached)
        return false;
    if (child->is_released)
        return true;
    if (has_trap(parent) && !parent->is_signalled)
        return !process_is_background(&child->process) || process_is_background(&parent->process);
    return !parent->is_handler;
}

static void mark_ancestors(const struct member *member) {
    bool is_awaited = member->is_handler || member->kind == KIND_MPI;
    for (struct member *above = member->parent; above; above = above->parent) {
        above->is_bystander |= is_awaited && above->kind == KIND_SHELL;
        if (!member->is_reached)
            continue;
        above->has_work_below = true;
        above->has_handler_below |= is_awaited;
        if (is_awaited && above->kind != KIND_SHELL && !above->is_capturing)
            above->is_capturing = process_captures(above->process.pid, member->process.pid);
    }
}

// Returns whether a program in the foreground has the signal to handle.
static bool find_reach(struct tree *tree) {
    bool has_foreground_handler = false;
    FOR_EACH (member, tree->members) {
        const struct member *parent = member->parent;
        member->is_reached = !member->has_ended && !member->is_reader &&
                             (!parent || parent->has_ended || passes_signal(parent, member));
        if (member->has_ended)
            continue;
        member->is_sheltered |= parent && !member->is_reached &&
                                (parent->is_sheltered || (parent->is_handler && !has_trap(parent)));
        member->is_bystander |= member->is_reader || (parent && parent->is_reader) ||
                                (member->is_sheltered && member->is_reached);
        if (!member->is_reader)
            mark_ancestors(member);
        if (!member->is_reached || member->is_sheltered)
            continue;
        if (!member->is_signalled)
            member->is_foreground = !process_is_background(&member->process);
        if (member->is_handler || member->kind == KIND_MPI)
            tree->handler_seen_at = time_monotonic();
        has_foreground_handler |= member->is_handler && member->is_foreground;
    }
    return has_foreground_handler;
}

bool member_is_idle(const struct member *member) {
    return member->process.is_asleep && member->process.cpu_ticks - member->cpu_samples[0] <= IDLE_TICKS;
}

static bool has_failed_child(const struct tree *tree, const struct member *member) {
    return LIST_ANY(child, tree->members,
                    child->parent == member && child->has_ended && child->process.wait_status != 0);
}

enum action { ACTION_NONE, ACTION_PAUSE, ACTION_SIGNAL };

static enum action choose_action(const struct tree *tree, const struct member *member) {
    bool is_lingering = tree->handler_seen_at && time_monotonic() < tree->handler_seen_at + LINGER;
    if (member->process.pid == tree->shell_server)
        return ACTION_SIGNAL; // its sessions need it no more
    // It ends with its ranks, which may be saving in other pods.
    if (member->kind == KIND_MPI)
        return ACTION_NONE;
    // Its workers need its store. But once one has failed, it would end the others or start them again.
    if (member->kind == KIND_TORCHRUN && member->has_handler_below)
        return has_failed_child(tree, member) ? ACTION_PAUSE : ACTION_NONE;
    // The pause also keeps it from starting a command between this sweep's scan and the signal.
    if (has_trap(member))
        return member->is_paused && !member->has_work_below && !member->is_awaiting_job ? ACTION_SIGNAL
                                                                                        : ACTION_PAUSE;
    if (member->kind == KIND_WRAPPER || (member->is_capturing && !member->is_paused))
        return is_lingering ? ACTION_NONE : ACTION_SIGNAL;
    return member->has_handler_below ? ACTION_PAUSE : ACTION_SIGNAL;
}

static bool act(struct member *member, enum action action) {
    if (action == ACTION_NONE || (action == ACTION_PAUSE && member->is_paused))
        return false;
    member->acted_on_at = time_monotonic();
    if (action == ACTION_SIGNAL) {
        member->is_signalled = true;
        member_signal(member, SIGTERM);
        member_signal(member, SIGCONT);
        return true;
    }
    member->is_paused = true;
    member_signal(member, SIGSTOP);
    return true;
}

static void find_jobs(struct tree *tree) {
    FOR_EACH (member, tree->members) {
        struct member *parent = member->parent;
        member->job = NULL;
        member->predates_trap |= parent && !parent->is_signalled;
        if (!parent || member->has_ended || member->is_reached || member->is_reader)
            continue;
        if (parent->is_reached && has_trap(parent))
            member->job = member->predates_trap ? member : NULL;
        else if (!parent->is_handler)
            member->job = parent->job;
    }
}

// A handler that is left to a trap is paused while that runs. A SIGTERM from the trap then stays pending,
// where it can be seen, and ours merges with it. If none comes in time, ours is the only one.
static bool tend_jobs(struct tree *tree) {
    bool has_acted = false;
    FOR_EACH (member, tree->members) {
        struct member *shell = member->job && member->is_handler ? member->job->parent : NULL;
        if (!shell || !shell->acted_on_at)
            continue;
        if (time_monotonic() >= shell->acted_on_at + TRAP_TIME ||
            process_has_pending(member->process.pid, SIGTERM))
            has_acted = member->job->is_released = shell->is_awaiting_job = true;
        else if (shell->is_signalled || !shell->has_work_below)
            has_acted |= act(member, ACTION_PAUSE);
        shell->is_awaiting_job |= !member->process.is_stopped;
    }
    return has_acted;
}

bool tree_sweep(struct tree *tree) {
    find_handlers(tree);
    find_readers(tree);
    bool has_foreground_handler = find_reach(tree);
    find_jobs(tree);
    bool has_acted = tend_jobs(tree);
    FOR_EACH (member, tree->members) {
        if (!member->is_reached || member->is_signalled)
            continue;
        // A trainer with no handler may have a child with one, or run beside one. But it is not idle as it
        // saves.
        bool is_aside = member->has_handler_below || (has_foreground_handler && !member->is_foreground);
        member->is_bystander |= is_aside && !member->is_handler && member_is_idle(member);
        if (member->process.pid == tree->leader)
            tree->is_leader_waiting |= member->has_handler_below;
        has_acted |= act(member, choose_action(tree, member));
    }
    return has_acted;
}
