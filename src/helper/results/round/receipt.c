// A pod's receipt comes before its working folder, whose failure to be stored is only a warning. Weights
// there may be all that the training was for, so they come before the receipt, as results do.
#include <ffdl/helper/results/round.h>

bool results_leave_receipt(struct storage *storage, int64_t attempt, struct error *error) {
    if (runs_command(storage) && !attempt_is_latest(storage, attempt, error))
        return false;
    if (storage->upload_state.receipt == attempt || storage->lacks_store)
        return true;
    // The store pod counts as the next attempt.
    if (!(runs_command(storage) ? receipt_write(storage, attempt, error)
                                : metadata_write(storage, METADATA_IN_BUCKET, STORED_FILE,
                                                 JSON_OBJECT({"attempt", json_integer(attempt - 1)}), error)))
        return false;
    storage->upload_state.receipt = attempt;
    return true;
}

bool put_receipt_first(struct round *round, bool (*store_changes)(struct round *, struct error *),
                       struct error *error) {
    if (round->occasion != UPLOAD_SUCCEEDED || !round->has_pending)
        return true;
    round->is_at_weights = round->has_pending_weights;
    if (round->is_at_weights && !store_changes(round, error))
        return false;
    round->is_at_weights = false;
    return round->left_out.code || results_leave_receipt(round->storage, round->attempt, error);
}

// The results are stored by now. Only a store that is down is worth another try.
bool tolerate_workdir_failure(struct round *round, const struct error *error) {
    if (round->is_at_weights || error->code == STORE_CANCELLED || error->code == STORE_OUTAGE ||
        store_failure_passes(error))
        return false;
    leave_out(round, FROM_WORKDIR, error->code, "", "cannot be stored: %s", error->message);
    return true;
}
