// Processes that will not go: another user's refuse SIGKILL, and one in a driver's call never acts on it.
// One that frees much memory is slow too, but uses the processor meanwhile.
#include "member.h"

#include <stdio.h>
#include <sys/wait.h>

#define REFUSAL_PATIENCE SECONDS(2) // it may yet end by itself, as when its input has ended
#define BUSY_FACTOR 20              // a process can also spin in a driver for ever
#define SURVIVORS_NAMED 5

// `work` is any number that changes while the processes get on with their exit.
static bool has_stalled(struct exit_wait *wait, int64_t work, int64_t patience, int64_t limit) {
    int64_t now = time_monotonic();
    if (!wait->began_at)
        *wait = (struct exit_wait){now, now, work};
    if (work != wait->work)
        *wait = (struct exit_wait){wait->began_at, now, work};
    return now >= wait->worked_at + patience || now >= wait->began_at + limit;
}

// No parent hears of an exit until every thread is through it, and has closed its devices.
void tree_note_stuck_exit(struct tree *tree, int64_t patience) {
    FOR_EACH (member, tree->members) {
        const struct process *process = &member->process;
        if (process->pid != tree->leader || tree->has_leader_ended)
            continue;
        if (!process_is_dying(process))
            tree->leader_wait = (struct exit_wait){0};
        else if (has_stalled(&tree->leader_wait, process->cpu_ticks, patience, BUSY_FACTOR * patience))
            tree_note_end(tree, member,
                          process_shows_status(process) ? process->wait_status : W_EXITCODE(0, SIGKILL));
    }
}

bool tree_outlives_kill(struct tree *tree, int64_t patience, bool is_urgent) {
    int64_t work = 0;
    bool has_refused = false;
    FOR_EACH (member, tree->members) {
        has_refused |= !member->has_ended && member->has_refused_kill;
        if (!member->has_ended && !member->has_refused_kill)
            work += 1 + member->process.cpu_ticks;
    }
    return has_stalled(&tree->kill_wait, work,
                       work == 0 && has_refused ? LESSER(patience, REFUSAL_PATIENCE) : patience,
                       is_urgent ? patience : BUSY_FACTOR * patience);
}

bool tree_works_as_another_user(const struct tree *tree) {
    return LIST_ALL(member, tree->members, member->has_ended || member->has_refused_kill) &&
           LIST_ANY(member, tree->members, !member->has_ended && !member_is_idle(member));
}

void tree_give_up(struct tree *tree, char *names, size_t size) {
    autobuffer text = {0};
    int count = 0;
    FOR_EACH (member, tree->members) {
        if (member->has_ended)
            continue;
        // Any but another user's idle daemon may be in the middle of a save.
        if (!member->has_refused_kill || !member_is_idle(member))
            tree_note_end(tree, member, W_EXITCODE(0, SIGKILL));
        if (++count <= SURVIVORS_NAMED)
            buffer_printf(&text, "%s%s (pid %d, %s)", count > 1 ? ", " : "", member->process.name,
                          member->process.pid,
                          member->has_refused_kill ? "another user's" : "stuck in the kernel");
    }
    if (!tree->has_leader_ended)
        tree_note_end(tree, &(struct member){.process.pid = tree->leader}, W_EXITCODE(0, SIGKILL));
    if (count > SURVIVORS_NAMED)
        buffer_printf(&text, " and %d more", count - SURVIVORS_NAMED);
    autofree char *printable = text_printable(buffer_text(&text), text.length, size - 1);
    snprintf(names, size, "%s", text_or(printable, "a process that /proc does not show"));
}
