// Compares a pod's dumps. In doubt something has moved, which can only keep a job running.
#include "frames.h"

#include <stdlib.h>
#include <string.h>

#define SAVING_RATE ((int64_t)MIB) // bytes a second, read or written, which no log reaches
#define BUSY_SHARE 10              // a program that takes this part of a core is at work
#define POSITIONS_KEPT 8

// What was last seen of a process.
struct trail {
    int64_t pid;
    bool is_rank;
    int64_t positions[POSITIONS_KEPT]; // at which it has been, the newest first
    int64_t variables;
    bool is_away; // from those
    int64_t open_files, cpu_time, io_bytes;
};

static bool has_transferred(const struct trail *last, const struct traced_process *process, int64_t elapsed) {
    return process->open_files != last->open_files ||
           process->io_bytes - last->io_bytes > elapsed * SAVING_RATE / 1000;
}

static bool has_been_at(const struct trail *trail, int64_t position) {
    for (size_t i = 0; i < POSITIONS_KEPT; i++)
        if (trail->positions[i] == position)
            return true;
    return false;
}

// A loop that polls comes back to the same instructions with the same variables. A worker that only polls is
// now and then caught awake, and a job may have thousands, so it must be found away twice in a row.
static bool advance(struct trail *trail, const struct traced_process *process, int64_t elapsed) {
    bool was_away = trail->is_away;
    trail->is_away = false;
    if (process->role == ROLE_BYSTANDER)
        return false;
    // It may be in one long native call. A wait in a collective can spin too.
    if (process->cpu_time - trail->cpu_time > elapsed / BUSY_SHARE && !collective_frame(process))
        return true;
    if (process->position == 0 && trail->positions[0] == 0)
        return false;
    if (process->position != 0 && has_been_at(trail, process->position) &&
        process->variables == trail->variables)
        return false;
    trail->is_away = process->role != ROLE_RANK && !was_away;
    if (trail->is_away)
        return false;
    memmove(trail->positions + 1, trail->positions, sizeof trail->positions - sizeof *trail->positions);
    trail->positions[0] = process->position;
    trail->variables = process->variables;
    return true;
}

int64_t motion_note(struct motion *motion, const struct stack_dump *dump, int64_t now) {
    struct motion next = {.time = now, .moved_time = motion->moved_time};
    bool has_moved = !motion->time || dump->processes.count == 0;
    int64_t elapsed = now - motion->time;
    FOR_EACH (process, dump->processes) {
        const struct trail *last = LIST_FIND(each, motion->trails, each->pid == process->pid);
        struct trail trail =
            last ? *last : (struct trail){process->pid, .positions = {process->position}, process->variables};
        trail.is_rank = process->role == ROLE_RANK;
        if (last)
            has_moved |= advance(&trail, process, elapsed) || has_transferred(last, process, elapsed);
        else
            has_moved |= trail.is_rank || process->open_files != 0;
        trail.open_files = process->open_files;
        trail.cpu_time = process->cpu_time;
        trail.io_bytes = process->io_bytes;
        *LIST_APPEND(next.trails) = trail;
    }
    FOR_EACH (last, motion->trails)
        has_moved |= last->is_rank && !LIST_ANY(trail, next.trails, trail->pid == last->pid);
    if (has_moved)
        next.moved_time = now;
    motion_clear(motion);
    *motion = next;
    return now - next.moved_time;
}

void motion_clear(struct motion *motion) {
    free(motion->trails.items);
    *motion = (struct motion){0};
}
