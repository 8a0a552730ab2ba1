// Rank 0's part: when to ask for a cut, whether it is a whole save, and when it can be committed.
#include <ffdl/checkpoint/cuts.h>

#include <stdlib.h>

#define LEAST_QUIET SECONDS(1)
#define USUAL_QUIET 500 // after a save of the usual size
#define MOST_QUIET SECONDS(60)
#define ORDERING_QUIET 200 // before a cut that confirms nothing
#define RETRY_DELAY SECONDS(5)
#define GAPS_WITHOUT_STEPS 3  // before a job counts as one that has stopped showing them
#define SAVES_TO_LEARN 3      // the first commits may be of what a program writes as it starts
#define STEPS_BETWEEN_SAVES 2 // fewer cannot tell a save from the training around it
#define STEPS_IN_BACKGROUND 3 // fewer may be those before and after a save, which pods tell of a round apart

// What all pods say together.
struct view {
    int64_t state;
    int64_t serial; // the oldest
    bool is_blocked;
    bool has_progressed;
    bool has_new_logs;
    struct soundness soundness;
    struct save_size written; // since the last confirmed cut; nothing while a pod counts from an earlier one
    const struct cut_status *stepper; // the first that shows steps
};

static struct view view_of(const struct coordinator *self, const struct cut_status *statuses) {
    struct view view = {.serial = INT64_MAX};
    bool is_counted = true;
    for (const struct cut_status *pod = statuses; pod < statuses + self->pods; pod++) {
        view.state += pod->epoch;
        view.serial = LESSER(view.serial, pod->serial);
        view.is_blocked |= !text_is_empty(pod->blocker) || pod->is_broken || pod->serial == 0;
        view.has_progressed |= pod->has_progressed;
        view.has_new_logs |= pod->has_new_logs;
        soundness_join(&view.soundness, pod->soundness);
        view.stepper = view.stepper || pod->step == 0 ? view.stepper : pod;
        view.written.files += pod->written.files;
        view.written.bytes += pod->written.bytes;
        view.written.names += pod->written.names;
        is_counted &= pod->written_since == self->directive.confirmed;
    }
    if (!is_counted)
        view.written = (struct save_size){0};
    return view;
}

static bool peak_note(struct recent_peak *peak, int64_t value, int64_t lifetime, int64_t now) {
    if (value < peak->value / 2)
        return false;
    *peak = (struct recent_peak){value, now + lifetime};
    return true;
}

static void peak_age(struct recent_peak *peak, int64_t lifetime, int64_t now) {
    if (now >= peak->until)
        *peak = (struct recent_peak){peak->value / 2, now + lifetime};
}

static void note_steps(struct coordinator *self, const struct view *view) {
    const struct cut_status *stepper = view->stepper;
    int64_t step = stepper ? stepper->step : 0;
    self->steps += self->has_base_step && stepper && step != self->step;
    self->step = step;
    // A step that was printed just before a save must not pass for one after it.
    self->has_base_step |= view->serial > self->changed_serial;
}

// A bar may have been that of a preparation, with none in the training after it. But one long pause in a save
// must not look like that.
static void judge_steps(struct coordinator *self, int64_t gap) {
    if (self->steps >= STEPS_BETWEEN_SAVES) {
        self->stepped_gap = GREATER(gap, 1);
        self->bare_gaps = self->bare_time = 0;
        return;
    }
    self->bare_gaps += gap >= LEAST_QUIET;
    self->bare_time += gap;
    if (self->bare_gaps >= GAPS_WITHOUT_STEPS && self->bare_time >= GAPS_WITHOUT_STEPS * self->stepped_gap)
        self->stepped_gap = 0;
}

