// One attempt, from its start until all of it that can go has gone.
#include "supervisor.h"

#include <ffdl/agent/output.h>
#include <ffdl/agent/pipelines.h>

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEFTOVER_GRACE SECONDS(2) // for what a command leaves behind when it ends by itself
#define NEWS_INTERVAL SECONDS(1)

static void publish(struct supervisor *self) {
    connection_record(&self->helper, &self->status, false);
}

static void begin_status(struct supervisor *self, enum agent_phase phase) {
    self->status = (struct agent_status){.version = AGENT_PROTOCOL_VERSION,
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

void check_gpus(struct supervisor *self) {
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

void start_attempt(struct supervisor *self) {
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
    if (connection_record(&self->helper, &self->status, true))
        self->relay = relay_start(&self->order, self->wake, &output, &error);
    else
        error_from_errno(&error, "cannot record the start in %s", self->command->run_dir);
    pid_t leader = self->relay ? start_processes(self, output, &error) : -1;
    self->has_processes = leader > 0;
    if (self->has_processes)
        self->tree.leader = leader;
    else
        fail_to_start(self, self->relay ? error.code : EXIT_CANNOT_RUN, error.message, output);
}

void skip_attempt(struct supervisor *self) {
    begin_status(self, AGENT_SKIPPED);
    publish(self);
}

void stop_attempt(struct supervisor *self) {
    if (!self->has_processes || self->kill_at)
        return;
    self->status.after_stop = true;
    self->kill_at = time_monotonic() + self->grace;
    publish(self);
    autofree char *mark =
        text_format("%s/" STOP_MARK_NAME "%d", self->command->run_dir, (int)self->status.attempt);
    mkdir(mark, 0755);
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
                           !tree_has_crashed_process(&self->tree);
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

void watch_processes(struct supervisor *self) {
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
        tree_overrule_success(&self->tree, pipelines_hidden_failure(self->command->run_dir));
        self->kill_at = time_monotonic() + LESSER(self->grace, LEFTOVER_GRACE);
        if (is_any_left)
            tree_stop(&self->tree);
    }
    if (!is_any_left)
        finish_processes(self);
    else if (self->kill_at && time_monotonic() >= self->kill_at)
        kill_processes(self);
}

void watch_output(struct supervisor *self) {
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

void account_for_earlier_agent(struct supervisor *self) {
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
