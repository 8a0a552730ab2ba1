// Looks at the folders while the command runs, and takes part in cuts.
#include "engine.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define WRITERS_LIMIT 4096
#define SPELLS_OF_TRAINING 3 // writes that go on for so long are saves, however small
#define DEFAULT_QUIET SECONDS(1)

struct survey {
    struct checkpoints *self;
    int64_t now;
    struct sight *sight;
    struct listing *found;
    size_t count;
};

static int64_t quiet_of(const struct checkpoints *self) {
    return GREATER(self->directive.quiet, DEFAULT_QUIET);
}

static bool visit(void *context, const struct entry *entry, int64_t changed, struct error *error) {
    struct survey *survey = context;
    struct checkpoints *self = survey->self;
    struct sight *sight = survey->sight;
    if (++survey->count > LISTING_LIMIT)
        return store_fail(error, STORE_INVALID, "the checkpoints are over the limit of %d files",
                          LISTING_LIMIT);
    if (survey->found)
        listing_add(survey->found, entry);
    const struct entry *known = listing_find(&self->tracker.files, entry->path);
    if (entry_is_log(entry)) {
        sight->has_new_logs |=
            !known || known->version != entry->version || known->cut > self->directive.committed;
        return true;
    }
    if (S_ISREG(entry->mode)) {
        if (survey->now && changed > self->sight.newest)
            restless_note_change(&self->restless, entry, survey->now, quiet_of(self));
        sight->newest = GREATER(sight->newest, changed);
        if (restless_is_exempt(&self->restless, entry->path))
            return true;
    }
    sight->digest += entry->version;
    if (!S_ISDIR(entry->mode) && (!known || known->cut > 0 || known->version != entry->version)) {
        sight->has_changes = true;
        sight->changed_bytes += entry->size;
    }
    return true;
}

bool scan_directly(struct checkpoints *self, folders_visit *visit_entry, void *context, struct error *error) {
    return folders_scan(&self->folders, true, visit_entry, context, error);
}

// With `now` 0, no file is suspected of restlessness.
bool survey(struct checkpoints *self, int64_t now, struct sight *sight, struct listing *found,
            struct error *error) {
    *sight = (struct sight){0};
    if (!self->home->scan(self, visit, &(struct survey){self, now, sight, found}, error))
        return false;
    if (found)
        listing_sort(found);
    return true;
}

bool take_baseline(struct checkpoints *self, const struct listing *restored, struct error *error) {
    struct sight sight;
    tracker_free(&self->tracker);
    autolist found = {0};
    if (!survey(self, 0, &sight, &found, error))
        return false;
    FOR_EACH (entry, found) {
        const struct entry *stored = restored ? listing_find(restored, entry->path) : NULL;
        if (stored && stored->size == entry->size)
            memcpy(entry->checksum, stored->checksum, sizeof entry->checksum);
        else if (restored && entry_is_log(entry))
            entry->version = 0; // it has kept rows that the store lacks
    }
    self->tracker.files = found;
    found = (struct listing){0};
    self->sight = (struct sight){sight.digest, sight.newest};
    return true;
}

static void note_sight(struct checkpoints *self, const struct sight *sight) {
    self->standing.epoch += sight->digest != self->sight.digest;
    self->standing.has_new_logs = sight->has_new_logs && self->home == &in_bucket;
    if (sight->digest != self->sight.digest && sight->has_changes)
        self->news.changed_time = time_now();
    if (self->news.changed_time - self->spell_time >= SYNCS_TO_WAIT * sync_interval(self)) {
        self->spell_time = self->news.changed_time;
        self->busy_spells++;
    }
    self->has_saved |= sight->has_changes;
    self->sight = *sight;
}

static void note_progress(struct checkpoints *self) {
    const struct commit *commit = &self->history.commit;
    const struct generation *restored = commit_find(commit, commit->restored);
    struct standing *standing = &self->standing;
    // The total tells training from other bars, such as that of loading the weights.
    self->has_stepped |= restored && restored->step > 0 && standing->step > restored->step &&
                         standing->total_steps == restored->total_steps;
    int64_t writers = is_shared(self) ? 1 : GREATER(self->news.pods, 1);
    bool has_saved =
        self->sight.has_changes && self->sight.changed_bytes >= commit_least_save(commit) / writers;
    standing->has_progressed |= self->has_stepped || has_saved || self->busy_spells >= SPELLS_OF_TRAINING;
    self->news.report.has_progressed = standing->has_progressed;
    self->news.report.is_pending = !is_shared(self) && has_saved && standing->epoch != self->committed_epoch;
}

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

bool take_final_cut(struct checkpoints *self, struct part *part, struct error *error) {
    struct sight sight;
    autolist found = {0};
    // This has the agent open the folders to the helper. One that has gone did so as it went.
    if (self->home == &in_bucket && !ask_agent(self, FILES_FIND_WRITERS, 0, -1, NULL, NULL, error) &&
        error->code == ECANCELED)
        return store_fail(error, STORE_CANCELLED, "cancelled");
    if (!survey(self, 0, &sight, &found, error))
        return false;
    note_sight(self, &sight);
    note_progress(self);
    tracker_cut(&self->tracker, &found, FINAL_CUT);
    const struct acceptance *acceptance = &self->acceptance;
    // Each pod vouches for its own folders. For a shared one, all must have had no file open.
    bool is_confirmed = acceptance->digest == sight.digest && (acceptance->is_agreed || !is_shared(self));
    part->accepted = is_confirmed ? acceptance->cut : 0;
    part->confirmed_by = acceptance->confirmed_by;
    part->marker = tracker_marker(&self->tracker);
    part->was_killed |= self->folders.obstacle != NULL;
    return true;
}