static void note_change(struct coordinator *self, int64_t state, int64_t now) {
    int64_t gap = now - self->changed_time;
    // A start can take far longer than the time between saves, and would then hold up the first of them.
    if (self->state == 0 && self->save_gap)
        gap = LESSER(gap, self->save_gap);
    judge_steps(self, gap);
    if (self->stepped_gap ? self->steps == 0 : gap < self->gap.value / 2)
        peak_note(&self->pause, gap, 2 * self->gap.value, now);
    else
        peak_note(&self->gap, gap, 2 * gap, now);
    self->state = state;
    self->changed_time = now;
    self->changed_serial = self->directive.serial;
    self->has_base_step = false;
    self->steps = 0;
    self->behind_time = self->behind_time ? self->behind_time : now;
    self->next_behind_time = self->next_behind_time ? self->next_behind_time : now;
}

static bool goes_by_steps(const struct coordinator *self, const struct view *view) {
    return view->stepper && (self->stepped_gap || self->steps >= STEPS_BETWEEN_SAVES);
}

// It must end before the next save begins.
static int64_t quiet_beyond_pauses(const struct coordinator *self, const struct view *view) {
    return LESSER(self->pause.value * (goes_by_steps(self, view) ? 4 : 3) / 2, self->gap.value * 3 / 4);
}

// A later step ends any save but one in the background, whose pauses are short.
static int64_t quiet_needed(const struct coordinator *self, const struct view *view) {
    int64_t quiet =
        GREATER(self->gap.value / (goes_by_steps(self, view) ? 20 : 4), quiet_beyond_pauses(self, view));
    return LESSER(GREATER(quiet, LEAST_QUIET), MOST_QUIET);
}

// Pickles and JSON vary by a few bytes.
static bool are_alike(const struct save_pattern *a, const struct save_pattern *b) {
    return a->size.files > 0 && a->size.files == b->size.files && a->size.names == b->size.names &&
           a->pods == b->pods && llabs(a->size.bytes - b->size.bytes) <= b->size.bytes / 100;
}

// One alone may be what a program writes as it starts, and be like the start of a real save.
static void learn_from_save(struct coordinator *self, int64_t now) {
    struct save_pattern save = self->confirmed_save;
    save.rest = now - self->confirmed_time;
    struct save_pattern like = are_alike(&save, &self->earlier_save) ? self->earlier_save : self->usual_save;
    if (are_alike(&save, &like))
        self->usual_save = (struct save_pattern){save.size, save.pods, GREATER(save.pause, like.pause),
                                                 LESSER(save.rest, like.rest)};
    self->earlier_save = save;
    self->confirmed_save = (struct save_pattern){0};
}

// Before note_change.
static void note_writes(struct coordinator *self, const struct view *view, int64_t now) {
    struct save_pattern save = {view->written, (int64_t)self->pods};
    if (are_alike(&save, &self->current_save))
        save.pause =
            GREATER(self->current_save.pause, view->state != self->state ? now - self->changed_time : 0);
    self->current_save = save;
    if (save.size.files > 0 && self->confirmed_save.size.files > 0)
        learn_from_save(self, now);
}

// Before note_change. No step ends such a save, and no pause in it has a bound.
static void note_background(struct coordinator *self, const struct view *view, int64_t now) {
    bool is_same_save = now - self->changed_time < self->gap.value / 4;
    int64_t steps = self->steps + (view->stepper && view->stepper->step != self->step);
    self->steps_in_save = is_same_save ? self->steps_in_save + steps : 0;
    if (self->steps_in_save >= (self->confirmed_state == self->state ? 1 : STEPS_IN_BACKGROUND))
        self->tentative_saves = 2; // this, and the next
}

static bool may_lack_files(const struct coordinator *self) {
    const struct save_pattern *save = &self->current_save, *usual = &self->usual_save;
    return self->tentative_saves > 0 ||
           (save->pods == usual->pods && save->size.files > 0 && save->size.files <= usual->size.files &&
            save->size.names != usual->size.names);
}

