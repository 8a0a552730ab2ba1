// The agent's loop: runs each attempt once, and says that it has ended once all that can go has gone.
#include "agent.h"
#include "tree.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_GRACE_SECONDS 30
#define LEFTOVER_GRACE SECONDS(2) // for what a command leaves behind when it ends by itself
#define NEWS_INTERVAL SECONDS(1)

struct supervisor {
    const struct command *command;
    int64_t grace;
    int signals;
    int wake;
    struct link link;
    struct agent_order order;
    struct agent_status status;
    struct share *share;
    bool is_terminating;
    bool is_restarting;   // the container, so the helper hears of the ending from the record
    bool was_denied_gpus; // from the start, which a new container would be too
    bool has_unshared_output;
    bool is_sharing_output; // rather than making folders for a command that is yet to run

    // Of the latest attempt.
    struct tree tree;
    bool has_processes;
    int64_t kill_at;         // 0 until the tree is being ended
    int64_t leader_end_time; // if it ended by itself
    int64_t oom_kills_before;
    struct relay *relay;
    int64_t next_news;
};

static void publish(struct supervisor *self) {
    link_record(&self->link, &self->status, false);
}

static void begin_status(struct supervisor *self, enum agent_phase phase) {
    self->status = (struct agent_status){.version = AGENT_LINK_VERSION,
                                         .attempt = self->order.attempt,
                                         .phase = phase,
                                         .shared = self->status.shared,
                                         .overrides_modes = self->status.overrides_modes,
                                         .has_our_hosts = self->status.has_our_hosts};
}

static void note_exit(struct agent_status *status, int wait_status) {
    status->end_time = time_now();
    status->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    status->exit_code = status->signal ? 128 + status->signal : WEXITSTATUS(wait_status);
}

static void check_gpus(struct supervisor *self) {
    self->status.has_lost_gpus = !self->was_denied_gpus && container_is_denied_gpus();
}

static void finish_output(struct supervisor *self) {
    const struct agent_status *status = &self->status;
    autofree char *how = text_format("%sexit code %d%s%s%s", status->after_stop ? "stopped, " : "",
                                     (int)status->exit_code, status->out_of_memory ? ", out of memory" : "",
                                     *status->survivors ? "; cannot kill " : "", status->survivors);
    relay_finish(self->relay, how);
}

static void fail_to_start(struct supervisor *self, int exit_code, const char *why, int output) {
    autofree char *line = text_format("ffdl-agent: %s\n", why);
    file_write_all(self->relay ? output : STDERR_FILENO, line, strlen(line));
    note_exit(&self->status, W_EXITCODE(exit_code, 0));
    if (self->relay) {
        finish_output(self);
        return;
    }
    snprintf(self->status.log_tail, sizeof self->status.log_tail, "%s", line);
    self->status.phase = AGENT_ENDED;
    publish(self);
}

// Gives the process whose exit is the attempt's, as command_start does.
static pid_t start_processes(struct supervisor *self, int output, struct error *error) {
    if (self->order.mpi_part == MPI_PART_NONE)
        return command_start(self->command, &self->order.share, output, error);
    const char *run_dir = self->command->run_dir;
    if (!command_put_mpi_on_path(run_dir, error)) {
        error->code = EXIT_CANNOT_RUN;
        return -1;
    }
    bool is_worker = self->order.mpi_part == MPI_PART_WORKER;
    pid_t leader = is_worker ? 0 : command_start(self->command, &self->order.share, output, error);
    if (leader < 0)
        return -1;
    autofree char *agent = text_format("%s/bin/ffdl-agent", run_dir);
    pid_t server = command_start(&(struct command){run_dir, (char *[]){agent, "shell-server", NULL}},
                                 &self->order.share, output, error);
    self->tree.shell_server = server;
    return is_worker ? server : leader;
}

static void start_attempt(struct supervisor *self) {
    if (self->status.attempt > 0)
        shared_memory_empty();
    begin_status(self, AGENT_RUNNING);
    tree_begin(&self->tree);
    self->kill_at = self->next_news = 0;
    self->has_unshared_output = true;
    self->oom_kills_before = oom_kill_count();
    struct error error;
    autoclose int output = -1;
    // The record comes first, and reaches the disk: not even a power cut runs an attempt twice.
    if (link_record(&self->link, &self->status, true))
        self->relay =
            relay_start(self->order.attempt, self->order.share.log_dir, self->wake, &output, &error);
    else
        error_from_errno(&error, "cannot record the start in %s", self->command->run_dir);
    pid_t leader = self->relay ? start_processes(self, output, &error) : -1;
    self->has_processes = leader > 0;
    if (self->has_processes)
        self->tree.leader = leader;
    else
        fail_to_start(self, self->relay ? error.code : EXIT_CANNOT_RUN, error.message, output);
}

