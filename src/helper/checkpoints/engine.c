// A pod's checkpoints as an object, and its ways to the store, the agent and the user.
#include "engine.h"

#include "../storage_paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAUSE_STEP 50
#define DEFAULT_SYNC_SECONDS 60

struct checkpoints *checkpoints_open(const struct checkpoints_options *options) {
    const struct helper_setup *setup = options->setup;
    struct checkpoints *self = allocate(sizeof *self);
    *self = (struct checkpoints){*options, setup, .history.scratch = -1};
    self->home = setup->results.kind == SOURCE_S3 ? &in_bucket : is_shared(self) ? &on_volume : &nowhere;
    folders_init(&self->folders, setup, options->job_dir, self->home == &on_volume);
    self->history.paths = &self->folders.path_names;
    return self;
}

void forget_attempt(struct checkpoints *self) {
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
    return self->setup->has_workspace || self->setup->results.kind == SOURCE_VOLUME;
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

bool open_history(struct checkpoints *self, const struct checkpoints_host *host, struct error *error) {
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

bool checkpoints_store_workspace(struct checkpoints *self, const struct checkpoints_host *host,
                                 struct error *error) {
    return self->home != &in_bucket || (open_history(self, host, error) && store_workspace(self, error));
}

const struct checkpoints_news *checkpoints_news(const struct checkpoints *self) {
    return &self->news;
}