// A long quiet is for what may still come, and nothing came for so long after the saves that were like this.
static bool is_quiet(const struct coordinator *self, const struct view *view, int64_t now) {
    const struct save_pattern *usual = &self->usual_save;
    int64_t quiet = now - self->changed_time;
    bool is_usual = are_alike(&self->current_save, usual) && usual->rest >= self->directive.quiet &&
                    self->has_base_step && quiet >= USUAL_QUIET && quiet / 2 >= usual->pause;
    return quiet >= self->directive.quiet ||
           (is_usual && (goes_by_steps(self, view) || quiet >= quiet_beyond_pauses(self, view)));
}

static bool is_unproven(const struct coordinator *self, const struct view *view) {
    return self->is_on_trial && !view->has_progressed;
}

static const char *find_confirmation(const struct coordinator *self, const struct view *view, int64_t now) {
    if (self->confirmed_state == self->state)
        return text_or(self->directive.confirmed_by, CONFIRMED_BY_QUIET);
    if (self->is_marked && self->ordered_state == self->state)
        return CONFIRMED_BY_MARKER;
    // What a program writes as it starts must not vouch for the half of a save that it is about to fail on.
    if (is_unproven(self, view) || !is_quiet(self, view, now))
        return NULL;
    if (!goes_by_steps(self, view))
        return CONFIRMED_BY_QUIET;
    return self->steps == 0 ? NULL : may_lack_files(self) ? CONFIRMED_TENTATIVELY : CONFIRMED_BY_STEP;
}

static void ask(struct coordinator *self, const struct cut_status *statuses, const char *confirmed_by) {
    struct directive *directive = &self->directive;
    for (size_t rank = 0; rank < self->pods; rank++) {
        self->epochs[rank] = statuses[rank].epoch;
        directive->cut = GREATER(directive->cut, statuses[rank].asked);
    }
    directive->cut++;
    autofree char *reason = text_copy(confirmed_by);
    text_replace(&directive->confirmed_by, reason);
    self->is_asking = true;
    self->asked_state = self->state;
    self->asked_save = self->current_save;
    self->asked_time = self->changed_time;
    if (confirmed_by && !directive->storing) {
        directive->storing = directive->cut;
        self->storing_state = self->state;
        self->next_behind_time = 0;
    }
}

static void take_answers(struct coordinator *self, const struct cut_status *statuses) {
    struct directive *directive = &self->directive;
    bool is_cut = true, is_marked = statuses->marker != 0;
    for (const struct cut_status *pod = statuses; pod < statuses + self->pods; pod++) {
        if (pod->asked < directive->cut)
            return;
        is_cut &= pod->accepted == directive->cut;
        is_marked &= pod->marker == statuses->marker;
    }
    self->is_asking = false;
    if (!is_cut && directive->storing == directive->cut)
        directive->storing = 0;
    if (is_cut && directive->confirmed_by) {
        directive->confirmed = directive->cut;
        self->confirmed_state = self->asked_state;
        self->current_save = (struct save_pattern){0};
        if (self->asked_save.size.files > 0) {
            self->confirmed_save = self->asked_save;
            self->confirmed_time = self->asked_time;
            self->tentative_saves -= self->tentative_saves > 0;
        }
    } else if (is_cut) {
        self->ordered_state = self->asked_state;
        self->is_marked = is_marked;
    }
}

static bool is_stored(struct coordinator *self, const struct cut_status *statuses, int64_t now) {
    bool is_whole = self->directive.storing > 0;
    for (const struct cut_status *pod = statuses; self->directive.storing && pod < statuses + self->pods;
         pod++) {
        is_whole &= pod->stored == self->directive.storing;
        if (pod->dropped == self->directive.storing)
            coordinator_finish(self, text_or(pod->failure, ""), now);
    }
    return is_whole && self->directive.storing;
}

static void seek_cut(struct coordinator *self, const struct cut_status *statuses, const struct view *view,
                     int64_t now) {
    bool can_store = !self->directive.storing && now >= self->retry_time;
    bool is_known = self->confirmed_state == self->state;
    const char *confirmed_by = find_confirmation(self, view, now);
    if (is_known ? can_store : confirmed_by != NULL)
        ask(self, statuses, confirmed_by);
    else if (!is_known && self->ordered_state != self->state && now - self->changed_time >= ORDERING_QUIET)
        ask(self, statuses, NULL);
}

