// Sums up what the folders hold, and whether training has got further.
#include <ffdl/helper/checkpoints/local/files.h>

#include <errno.h>
#include <string.h>

#define BURSTS_OF_TRAINING 3 // writes that go on for so long are saves, however small
#define DEFAULT_QUIET SECONDS(1)

struct scan {
    struct checkpoints *self;
    int64_t now;
    struct scan_summary *summary;
    struct listing *found;
    size_t count;
};

int64_t quiet_of(const struct checkpoints *self) {
    return GREATER(self->directive.quiet, DEFAULT_QUIET);
}

static bool visit(void *context, const struct entry *entry, int64_t changed, struct error *error) {
    struct scan *scan = context;
    struct checkpoints *self = scan->self;
    struct scan_summary *summary = scan->summary;
    if (!listing_check_count(++scan->count, error))
        return false;
    if (scan->found)
        listing_add(scan->found, entry);
    const struct entry *known = listing_find(&self->tracker.files, entry->path);
    if (entry_is_log(entry)) {
        summary->has_new_logs |=
            !known || known->version != entry->version || known->cut > self->directive.committed;
        return true;
    }
    if (S_ISREG(entry->mode)) {
        if (scan->now && changed > self->summary.newest)
            live_files_note_change(&self->live, entry, scan->now, quiet_of(self));
        summary->newest = GREATER(summary->newest, changed);
        if (live_files_is_exempt(&self->live, entry->path))
            return true;
    }
    summary->digest += entry->version;
    int64_t cut = S_ISDIR(entry->mode)                        ? 0
                  : known && known->version == entry->version ? known->cut
                                                              : FINAL_CUT;
    if (cut > 0) {
        summary->has_changes = true;
        summary->changed_bytes += entry->size;
    }
    if (cut > summary->written_since)
        save_size_add(&summary->written, entry->path, entry->size);
    return true;
}

bool scan_directly(struct checkpoints *self, folders_visit *visit_entry, void *context, struct error *error) {
    return folders_scan(&self->folders, true, visit_entry, context, error);
}

// With `now` 0, no file is taken for a live one.
bool scan_checkpoints(struct checkpoints *self, int64_t now, struct scan_summary *summary,
                      struct listing *found, struct error *error) {
    *summary = (struct scan_summary){.written_since = self->directive.confirmed};
    if (!self->backend->scan(self, visit, &(struct scan){self, now, summary, found}, error))
        return false;
    if (found)
        listing_sort(found);
    return true;
}

bool take_baseline(struct checkpoints *self, const struct listing *restored, struct error *error) {
    struct scan_summary summary;
    tracker_free(&self->tracker);
    autolist found = {0};
    if (!scan_checkpoints(self, 0, &summary, &found, error))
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
    self->summary = (struct scan_summary){summary.digest, summary.newest};
    return true;
}

void note_summary(struct checkpoints *self, const struct scan_summary *summary) {
    self->status.epoch += summary->digest != self->summary.digest;
    self->status.written = summary->written;
    self->status.written_since = summary->written_since;
    self->status.has_new_logs = summary->has_new_logs && is_in_bucket(self);
    if (summary->digest != self->summary.digest && summary->has_changes)
        self->news.changed_time = time_now();
    if (self->news.changed_time - self->burst_time >= SYNCS_TO_WAIT * sync_interval(self->setup)) {
        self->burst_time = self->news.changed_time;
        self->write_bursts++;
    }
    self->has_saved |= summary->has_changes;
    self->summary = *summary;
}

void checkpoints_note_progress(struct checkpoints *self) {
    const struct commit *commit = &self->history.commit;
    const struct generation *restored = commit_find(commit, commit->restored);
    struct cut_status *status = &self->status;
    // The total tells training from other bars, such as that of loading the weights.
    self->has_stepped |= restored && restored->step > 0 && status->step > restored->step &&
                         status->total_steps == restored->total_steps;
    int64_t writers = is_shared(self) ? 1 : GREATER(self->news.pods, 1);
    bool has_saved =
        self->summary.has_changes && self->summary.changed_bytes >= commit_least_save(commit) / writers;
    status->has_progressed |= self->has_stepped || has_saved || self->write_bursts >= BURSTS_OF_TRAINING;
    self->news.report.has_progressed = status->has_progressed;
    self->news.report.is_pending = !is_shared(self) && has_saved && status->epoch != self->committed_epoch;
}

bool take_final_cut(struct checkpoints *self, struct part *part, struct error *error) {
    struct scan_summary summary;
    autolist found = {0};
    // This has the agent open the folders to the helper. One that has gone did so as it went.
    if (is_in_bucket(self) && !ask_agent(self, FILES_FIND_WRITERS, 0, -1, NULL, NULL, error) &&
        error->code == ECANCELED)
        return store_fail(error, STORE_CANCELLED, "cancelled");
    if (!scan_checkpoints(self, 0, &summary, &found, error))
        return false;
    note_summary(self, &summary);
    checkpoints_note_progress(self);
    tracker_cut(&self->tracker, &found, FINAL_CUT);
    const struct acceptance *acceptance = &self->acceptance;
    // Each pod vouches for its own folders. For a shared one, all must have had no file open.
    bool is_confirmed = acceptance->digest == summary.digest && (acceptance->is_agreed || !is_shared(self));
    part->accepted = is_confirmed ? acceptance->cut : 0;
    part->confirmed_by = acceptance->confirmed_by;
    // Whoever comes last to shared folders has not seen them change.
    if (!is_shared(self))
        part->elapsed = elapsed_at_last_change(self);
    else if (!is_confirmed)
        part->elapsed = SAVED_AT_THE_END;
    part->marker = tracker_marker(&self->tracker);
    part->was_killed |= self->folders.obstacle != NULL;
    return true;
}
