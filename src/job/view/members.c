// Matches the pods that exist to the places that a job has for them.
#include "../plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RATE_LIFETIME SECONDS(300)

static const struct sync_state never_called;

int64_t ordinal_in(const struct group *group, const char *pod_name) {
    size_t length = strlen(group->name);
    int64_t ordinal = -1;
    bool is_in_group = text_starts_with(pod_name, group->name) && pod_name[length] == '-' &&
                       text_to_integer(pod_name + length + 1, &ordinal);
    return is_in_group && ordinal < group->replicas ? ordinal : -1;
}

static bool decides(const struct job *job, const struct group *group, int64_t ordinal) {
    if (group != job->groups.items)
        return group->wait_for_completion;
    return ordinal == 0 || !job->leader_completes;
}

void members_add(struct members *members, const struct planner *planner, const struct group *group) {
    size_t first = members->count;
    const struct child *set = find_set(planner, group);
    members->count += (size_t)group->replicas;
    members->items = reallocate(members->items, members->count, sizeof *members->items);
    for (int ordinal = 0; ordinal < group->replicas; ordinal++) {
        struct member *member = &members->items[first + (size_t)ordinal];
        *member = (struct member){.group = group,
                                  .set = set,
                                  .sync = &never_called,
                                  .decides = decides(planner->job, group, ordinal)};
        snprintf(member->name, sizeof member->name, "%s-%d", group->name, ordinal);
    }
    const struct texts *bound = &planner->controller->bound_pods;
    FOR_EACH (seen, planner->observed->pods) {
        int64_t ordinal = ordinal_in(group, seen->pod->meta.name);
        if (ordinal < 0)
            continue;
        size_t place = first + (size_t)ordinal;
        struct member *member = &members->items[place];
        member->pod = seen->pod;
        member->sync = seen->sync;
        member->scale_up = seen->scale_up;
        member->is_bound = place < bound->count && text_equal(bound->items[place], seen->pod->meta.uid);
    }
    FOR_EACH (name, planner->controller->finished) {
        int64_t ordinal = ordinal_in(group, *name);
        if (ordinal >= 0)
            members->items[first + (size_t)ordinal].has_finished = true;
    }
}

void members_free(struct members *members) {
    free(members->items);
    *members = (struct members){0};
}

bool pod_is_gone(const struct pod *pod) {
    return !pod || pod->is_terminal || pod->is_force_deleted;
}

bool member_is_current(const struct member *member) {
    return !pod_is_gone(member->pod) && !member->pod->meta.deletion_time && member->set &&
           !member->set->meta.deletion_time && text_equal(member->pod->set_uid, member->set->meta.uid);
}

void members_call(struct planner *planner, const struct members *members) {
    // An order about an attempt goes to that attempt's pods alone.
    bool bound_only = planner->plan->order.step >= STEP_RUN;
    FOR_EACH (member, *members)
        if ((bound_only ? member->is_bound : member_is_current(member)) && !pod_is_gone(member->pod) &&
            member->pod->address)
            *LIST_APPEND(planner->plan->calls) = member->pod;
}

const struct report *report_on_attempt(const struct planner *planner, const struct sync_state *sync) {
    return sync->has_report && sync->report.attempt == planner->status->attempt ? &sync->report : NULL;
}

bool ended_well(const struct report *report) {
    if (!report || !report->started || !report->ending.time)
        return false;
    return report->ending.exit_code == 0 && !report->ending.after_stop && !report->ending.container_died;
}

bool member_is_training(const struct planner *planner, const struct member *member) {
    const struct report *report = report_on_attempt(planner, member->sync);
    return !member->has_finished && !(report && report->ending.time);
}

// A helper that hangs on a volume goes on reporting the last rate that it measured.
bool moves_files(struct planner *planner, const struct sync_state *sync) {
    return !sync->failing_since && sync->report.transfer.bytes_per_second > 0 &&
           !is_due(planner, sync->moved_time + RATE_LIFETIME);
}

// A helper that names a trouble has its cause on show, and gives up on a store by itself, when its own
// settings say. One that is dead, cut off or stuck can do neither.
bool last_upload_hangs(struct planner *planner, const struct sync_state *sync) {
    const struct report *report = report_on_attempt(planner, sync);
    if (!report || !report->ending.time || report->stored || moves_files(planner, sync) ||
        (!sync->failing_since && report->trouble.reason))
        return false;
    const struct timeouts *timeouts = &planner->config->timeouts;
    int64_t last_sign = GREATER(sync->ending_seen, GREATER(sync->moved_time, sync->trouble_time));
    return is_due(planner, last_sign + timeouts->store_outage + timeouts->store_refusal);
}

static bool is_finished(const struct planner *planner, const struct member *member) {
    if (member->sync->has_report && member->sync->report.receipt == planner->status->attempt)
        return true;
    const struct report *report = report_on_attempt(planner, member->sync);
    return member->is_bound && ended_well(report) && report->stored;
}

void members_note_finished(struct planner *planner) {
    if (planner->status->attempt == 0)
        return;
    FOR_EACH (member, planner->members) {
        if (!member->has_finished && is_finished(planner, member)) {
            member->has_finished = true;
            texts_append(&planner->controller->finished, member->name);
        }
    }
}

bool members_have_finished(const struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member->decides && !member->has_finished)
            return false;
    return true;
}