static void stop_attempt(struct supervisor *self) {
    if (!self->has_processes || self->kill_at)
        return;
    self->status.after_stop = true;
    self->kill_at = time_monotonic() + self->grace;
    publish(self);
    tree_stop(&self->tree);
}

static void finish_processes(struct supervisor *self) {
    struct agent_status *status = &self->status;
    self->has_processes = false;
    note_exit(status, tree_wait_status(&self->tree));
    if (!status->after_stop)
        status->end_time = self->leader_end_time;
    status->out_of_memory = status->exit_code != 0 && oom_kill_count() > self->oom_kills_before;
    status->process_killed = status->out_of_memory || tree_has_killed_process(&self->tree);
    status->only_by_stop = status->process_killed && status->after_stop && !status->out_of_memory &&
                           !tree_has_struck_process(&self->tree);
    check_gpus(self);
    finish_output(self);
}

static void kill_processes(struct supervisor *self) {
    tree_kill(&self->tree);
    // A pod that is being deleted needs the rest of its time for the last upload.
    if (!tree_outlives_kill(&self->tree, stuck_patience(), self->is_terminating))
        return;
    // What is still at work would change files as they are stored. It ends with the container's first
    // process.
    self->is_restarting = getpid() == 1 && tree_works_as_another_user(&self->tree);
    self->is_terminating |= self->is_restarting;
    tree_give_up(&self->tree, self->status.survivors, sizeof self->status.survivors);
    finish_processes(self);
}

static void watch_processes(struct supervisor *self) {
    if (*self->status.survivors) { // a look at them could block
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            continue;
        close_descriptor(&self->tree.exits);
        return;
    }
    bool is_any_left = tree_watch(&self->tree);
    if (!self->has_processes)
        return;
    tree_note_stuck_exit(&self->tree, stuck_patience());
    if (self->tree.has_leader_ended && !self->kill_at) {
        self->leader_end_time = time_now();
        self->kill_at = time_monotonic() + LESSER(self->grace, LEFTOVER_GRACE);
        if (is_any_left)
            tree_stop(&self->tree);
    }
    if (!is_any_left)
        finish_processes(self);
    else if (self->kill_at && time_monotonic() >= self->kill_at)
        kill_processes(self);
}

static void watch_output(struct supervisor *self) {
    if (!self->relay)
        return;
    struct agent_status *status = &self->status;
    bool is_done = relay_is_done(self->relay);
    if (!is_done && time_monotonic() < self->next_news)
        return;
    self->next_news = time_monotonic() + NEWS_INTERVAL;
    bool had_fault = *status->log_fault;
    bool has_news = relay_describe(self->relay, status);
    // Output that is stuck holds back `shared`, and so `stored`, but never the ending.
    if (is_done || (!self->has_processes && status->is_output_stuck))
        status->phase = AGENT_ENDED;
    if (is_done || has_news || had_fault || *status->log_fault)
        publish(self);
    if (is_done)
        relay_free(STEAL(self->relay));
}

static void watch_share(struct supervisor *self) {
    struct agent_status *status = &self->status;
    if (self->share && self->share->is_done) {
        status->shared = self->share->request.serial;
        snprintf(status->share_fault, sizeof status->share_fault, "%s", self->share->fault.message);
        status->has_our_hosts = has_installed_hosts(self->command->run_dir);
        check_gpus(self);
        self->link.is_status_owed = true;
        share_free(STEAL(self->share));
    }
    bool is_log_closing = self->relay && !self->has_processes;
    if (self->share || is_log_closing)
        return;
    bool is_asked = self->order.share.serial && self->order.share.serial != status->shared;
    // Once the agent has gone, the helper has nobody to ask before its last upload.
    bool is_last_chance = self->is_terminating && self->has_unshared_output && !self->has_processes;
    if (is_asked || is_last_chance) {
        self->is_sharing_output = self->has_unshared_output || !self->order.share.make_folders;
        self->has_unshared_output = self->has_processes;
        self->order.share.has_ended = self->is_sharing_output && !self->has_processes;
        self->share = share_start(&self->order.share, self->wake);
    }
}

static void obey(struct supervisor *self) {
    const struct agent_order *order = &self->order;
    bool is_newer = order->attempt > self->status.attempt;
    bool is_current = order->attempt == self->status.attempt;
    if (is_current && order->action == AGENT_KILL && self->has_processes) {
        self->status.after_stop = true;
        self->kill_at = time_monotonic();
        tree_kill(&self->tree);
    } else if (is_newer || (is_current && order->action == AGENT_STOP)) {
        stop_attempt(self);
    }
    if (!is_newer || self->relay || *self->status.survivors)
        return;
    if (order->action == AGENT_STOP) {
        begin_status(self, AGENT_SKIPPED);
        publish(self);
    } else if (order->action == AGENT_RUN && !self->is_terminating) {
        start_attempt(self);
    }
}

