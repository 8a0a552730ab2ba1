// The calls of checkpoints.h but the look, and the course of an attempt that every home shares.
#include "engine.h"

#include "../storage_paths.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAUSE_STEP 50
#define SUPERSEDING_PAUSE 2500 // well above a round of the watcher
#define DEFAULT_SYNC_SECONDS 60

struct checkpoints *checkpoints_open(const struct checkpoints_options *options) {
    const struct helper_setup *setup = options->setup;
    struct checkpoints *self = allocate(sizeof *self);
    *self = (struct checkpoints){*options, setup, .history.scratch = -1};
    self->home = !text_is_empty(setup->results.bucket) ? &in_bucket : is_shared(self) ? &on_volume : &nowhere;
    folders_init(&self->folders, setup, options->job_dir, self->home == &on_volume);
    self->history.paths = &self->folders.path_names;
    return self;
}

static void forget_attempt(struct checkpoints *self) {
    restless_free(&self->restless);
    hold_release(&self->hold);
    coordinator_free(&self->coordinator);
    record_clear(&directive_type, &self->directive);
    record_clear(&standing_type, &self->standing);
    texts_free(&self->logs);
    free(STEAL(self->news.delay));
    self->news = (struct checkpoints_news){0};
    self->stored_epoch = self->committed_epoch = self->followed_cut = self->pruned_cut = 0;
    record_clear(&generation_type, &self->snapshot);
    self->has_stepped = self->has_writers = self->may_commit = self->is_untidy = false;
}

void checkpoints_close(struct checkpoints *self) {
    if (!self)
        return;
    forget_attempt(self);
    tracker_free(&self->tracker);
    history_clear(&self->history);
    object_store_close(&self->history.store);
    close_descriptor(&self->history.scratch);
    folders_free(&self->folders);
    free(self->acceptance.confirmed_by);
    free(self->roster);
    free(self);
}

int64_t sync_interval(const struct checkpoints *self) {
    return SECONDS(self->setup->sync_seconds > 0 ? self->setup->sync_seconds : DEFAULT_SYNC_SECONDS);
}

bool is_shared(const struct checkpoints *self) {
    return self->setup->has_workspace || !text_is_empty(self->setup->results.path);
}

bool goes_on(const struct checkpoints *self, struct error *error) {
    const struct store_observer *observer = self->host->observer;
    return observer->progress(observer->context, 0) || store_fail(error, STORE_CANCELLED, "cancelled");
}

bool pause_for(const struct checkpoints *self, int64_t duration, struct error *error) {
    for (; duration > 0 && goes_on(self, error); duration -= PAUSE_STEP)
        usleep((useconds_t)LESSER(duration, PAUSE_STEP) * 1000);
    return duration <= 0;
}

void warn(const struct checkpoints *self, const char *reason, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *message = text_vformat(format, values);
    va_end(values);
    self->host->warn(self->host->context, reason, message);
}

struct listening {
    const struct checkpoints *checkpoints;
    bool (*on_entry)(void *, const struct file_entry *, const char *);
    void *context;
};

static bool pass_entry(void *context, const struct file_entry *entry, const char *path) {
    const struct listening *listening = context;
    return !listening->on_entry || listening->on_entry(listening->context, entry, path);
}

static bool keeps_listening(void *context) {
    struct error ignored;
    return goes_on(((const struct listening *)context)->checkpoints, &ignored);
}

bool ask_agent(const struct checkpoints *self, enum file_operation operation, int64_t number, int64_t earlier,
               bool (*on_entry)(void *, const struct file_entry *, const char *), void *context,
               struct error *error) {
    autofree struct file_request *request = allocate(sizeof *request);
    request->operation = operation;
    request->helper_uid = self->home == &in_bucket || operation == FILES_ADOPT ? (int64_t)geteuid() : -1;
    request->number = number;
    request->earlier = earlier;
    snprintf(request->result_dir, sizeof request->result_dir, "%s", self->setup->result_dir);
    for (size_t i = 0; i < self->folders.roots.count; i++)
        snprintf(request->roots[i], sizeof request->roots[i], "%s", self->folders.roots.items[i].path);
    struct listening listening = {self, on_entry, context};
    return self->host->ask_agent(self->options.run_dir, request,
                                 &(struct agent_files_listener){pass_entry, keeps_listening, &listening},
                                 error);
}

