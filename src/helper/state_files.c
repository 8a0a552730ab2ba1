#include "state_files.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void load(const char *folder, const char *name, const struct record_type *type, void *record) {
    autofree char *path = text_format("%s/%s", folder, name);
    struct error error;
    autojson *json = json_load_saved(path, 2 * SYNC_CALL_LIMIT, &error);
    if (json)
        record_read(type, record, json);
    else if (error.code != ENOENT)
        log_warning("cannot read the saved state", "file", path, "error", error.message);
}

// For a file that others read as one document.
static bool replace_whole(const char *path, json_object *json, struct error *error) {
    const char *text = json_render(json);
    return file_replace(path, text, strlen(text), 0600, error);
}

// A full disk must not keep a stop from being obeyed. The agent's own record still prevents a second run.
static bool save(bool (*write)(const char *, json_object *, struct error *), const char *folder,
                 const char *name, const struct record_type *type, const void *record) {
    autofree char *path = text_format("%s/%s", folder, name);
    autojson *json = record_write(type, record);
    struct error error;
    bool is_saved = write(path, json, &error);
    if (!is_saved)
        log_warning("cannot save the state", "error", error.message);
    return is_saved;
}

void state_load(struct state_files *files, struct helper_state *state) {
    load(files->folder, "order.jsonl", &order_type, &state->order);
    load(files->folder, "progress.jsonl", &helper_progress_type, &state->progress);
    record_copy(&helper_progress_type, &files->saved, &state->progress);
}

static void log_changes(const struct helper_progress *old, const struct helper_progress *new) {
    autofree char *attempt = text_format("%" PRId64, new->attempt);
    if (new->started && !old->started)
        log_info("the command has started", "attempt", attempt);
    if (new->ending.time && !old->ending.time)
        log_info("the command has ended", "attempt", attempt);
    if (!text_equal(new->defect, old->defect))
        log_warning("this pod can run no further attempt", "reason", new->defect);
    if (new->failure.reason && !old->failure.reason)
        log_error(new->failure.message, "reason", new->failure.reason);
    FOR_EACH (warning, new->warnings) {
        const struct job_warning *known = warnings_find(&old->warnings, warning->reason);
        if (!known || !text_equal(known->message, warning->message))
            log_warning(warning->message, "reason", warning->reason);
    }
}

void state_save_progress(struct state_files *files, const struct helper_progress *progress) {
    if (record_equal(&helper_progress_type, progress, &files->saved))
        return;
    log_changes(&files->saved, progress);
    save(json_save, files->folder, "progress.jsonl", &helper_progress_type, progress);
    record_clear(&helper_progress_type, &files->saved);
    record_copy(&helper_progress_type, &files->saved, progress);
}

void state_save_access(struct state_files *files, const struct claim_access *access) {
    if (!access->grant || record_equal(&claim_access_type, access, &files->access) ||
        !save(replace_whole, files->folder, CLAIM_ACCESS_FILE, &claim_access_type, access))
        return;
    record_clear(&claim_access_type, &files->access);
    record_copy(&claim_access_type, &files->access, access);
}

void state_save_order(struct state_files *files, const struct helper_state *state) {
    // First, or a crash could leave a new roster looking prepared.
    state_save_progress(files, &state->progress);
    save(json_save, files->folder, "order.jsonl", &order_type, &state->order);
}
