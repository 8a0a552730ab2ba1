#include <ffdl/job/view.h>

bool is_due(const struct view *view, int64_t time) {
    if (time <= view->now)
        return true;
    if (!view->questions->wake_at || time < view->questions->wake_at)
        view->questions->wake_at = time;
    return false;
}

void ask_again_after(const struct view *view, int64_t time) {
    view->questions->ask_after = GREATER(view->questions->ask_after, LESSER(time, view->now));
}

const struct observed_event *warning_about(const struct view *view, const struct object_meta *object) {
    *LIST_APPEND(view->questions->warnings_about) = object;
    return LIST_FIND(warning, view->observed->warnings, text_equal(warning->uid, object->uid));
}

enum binding workspace_binding(const struct view *view) {
    if (view->job->named_claim) {
        view->questions->claim = true;
        return view->observed->named_claim;
    }
    const struct child *claim = view->observed->workspace_claim;
    return !claim ? BINDING_UNKNOWN : claim->is_bound ? BINDING_DONE : BINDING_PENDING;
}

const struct attempt_record *latest_attempt(const struct view *view) {
    static const struct attempt_record none;
    const struct job_status *status = view->status;
    return status->attempts.count > 0 ? &status->attempts.items[status->attempts.count - 1] : &none;
}

const struct child *find_set(const struct view *view, const struct group *group) {
    FOR_EACH (set, view->observed->sets)
        if (text_equal((*set)->meta.name, group->name))
            return *set;
    return NULL;
}

// The spec was edited during a suspension so short that the set was never removed.
bool set_is_outdated(const struct view *view, const struct child *set) {
    return set && set->template_digest && !text_equal(set->template_digest, view->job->template_digest);
}