// Some jobs keep all their progress in a file with a log's name.
static bool are_logs_due(const struct coordinator *self, const struct view *view, int64_t now) {
    return view->has_new_logs && !is_unproven(self, view) &&
           now - GREATER(self->finished_time, self->changed_time) >= self->log_interval;
}

bool coordinator_step(struct coordinator *self, const struct cut_status *statuses, int64_t now) {
    struct directive *directive = &self->directive;
    if (!self->epochs)
        self->epochs = allocate(self->pods * sizeof *self->epochs);
    struct view view = view_of(self, statuses);
    peak_age(&self->gap, self->gap.value, now);
    peak_age(&self->pause, self->gap.value, now);
    note_writes(self, &view, now);
    if (view.state != self->state) {
        note_background(self, &view, now);
        note_change(self, view.state, now);
    }
    // The step at which a save was made is the first that is read after it.
    if (!self->has_base_step && !self->is_asking && view.stepper) {
        directive->step = view.stepper->step;
        directive->total_steps = view.stepper->total_steps;
    }
    note_steps(self, &view);
    directive->quiet = quiet_needed(self, &view);
    directive->soundness = view.soundness;
    directive->serial++;
    if (self->is_asking)
        take_answers(self, statuses);
    bool is_ready = is_stored(self, statuses, now);
    if (!self->is_asking && !view.is_blocked &&
        (self->state != self->committed_state || are_logs_due(self, &view, now)))
        seek_cut(self, statuses, &view, now);
    directive->is_urgent = self->state != self->confirmed_state || self->is_asking;
    return is_ready;
}

void coordinator_finish(struct coordinator *self, const char *failure, int64_t now) {
    if (!failure) {
        self->directive.committed = self->directive.storing;
        if (self->committed_state != self->storing_state && ++self->commits >= SAVES_TO_LEARN)
            self->save_gap = self->gap.value;
        self->committed_state = self->storing_state;
        self->behind_time = self->next_behind_time;
    }
    self->finished_time = now;
    self->retry_time = text_is_empty(failure) ? 0 : now + RETRY_DELAY;
    text_replace(&self->failure, text_or(failure, NULL));
    self->directive.storing = 0;
}

static char *explain_pod(const struct coordinator *self, const struct cut_status *pod, size_t rank) {
    if (self->directive.serial - pod->serial > 100)
        return text_format(
            "rank %zu does not answer rank 0 on its helper's port. Let the job's pods reach each other",
            rank);
    return text_is_empty(pod->blocker) ? NULL : text_format("on rank %zu, %s", rank, pod->blocker);
}

char *coordinator_explain_delay(const struct coordinator *self, const struct cut_status *statuses,
                                int64_t now) {
    if (self->failure)
        return text_copy(self->failure);
    struct view view = view_of(self, statuses);
    // A pod that was never heard may be the one that saves.
    int64_t since = self->behind_time || view.serial > 0 ? self->behind_time : self->changed_time;
    if (!since || now - since < GREATER(self->patience, 3 * self->gap.value) || is_unproven(self, &view))
        return NULL;
    for (size_t rank = 0; rank < self->pods; rank++) {
        char *cause = explain_pod(self, &statuses[rank], rank);
        if (cause)
            return cause;
    }
    if (self->directive.storing || self->confirmed_state == self->state)
        return text_copy("uploads are slower than saves, so some are skipped. Save less often, or raise "
                         "helper.resources.cpu");
    return text_copy(now - self->changed_time >= self->directive.quiet
                         ? "no step has followed the last save, so it may not be whole"
                         : "the files never come to rest. Leave a few seconds between saves");
}

void coordinator_free(struct coordinator *self) {
    record_clear(&directive_type, &self->directive);
    free(self->epochs);
    free(self->failure);
    *self = (struct coordinator){0};
}