struct part excuse_stop(const struct checkpoints *self, struct part ending) {
    if (self->was_only_stopped && !(is_shared(self) ? self->is_keeper : self->has_saved)) {
        ending.was_killed = false;
        ending.was_evicted = self->is_leaving;
    }
    return ending;
}

void note_head(struct checkpoints *self) {
    struct history *history = &self->history;
    const struct generation *head = commit_head(&history->commit);
    struct checkpoint_report *report = &self->news.report;
    bool is_save = head && head->number > 0;
    report->generation = is_save ? head->number : 0;
    report->time = is_save ? head->time : 0;
    report->step = is_save ? head->step : 0;
    report->bytes = is_save ? head->bytes : 0;
    if (history->conflict)
        warn(self, REASON_RESULTS_CONFLICT,
             "Pods saved different bytes as %.300s. Each gets its own back, and the lowest rank's has that "
             "name in "
             "the store. Let one rank write it, or put the rank in its name.",
             history->conflict);
    if (history->unpublished)
        warn(self, REASON_RESULTS_INCOMPLETE,
             "A checkpoint file is stored, but only `kubectl ffdl download` finds it: %s.",
             history->unpublished);
    free(STEAL(history->conflict));
    free(STEAL(history->unpublished));
}

void warn_of_fresh_start(const struct checkpoints *self) {
    const struct commit *commit = &self->history.commit;
    const struct generation *last = &commit->generations.items[commit->generations.count - 1];
    if (commit->head == 0 && last->is_cut_short)
        warn(self, REASON_CHECKPOINT_LOST,
             "Attempt %" PRId64
             " was killed before any save was known to be whole, so training starts over. What it "
             "left is generation %" PRId64 "; see `kubectl ffdl checkpoints`.",
             last->attempt, last->number);
}

static bool open_history(struct checkpoints *self, const struct checkpoints_host *host, struct error *error) {
    struct history *history = &self->history;
    self->host = host;
    if (history->scratch < 0 && (history->scratch = tree_open_root(self->options.state_dir, true, error)) < 0)
        return false;
    if (!history->store && self->home == &in_bucket) {
        history->store = host->open_bucket(host->context, error);
    } else if (!history->store) {
        autoclose int results = open_folder_safely(self->setup->result_dir, false, error);
        history->store = results < 0 ? NULL : folder_store_open(results);
    }
    if (history->store)
        STORE_CALL(history->store, observe, host->observer);
    return history->store != NULL;
}

// Only a hostPath is a folder of its own on each node.
static void find_role(struct checkpoints *self, const struct order *order) {
    const struct helper_setup *setup = self->setup;
    int64_t count = (int64_t)order->peers.count, rank = 0, learners = 0;
    for (int64_t i = 0, ordinal = 0; i < count; i++) {
        learners += text_equal(order->peers.items[i].role, "learner");
        if (text_equal(order->peers.items[i].role, setup->role) && ordinal++ == self->options.ordinal)
            rank = i;
    }
    self->sharers = self->share = 0;
    for (int64_t i = 0; i < count; i++) {
        bool shares = i == rank || (is_shared(self) &&
                                    (!setup->results.is_per_node ||
                                     text_equal(order->peers.items[i].node, order->peers.items[rank].node)));
        self->sharers += shares;
        self->share += shares && i < rank;
    }
    self->is_keeper = self->share == 0;
    self->deciders = setup->leader_completes ? 1 : GREATER(learners, 1);
    self->news.rank = rank;
    self->news.pods = self->home == &nowhere ? 0 : count;
    text_replace(&self->roster, order->roster);
}

// One answer speaks for pods whose folders differ by node.
static void describe_start(struct checkpoints *self) {
    const struct commit *commit = &self->history.commit;
    struct checkpoint_report *report = &self->news.report;
    if (!commit->version || !self->is_keeper || (is_shared(self) && self->news.rank > 0))
        return;
    note_head(self);
    report->has_restored = true;
    report->restored = commit->restored;
    report->is_on_trial = commit_is_on_trial(commit);
}

