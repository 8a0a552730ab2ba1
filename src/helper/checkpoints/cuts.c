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
    bool is_record = restless_note_open(&self->restless, name, writers->now, quiet_of(self));
    bool is_exempt = writers->is_for_cut ? is_record : restless_is_exempt(&self->restless, name);
    if (!writers->blocker && !is_exempt)
        writers->blocker = text_format("%.300s stays open for writing. Close it, or keep it elsewhere", name);
    return true;
}

static char *find_blocker(struct checkpoints *self, int64_t now, bool is_for_cut) {
    struct writers writers = {self, now, is_for_cut};
    struct error error;
    if (ask_agent(self, FILES_FIND_WRITERS, 0, -1, note_writer, &writers, &error))
        self->has_writers = restless_close_the_rest(&self->restless, now);
    else if (!writers.blocker)
        return text_format("the open files are not known: %s", error.message);
    return writers.blocker;
}

// The open files come first: a file that was closed then, and is the same before and after, is whole.
static bool look(struct checkpoints *self, int64_t now, bool asks_agent, struct listing *found) {
    struct standing *standing = &self->standing;
    free(standing->blocker);
    standing->blocker = asks_agent ? find_blocker(self, now, found != NULL) : NULL;
    struct sight sight;
    struct error error;
    bool is_seen = !self->is_keeper || survey(self, now, &sight, found, &error);
    if (is_seen && self->is_keeper)
        note_sight(self, &sight);
    restless_expire(&self->restless, now, quiet_of(self));
    if (!standing->blocker)
        standing->blocker = text_copy(is_seen ? self->folders.obstacle : error.message);
    return !standing->blocker;
}

static bool take_hold(struct checkpoints *self, struct error *error) {
    const struct directive *directive = &self->directive;
    self->hold = (struct hold){self->tracker.cut,
                               self->standing.epoch,
                               self->sight.digest,
                               {text_copy(self->roster), self->tracker.rank, directive->step,
                                directive->total_steps, text_copy(directive->confirmed_by)}};
    if (self->home->hold(self, error))
        return true;
    hold_release(&self->hold);
    return false;
}

static void take_cut(struct checkpoints *self, struct listing *found) {
    const struct directive *directive = &self->directive;
    struct standing *standing = &self->standing;
    tracker_cut(&self->tracker, found, (int32_t)directive->cut);
    standing->marker = tracker_marker(&self->tracker);
    if (directive->confirmed_by) {
        self->tracker.confirmed_cut = self->tracker.cut;
        free(self->acceptance.confirmed_by);
        self->acceptance =
            (struct acceptance){directive->cut, self->sight.digest, text_copy(directive->confirmed_by)};
    }
    struct error error;
    if (directive->storing == directive->cut && !take_hold(self, &error))
        text_replace(&standing->failure, error.code == STORE_CHANGED ? NULL : error.message);
    if (!memory_save(self, &error))
        log_warning("cannot save the list of checkpoints", "cause", error.message);
}

static void answer(struct checkpoints *self, int64_t now) {
    const struct directive *directive = &self->directive;
    struct standing *standing = &self->standing;
    autolist found = {0};
    standing->asked = directive->cut;
    if (!look(self, now, true, &found) || standing->epoch != directive->epoch || standing->is_broken)
        return;
    standing->accepted = directive->cut;
    if (self->is_keeper)
        take_cut(self, &found);
    else if (directive->storing == directive->cut)
        standing->stored = directive->cut;
}

static void take_directive(struct checkpoints *self, const struct directive *directive) {
    int64_t committed = self->directive.committed;
    record_clear(&directive_type, &self->directive);
    record_copy(&directive_type, &self->directive, directive);
    self->directive.cut = LESSER(directive->cut, FINAL_CUT - 1);
    self->directive.committed = GREATER(committed, directive->committed);
    if (self->directive.committed == self->standing.stored)
        self->committed_epoch = self->stored_epoch;
    if (!self->hold.is_busy && self->hold.cut != directive->storing)
        hold_release(&self->hold);
    struct error error;
    if (self->acceptance.cut && directive->confirmed == self->acceptance.cut && !self->acceptance.is_agreed) {
        self->acceptance.is_agreed = true;
        if (is_shared(self) && !memory_save(self, &error))
            log_warning("cannot save the list of checkpoints", "cause", error.message);
    }
}

const struct standing *checkpoints_look(struct checkpoints *self, const struct checkpoints_host *host,
                                        const struct directive *given, const struct command_state *command) {
    const struct directive *directive = &self->directive;
    struct standing *standing = &self->standing;
    self->host = host;
    if (given->serial > directive->serial)
        take_directive(self, given);
    standing->is_broken = command->is_broken;
    standing->step = command->step;
    standing->total_steps = command->total_steps;
    bool awaits_release = self->hold.is_busy && directive->storing == directive->cut;
    if (directive->cut > standing->asked && !awaits_release) {
        answer(self, command->now);
    } else if (!command->is_resting) {
        bool asks_agent = directive->is_urgent || standing->blocker || self->has_writers;
        look(self, command->now, self->news.pods > 0 && asks_agent, NULL);
    }
    if (directive->storing && directive->storing <= standing->asked && self->hold.cut != directive->storing &&
        standing->stored != directive->storing)
        standing->dropped = directive->storing;
    standing->serial = directive->serial;
    note_progress(self);
    return standing;
}
