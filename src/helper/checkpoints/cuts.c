// Looks at the folders while the command runs, and takes part in cuts.
#include "attempt.h"

#include <stdlib.h>

#define WRITERS_LIMIT 4096

struct writers {
    struct checkpoints *self;
    int64_t now;
    bool is_for_cut;
    size_t count;
    char *blocker;
};

static bool note_writer(void *context, const struct file_entry *entry, const char *path) {
    (void)entry;
    struct writers *writers = context;
    struct checkpoints *self = writers->self;
    autofree char *name = folders_name(&self->folders, path);
    if (!name || is_log_name(name) || ++writers->count > WRITERS_LIMIT)
        return true;
    bool is_record = live_files_note_open(&self->live, name, writers->now, quiet_of(self));
    bool is_exempt = writers->is_for_cut ? is_record : live_files_is_exempt(&self->live, name);
    if (!writers->blocker && !is_exempt)
        writers->blocker = text_format("%.300s stays open for writing. Close it, or keep it elsewhere", name);
    return true;
}

static char *find_blocker(struct checkpoints *self, int64_t now, bool is_for_cut) {
    struct writers writers = {self, now, is_for_cut};
    struct error error;
    if (ask_agent(self, FILES_FIND_WRITERS, 0, -1, note_writer, &writers, &error))
        self->has_writers = live_files_close_the_rest(&self->live, now);
    else if (!writers.blocker)
        return text_format("the open files are not known: %s", error.message);
    return writers.blocker;
}

// The open files come first: a file that was closed then, and is the same before and after, is whole.
static bool look(struct checkpoints *self, int64_t now, bool asks_agent, struct listing *found) {
    struct cut_status *status = &self->status;
    free(status->blocker);
    status->blocker = asks_agent ? find_blocker(self, now, found != NULL) : NULL;
    struct scan_summary summary;
    struct error error;
    bool is_seen = !self->is_primary || scan_checkpoints(self, now, &summary, found, &error);
    if (is_seen && self->is_primary)
        note_summary(self, &summary);
    else if (is_seen)
        status->written_since = self->directive.confirmed;
    live_files_expire(&self->live, now, quiet_of(self));
    if (!status->blocker)
        status->blocker = text_copy(is_seen ? self->folders.obstacle : error.message);
    return !status->blocker;
}

static bool take_hold(struct checkpoints *self, struct error *error) {
    const struct directive *directive = &self->directive;
    self->hold =
        (struct hold){self->tracker.cut,
                      self->status.epoch,
                      self->summary.digest,
                      {text_copy(self->roster), self->tracker.rank, directive->step, directive->total_steps,
                       text_copy(directive->confirmed_by), elapsed_at_last_change(self)}};
    if (self->backend->hold(self, error))
        return true;
    hold_release(&self->hold);
    return false;
}

static void take_cut(struct checkpoints *self, struct listing *found) {
    const struct directive *directive = &self->directive;
    struct cut_status *status = &self->status;
    tracker_cut(&self->tracker, found, (int32_t)directive->cut);
    status->marker = tracker_marker(&self->tracker);
    if (directive->confirmed_by) {
        self->tracker.confirmed_cut = self->tracker.cut;
        free(self->acceptance.confirmed_by);
        self->acceptance =
            (struct acceptance){directive->cut, self->summary.digest, text_copy(directive->confirmed_by)};
    }
    struct error error;
    if (directive->storing == directive->cut && !take_hold(self, &error))
        text_replace(&status->failure, error.code == STORE_CHANGED ? NULL : error.message);
    if (!saved_state_write(self, &error))
        log_warning("cannot save the list of checkpoints", "cause", error.message);
}

static void answer(struct checkpoints *self, int64_t now) {
    const struct directive *directive = &self->directive;
    struct cut_status *status = &self->status;
    autolist found = {0};
    status->asked = directive->cut;
    if (!look(self, now, true, &found) || status->epoch != directive->epoch || status->is_broken)
        return;
    status->accepted = directive->cut;
    if (self->is_primary)
        take_cut(self, &found);
    else if (directive->storing == directive->cut)
        status->stored = directive->cut;
}

static void take_directive(struct checkpoints *self, const struct directive *directive) {
    int64_t committed = self->directive.committed;
    record_clear(&directive_type, &self->directive);
    record_copy(&directive_type, &self->directive, directive);
    self->directive.cut = LESSER(directive->cut, FINAL_CUT - 1);
    self->directive.committed = GREATER(committed, directive->committed);
    if (self->directive.committed == self->status.stored)
        self->committed_epoch = self->stored_epoch;
    if (!self->hold.is_busy && self->hold.cut != directive->storing)
        hold_release(&self->hold);
    struct error error;
    if (self->acceptance.cut && directive->confirmed == self->acceptance.cut && !self->acceptance.is_agreed) {
        self->acceptance.is_agreed = true;
        if (is_shared(self) && !saved_state_write(self, &error))
            log_warning("cannot save the list of checkpoints", "cause", error.message);
    }
}

const struct cut_status *checkpoints_look(struct checkpoints *self, const struct checkpoints_host *host,
                                          const struct directive *given,
                                          const struct command_state *command) {
    const struct directive *directive = &self->directive;
    struct cut_status *status = &self->status;
    self->host = host;
    if (self->options.offers)
        offers_clear(self->options.offers); // every pod is prepared
    if (given->serial > directive->serial)
        take_directive(self, given);
    status->is_broken = command->is_broken;
    status->step = command->training.step;
    status->total_steps = command->training.total_steps;
    status->soundness = command->training.soundness;
    self->start_time = command->training.start_time;
    bool awaits_release = self->hold.is_busy && directive->storing == directive->cut;
    if (directive->cut > status->asked && !awaits_release) {
        answer(self, command->now);
    } else if (!command->is_resting) {
        bool asks_agent = directive->is_urgent || status->blocker || self->has_writers;
        look(self, command->now, self->news.pods > 0 && asks_agent, NULL);
    }
    if (directive->storing && directive->storing <= status->asked && self->hold.cut != directive->storing &&
        status->stored != directive->storing)
        status->dropped = directive->storing;
    status->serial = directive->serial;
    checkpoints_note_progress(self);
    return status;
}