// A pod that never told how it ended may only be cut off. It kills its command once it sees this attempt's
// mark.
static bool await_predecessors(struct checkpoints *self, int64_t attempt, struct error *error) {
    struct part ending;
    bool have_all_ended;
    return !is_shared(self) || !self->is_keeper || !memory_inherit(self, &ending, &have_all_ended) ||
           have_all_ended || self->tracker.attempt == 0 || self->tracker.attempt == attempt ||
           pause_for(self, SUPERSEDING_PAUSE, error);
}

bool checkpoints_prepare(struct checkpoints *self, const struct checkpoints_host *host,
                         const struct order *order, bool keeps_modes, struct error *error) {
    forget_attempt(self);
    commit_clear(&self->history.commit);
    find_role(self, order);
    self->folders.keeps_modes = keeps_modes;
    if (!open_history(self, host, error) || !await_predecessors(self, order->attempt, error) ||
        !self->home->prepare(self, order, error))
        return false;
    // What was seen so far was left by the attempt before.
    record_clear(&standing_type, &self->standing);
    self->news = (struct checkpoints_news){0, self->news.rank, self->news.pods};
    self->has_stepped = false;
    self->busy_spells = self->spell_time = 0;
    self->tracker.attempt = (int32_t)order->attempt;
    self->tracker.rank = is_shared(self) ? 0 : (int32_t)self->news.rank;
    free(self->acceptance.confirmed_by);
    self->acceptance = (struct acceptance){0};
    if (!memory_save(self, error))
        return false;
    self->news.attempt = order->attempt;
    describe_start(self);
    return true;
}

bool checkpoints_resume(struct checkpoints *self, int64_t attempt) {
    if (self->news.attempt == attempt)
        return true;
    forget_attempt(self);
    if (!memory_load(self) || self->tracker.attempt != attempt)
        return false;
    self->news.attempt = attempt;
    self->standing.asked = self->tracker.cut;
    self->standing.epoch = self->is_keeper ? time_now() : 0; // above any that the earlier helper has told
    describe_start(self);
    return true;
}

const struct coordinator *checkpoints_lead(struct checkpoints *self, const struct standing *standings,
                                           int64_t now) {
    struct coordinator *coordinator = &self->coordinator;
    if (!coordinator->pods) {
        const struct commit *commit = &self->history.commit;
        // An attempt that went back may fail for the same reason, and the newer generation is then
        // reinstated.
        *coordinator = (struct coordinator){.pods = (size_t)self->news.pods,
                                            .is_on_trial = self->news.report.is_on_trial || commit->rejected,
                                            .patience = SYNCS_TO_WAIT * sync_interval(self),
                                            .changed_time = now,
                                            .save_gap = commit->save_gap,
                                            .log_interval = sync_interval(self),
                                            .directive = {time_now(), .committed = commit->cut}};
    }
    self->may_commit = coordinator_step(coordinator, standings, now);
    free(self->news.delay);
    self->news.delay = coordinator_explain_delay(coordinator, standings, now);
    return coordinator;
}

static bool is_held_for_storing(const struct checkpoints *self) {
    return self->hold.cut && self->hold.cut == self->directive.storing;
}

bool checkpoints_wants_work(const struct checkpoints *self) {
    return !self->hold.is_busy || is_held_for_storing(self);
}

static void store_hold(struct checkpoints *self) {
    struct hold *hold = &self->hold;
    struct standing *standing = &self->standing;
    struct error error = {0};
    hold->is_busy = true;
    bool is_stored = self->home->store(self, &error);
    hold->is_busy = false;
    // The command's end cancels it too, and then it is wanted more than ever.
    if (!is_stored && error.code == STORE_CANCELLED && is_held_for_storing(self))
        return;
    *(is_stored ? &standing->stored : &standing->dropped) = hold->cut;
    bool was_outrun = error.code == STORE_CHANGED || error.code == STORE_CANCELLED;
    text_replace(&standing->failure, is_stored || was_outrun ? NULL : error.message);
    if (is_stored)
        self->stored_epoch = hold->epoch;
    else
        log_info("a checkpoint was not stored", "cause", error.message);
    hold_release(hold);
}

