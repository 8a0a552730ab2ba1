#include <ffdl/helper/sync/state.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct field progress_fields[] = {
    {"hasLoaded", FIELD_FLAG, offsetof(struct progress, has_loaded)},
    {"defect", FIELD_TEXT, offsetof(struct progress, defect)},
    {"receipt", FIELD_INTEGER, offsetof(struct progress, receipt)},
    {"preparedAttempt", FIELD_INTEGER, offsetof(struct progress, prepared_attempt)},
    {"failure.reason", FIELD_TEXT, offsetof(struct progress, failure.reason)},
    {"failure.message", FIELD_TEXT, offsetof(struct progress, failure.message)},
    {"failure.isFinal", FIELD_FLAG, offsetof(struct progress, failure.is_final)},
    {"warnings", FIELD_RECORDS, offsetof(struct progress, warnings), &job_warning_type},
    {"contact", FIELD_INTEGER, offsetof(struct progress, contact)},
    {"attempt", FIELD_INTEGER, offsetof(struct progress, attempt)},
    {"isReleased", FIELD_FLAG, offsetof(struct progress, is_released)},
    {"started", FIELD_FLAG, offsetof(struct progress, started)},
    {"ending", FIELD_RECORD, offsetof(struct progress, ending), &ending_type},
    {"stored", FIELD_FLAG, offsetof(struct progress, stored)},
    {"keepsWorkdir", FIELD_FLAG, offsetof(struct progress, keeps_workdir)},
    {"checkpoint", FIELD_RECORD, offsetof(struct progress, checkpoint), &checkpoint_report_type},
    {"checkpointTime", FIELD_INTEGER, offsetof(struct progress, checkpoint_time)},
};
static const struct record_type progress_type = RECORD_TYPE(struct progress, progress_fields);

static void load(const struct state *state, const char *name, const struct record_type *type, void *record) {
    autofree char *path = text_format("%s/%s", state->folder, name);
    autobuffer text = {0};
    struct error error;
    autojson *json = file_read(&text, path, 2 * SYNC_CALL_LIMIT, &error)
                         ? json_parse(text.data, text.length, &error)
                         : NULL;
    if (json)
        record_read(type, record, json);
    else if (error.code != ENOENT)
        log_warning("cannot read the saved state", "file", path, "error", error.message);
}

// A full disk must not keep a stop from being obeyed. The agent's own record still prevents a second run.
static void save(const struct state *state, const char *name, const struct record_type *type,
                 const void *record) {
    autofree char *path = text_format("%s/%s", state->folder, name);
    autojson *json = record_write(type, record);
    const char *text = json_render(json);
    struct error error;
    if (!file_replace(path, text, strlen(text), 0600, &error))
        log_warning("cannot save the state", "error", error.message);
}

bool state_open(struct state *state, const char *folder, struct error *error) {
    *state = (struct state){.folder = folder};
    autofree char *path = text_format("%s/sequence", folder);
    state->sequence_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (state->sequence_file < 0)
        return error_from_errno(error, "cannot open %s", path);
    int64_t sequence = 0;
    if (pread(state->sequence_file, &sequence, sizeof sequence, 0) < 0)
        return error_from_errno(error, "cannot read %s", path);
    load(state, "order.json", &order_type, &state->order);
    load(state, "progress.json", &progress_type, &state->progress);
    record_copy(&progress_type, &state->saved, &state->progress);
    return state_set_sequence(state, sequence, error);
}

// In place: it is written for every call, and needs no room on a disk that has since filled up.
bool state_set_sequence(struct state *state, int64_t sequence, struct error *error) {
    if (pwrite(state->sequence_file, &sequence, sizeof sequence, 0) != (ssize_t)sizeof sequence)
        return error_from_errno(error, "cannot write %s/sequence", state->folder);
    state->sequence = sequence;
    return true;
}

void state_save_progress(struct state *state) {
    if (record_equal(&progress_type, &state->progress, &state->saved))
        return;
    save(state, "progress.json", &progress_type, &state->progress);
    record_clear(&progress_type, &state->saved);
    record_copy(&progress_type, &state->saved, &state->progress);
}

static bool is_ahead(const struct order *order, const struct order *current) {
    if (order->step == STEP_REPORT || order->attempt != current->attempt)
        return order->step != STEP_REPORT && order->attempt > current->attempt;
    if (order->step == STEP_PREPARE && current->step == STEP_PREPARE)
        return !text_equal(order->roster, current->roster);
    return order->step > current->step || (order->step == STEP_STOP && order->is_last && !current->is_last);
}

void state_take_order(struct state *state, const struct order *order) {
    if (!is_ahead(order, &state->order))
        return;
    if (order->attempt == state->order.attempt && order->step != STEP_PREPARE) {
        state->order.step = order->step;
        state->order.is_last = order->is_last;
    } else {
        record_clear(&order_type, &state->order);
        record_copy(&order_type, &state->order, order);
        state->progress.prepared_attempt = 0;
        if (state->progress.stored)
            warnings_clear(&state->progress.warnings);
        if (order->step == STEP_PREPARE && state->progress.has_loaded)
            trouble_clear(&state->progress.failure);
        state_save_progress(state); // first, or a crash could leave the new roster looking prepared
    }
    save(state, "order.json", &order_type, &state->order);
}