static void take_signals(struct supervisor *self) {
    struct signalfd_siginfo info;
    while (read(self->signals, &info, sizeof info) == (ssize_t)sizeof info) {
        int number = (int)info.ssi_signo;
        // An image may name either of the other two as its stop signal.
        if (number == SIGTERM || number == SIGINT || number == SIGQUIT) {
            self->is_terminating = true;
            stop_attempt(self);
        } else if (number != SIGCHLD && number != SIGPIPE && self->has_processes &&
                   !self->tree.has_leader_ended) {
            kill(self->tree.leader, number);
        }
    }
}

static bool has_output_to_hand_over(const struct supervisor *self) {
    return self->relay || self->has_unshared_output || (self->share && self->is_sharing_output);
}

static int next_timeout(const struct supervisor *self) {
    int64_t now = time_monotonic();
    int64_t timeout = self->link.socket < 0 ? link_retry_delay(&self->link) : INT_MAX;
    if (self->has_processes)
        timeout = LESSER(timeout, GREATER(self->tree.next_scan - now, 0));
    if (self->relay)
        timeout = LESSER(timeout, GREATER(self->next_news - now, 0));
    return timeout == INT_MAX ? -1 : (int)timeout;
}

static void wait_for_events(const struct supervisor *self) {
    struct pollfd waits[] = {
        {self->signals, POLLIN},
        {self->wake, POLLIN},
        {self->tree.exits, POLLIN},
        {self->link.socket, self->link.is_status_owed ? POLLIN | POLLOUT : POLLIN},
    };
    poll(waits, COUNT_OF(waits), next_timeout(self));
    eventfd_read(self->wake, &(eventfd_t){0});
}

static bool take_over_signals(struct supervisor *self, struct error *error) {
    sigset_t signals;
    sigfillset(&signals);
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&signals, faults[i]);
    signal(SIGCHLD, SIG_DFL); // were it ignored, the kernel would discard exit codes
    sigprocmask(SIG_SETMASK, &signals, NULL);
    self->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    self->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    self->tree.exits = epoll_create1(EPOLL_CLOEXEC);
    return (self->signals >= 0 && self->wake >= 0 && self->tree.exits >= 0 &&
            prctl(PR_SET_CHILD_SUBREAPER, 1) == 0) ||
           error_from_errno(error, "cannot take charge of signals and orphans");
}

static bool read_grace(struct supervisor *self, struct error *error) {
    const char *text = getenv("FFDL_GRACE_SECONDS");
    int64_t seconds = DEFAULT_GRACE_SECONDS;
    if (!text_is_empty(text) && (!text_to_integer(text, &seconds) || seconds < 0))
        return error_set(error, "FFDL_GRACE_SECONDS is \"%s\"; give a whole number of seconds", text);
    self->grace = SECONDS(LESSER(seconds, INT32_MAX));
    return true;
}

static void account_for_earlier_agent(struct supervisor *self) {
    struct agent_status *status = &self->status;
    status->is_output_stuck = false;
    if (status->phase != AGENT_RUNNING)
        return;
    note_exit(status, W_EXITCODE(0, SIGKILL));
    status->phase = AGENT_ENDED;
    status->container_died = status->process_killed = true;
    publish(self);
    relay_announce_death(status->attempt);
}

bool supervise(const struct command *command, struct error *error) {
    static struct supervisor supervisor;
    struct supervisor *self = &supervisor;
    self->command = command;
    if (!take_over_signals(self, error) || !read_grace(self, error) ||
        !link_open(&self->link, command->run_dir, &self->status, error) ||
        !files_serve(command->run_dir, error))
        return false;
    self->status.overrides_modes = can_override_modes();
    self->was_denied_gpus = container_is_denied_gpus();
    container_raise_limits();
    account_for_earlier_agent(self);
    for (;;) {
        // A dying node signals the command along with the agent, so that exit must count as stopped. But an
        // order must not spoil an exit that came before it.
        take_signals(self);
        watch_processes(self);
        watch_output(self);
        link_receive(&self->link, &self->order);
        obey(self);
        watch_share(self);
        self->link.is_status_owed &= !self->is_restarting;
        link_send(&self->link, &self->status);
        if (self->is_terminating && !has_output_to_hand_over(self))
            return true;
        wait_for_events(self);
    }
}