static void commit_cut(struct checkpoints *self, int64_t now) {
    struct error error = {0};
    int32_t cut = (int32_t)self->coordinator.directive.storing;
    bool is_committed = self->home->commit(self, cut, &error);
    if (error.code != STORE_CANCELLED && self->coordinator.directive.storing == cut)
        coordinator_finish(&self->coordinator, is_committed ? NULL : error.message, now);
    self->may_commit = false;
}

bool checkpoints_work(struct checkpoints *self, const struct checkpoints_host *host, int64_t now) {
    struct error error = {0};
    bool may_store = is_held_for_storing(self) && self->directive.confirmed >= self->hold.cut;
    bool must_follow = self->is_keeper && (self->followed_cut < self->directive.committed || self->is_untidy);
    if (!(may_store || self->may_commit || must_follow))
        return false;
    if (!open_history(self, host, &error)) {
        text_replace(&self->standing.failure, error.message);
        self->standing.dropped = self->directive.storing;
        return false;
    }
    if (must_follow) {
        self->followed_cut = self->directive.committed;
        if (!self->home->follow(self, &error) && error.code != STORE_CANCELLED)
            log_warning("cannot tidy the checkpoints", "cause", error.message);
        self->is_untidy = false;
    } else if (may_store) {
        store_hold(self);
    } else {
        commit_cut(self, now);
    }
    return true;
}

bool checkpoints_finish(struct checkpoints *self, const struct checkpoints_host *host, int64_t attempt,
                        const struct ending *ending, const struct command_state *command,
                        struct error *error) {
    if (!checkpoints_resume(self, attempt))
        return true;
    free(STEAL(self->news.delay));
    self->standing.step = command->step;
    self->standing.total_steps = command->total_steps;
    self->is_leaving = command->is_leaving;
    self->news.is_over = self->news.pods <= 1;
    bool has_succeeded = ending->exit_code == 0 && !ending->after_stop && !ending->container_died;
    bool was_killed = !has_succeeded && (ending->process_killed || ending->container_died || ending->signal);
    struct part part = {
        .roster = self->roster,
        .rank = self->news.rank,
        .step = command->step,
        .total_steps = command->total_steps,
        .has_succeeded = has_succeeded,
        .was_killed = was_killed,
        .has_handled = ending->after_stop && !was_killed,
    };
    self->was_only_stopped = was_killed && ending->only_by_stop;
    if (!open_history(self, host, error) || !self->home->finish(self, &part, error))
        return false;
    if (ending->after_stop && ending->exit_code == 128 + SIGKILL && self->sight.has_changes &&
        self->sight.digest != self->acceptance.digest)
        warn(self, REASON_CHECKPOINT_LOST,
             "Attempt %" PRId64
             " was killed as it stopped, so its last save may not be whole and is passed over. "
             "Raise terminationGracePeriodSeconds.",
             attempt);
    return true;
}

bool checkpoints_store_workspace(struct checkpoints *self, const struct checkpoints_host *host,
                                 struct error *error) {
    return self->home != &in_bucket || (open_history(self, host, error) && store_workspace(self, error));
}

const struct checkpoints_news *checkpoints_news(const struct checkpoints *self) {
    return &self->news;
}

// ---- With no store, the folders are only watched, so that their loss can be told.

static bool prepare_in_pod(struct checkpoints *self, const struct order *order, struct error *error) {
    autotexts none = {0};
    return self->host->seed(self->host->context, self, order->attempt, &none, error) &&
           take_baseline(self, NULL, error);
}

static bool finish_in_pod(struct checkpoints *self, const struct part *ending, struct error *error) {
    return take_final_cut(self, &(struct part){.rank = ending->rank}, error);
}

const struct home nowhere = {.prepare = prepare_in_pod, .scan = scan_directly, .finish = finish_in_pod};
