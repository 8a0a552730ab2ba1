// What the ends of the tree's processes say of the attempt: its exit status, and whether a process was killed
// that may have been writing a checkpoint. In doubt, one was.
#include "member.h"

#include <sys/wait.h>

// How long an attempt may take to break down after a death. torchrun waits 30 s for its other workers.
#define BREAKDOWN SECONDS(60)

static bool is_recent(int64_t moment, int64_t now) {
    return moment && moment >= now - BREAKDOWN;
}

// That ended it, or that it reports of a child that no scan may have seen; or 0.
static int fatal_signal(const struct tree *tree, const struct member *member, int wait_status) {
    if (WIFSIGNALED(wait_status))
        return WTERMSIG(wait_status);
    int code = WEXITSTATUS(wait_status);
    if (code != 0 && member->kind != KIND_SHELL && is_recent(member->lost_child_at, time_monotonic()))
        return SIGKILL;
    bool is_own_choice = tree->stopped_at && member->is_handler;
    return code > 128 && code <= 128 + SIGSYS && !is_own_choice ? code - 128 : 0;
}

static bool may_have_torn_save(const struct tree *tree, const struct member *member, int number) {
    if (tree->has_succeeded || number == 0 || number == SIGPIPE)
        return false;
    if (member->kind == KIND_UTILITY && member->process.pid != tree->leader)
        return false;
    bool is_launcher = member->kind == KIND_WRAPPER || member->kind == KIND_TORCHRUN;
    if (number == SIGTERM && (is_launcher || member->process.pid == tree->shell_server))
        return false;
    // A bystander with a handler was given time to save, and may have run out of it.
    return !member->is_bystander || (number != SIGTERM && member->is_handler && !member->is_reader);
}

static void note_status(struct tree *tree, const struct member *member, int wait_status) {
    bool has_handled = member->is_handler && member->is_signalled && !member->is_sheltered;
    // bash catches SIGTERM for an EXIT trap, and then dies of it.
    bool is_passed_on = member->kind == KIND_SHELL && WIFSIGNALED(wait_status);
    if (has_handled && !is_passed_on && (member->is_foreground || !tree->has_foreground_status)) {
        // Of several workers, one that has failed says most. A trap has the last word on what it ran.
        bool is_better = tree->handler_status <= 0 || member->kind == KIND_SHELL ||
                         member->is_foreground != tree->has_foreground_status;
        tree->handler_status = is_better ? wait_status : tree->handler_status;
        tree->has_foreground_status = member->is_foreground;
    }
    bool has_relayed = member->is_capturing || member->kind == KIND_WRAPPER || member->kind == KIND_MPI;
    if (has_relayed && tree->stopped_at && !member->is_signalled && tree->handler_status == STATUS_UNKNOWN)
        tree->handler_status = wait_status;
    if (member->process.pid != tree->leader || tree->has_leader_ended)
        return;
    tree->has_leader_ended = true;
    tree->leader_status = wait_status;
    tree->has_succeeded = wait_status == 0 && !tree->stopped_at;
    tree->is_leader_waiting = is_passed_on ? member->is_bystander : tree->is_leader_waiting && !has_handled;
}

// Before Linux 6.15, a parent that reaps at once leaves no status to read.
static void note_unknown_end(struct tree *tree, struct member *member) {
    if (!may_have_torn_save(tree, member, SIGTERM))
        return;
    if (member->parent)
        member->parent->lost_child_at = time_monotonic();
    bool was_exposed = member->is_signalled || (member->predates_stop && !member->is_sheltered);
    if (was_exposed && !member->is_handler && member->kind == KIND_PROGRAM)
        tree->terminated_at = time_monotonic();
}

void tree_note_end(struct tree *tree, struct member *member, int wait_status) {
    if (wait_status == STATUS_UNKNOWN) {
        note_unknown_end(tree, member);
        return;
    }
    int number = fatal_signal(tree, member, wait_status);
    if (may_have_torn_save(tree, member, number))
        *(number == SIGTERM ? &tree->terminated_at : &tree->killed_at) = time_monotonic();
    note_status(tree, member, wait_status);
}

void tree_overrule_success(struct tree *tree, int exit_code) {
    if (!tree->has_succeeded || exit_code == 0)
        return;
    tree->has_succeeded = false;
    tree->leader_status = W_EXITCODE(exit_code, 0);
}

int tree_wait_status(const struct tree *tree) {
    bool is_known = tree->is_leader_waiting && tree->handler_status != STATUS_UNKNOWN;
    return is_known ? tree->handler_status : tree->leader_status;
}

static int64_t end_of(const struct tree *tree) {
    return tree->stopped_at ? tree->stopped_at : time_monotonic();
}

bool tree_has_crashed_process(const struct tree *tree) {
    return is_recent(tree->killed_at, end_of(tree));
}

// A pipeline hides a kill behind exit code 0. SIGTERM, though, is how a program that succeeds ends its pool.
bool tree_has_killed_process(const struct tree *tree) {
    return tree_has_crashed_process(tree) ||
           (is_recent(tree->terminated_at, end_of(tree)) && !tree->has_succeeded);
}
