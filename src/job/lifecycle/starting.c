// The Starting stage: from a job with no pods, or with idle ones, to an attempt that may run.
#include "../plan.h"

#include <inttypes.h>

#define ROSTER_LENGTH 32

static void end_job(struct planner *planner, const struct cause *cause) {
    conclude(planner, cause);
    enter_stage(planner, STAGE_STORING);
}

static bool has_run_since_admission(const struct planner *planner) {
    const struct job_status *status = planner->status;
    return status->attempt > 0 &&
           current_attempt(planner)->start_time / 1000 >= planner->controller->admission.first_time / 1000;
}

static bool misses_start_deadline(struct planner *planner, const char *obstacle) {
    int64_t limit = planner->job->start_deadline_seconds;
    if (limit <= 0 || !planner->controller->admission.first_time || has_run_since_admission(planner))
        return false;
    // No command can start while the operator is away, so one that has returned gives the pods their chance.
    int64_t chance =
        planner->observed->leading_since + LESSER(SECONDS(limit), planner->config->timeouts.operator_return);
    if (!is_due(planner, GREATER(planner->controller->admission.first_time + SECONDS(limit), chance)))
        return false;
    struct cause cause = cause_of(CAUSE_FATAL, REASON_START_DEADLINE_EXCEEDED,
                                  "The command did not start within startDeadlineSeconds, %" PRId64 " s. %s",
                                  limit, text_or(obstacle, ""));
    end_job(planner, &cause);
    return true;
}

static void show_waiting(struct planner *planner, const struct members *members, const struct cause *cause) {
    bool is_restart = has_run_since_admission(planner);
    const char *phase = is_restart ? PHASE_RESTARTING : PHASE_PENDING;
    struct cause wait = cause->reason ? *cause : explain_initializing(planner, members);
    if (wait.reason)
        show(planner, phase, wait.reason, wait.message);
    else if (show_transfers(planner, members, is_restart ? PHASE_RESTARTING : PHASE_DOWNLOADING))
        return;
    else if (is_restart)
        show(planner, phase, current_attempt(planner)->reason, current_attempt(planner)->message);
    else if (text_equal(planner->status->phase, PHASE_DOWNLOADING))
        show(planner, PHASE_DOWNLOADING, REASON_PODS_STARTING,
             "The files are loaded, and the pods are starting.");
    else
        show(planner, phase, REASON_PODS_STARTING,
             "The pods are starting. A large image can take minutes to pull.");
}

static void wait_for(struct planner *planner, const struct members *members) {
    struct cause cause = replace_defective_pods(planner, members);
    if (!cause.reason)
        cause = explain_wait(planner, members);
    if (cause.weight == CAUSE_FATAL) {
        end_job(planner, &cause);
        return;
    }
    show_waiting(planner, members, &cause);
    if (misses_start_deadline(planner, planner->status->message))
        return;
    if (members != &planner->members) {
        give_back_lost_load_pod(planner, members->items, &cause);
        tend_load_protection(planner, members->items, &cause);
    } else if (!gives_back_partial_placement(planner, &cause)) {
        give_back_idle_pods(planner, &cause);
    }
}

static bool is_loaded(const struct member *member) {
    return member_is_current(member) && member->pod->address && member->sync->has_report &&
           member->sync->report.loaded && !member->sync->failing_since;
}

// A class may put a volume where its first pod is scheduled, and a load pod can be where no GPU is. So a pod
// that asks for a learner's GPUs goes first, and is removed once the claim is bound. True from then on.
static bool bind_workspace(struct planner *planner) {
    const struct group *group = &planner->job->bind_group;
    automembers bind = {0};
    members_add(&bind, planner, group);
    // A scheduler binds a pod's claims before the pod. With a nodeName none does, and waiting is no use.
    bool is_needless = bind.count == 0 || find_set(planner, &planner->job->load_group) ||
                       (member_is_current(bind.items) && bind.items->pod->node);
    enum binding binding = is_needless ? BINDING_DONE : workspace_binding(planner);
    if (binding == BINDING_DONE) {
        remove_child(planner, DELETE_SET, find_set(planner, group));
        return true;
    }
    if (binding == BINDING_PENDING)
        keep_set(planner, group);
    wait_for(planner, &bind);
    return false;
}

// True once the learners may be created.
static bool load_workspace(struct planner *planner) {
    const struct group *group = &planner->job->load_group;
    if (group->replicas == 0 || planner->controller->workspace_loaded)
        return true;
    if (!bind_workspace(planner))
        return false;
    automembers load = {0};
    members_add(&load, planner, group);
    planner->controller->workspace_loaded = is_loaded(load.items);
    if (planner->controller->workspace_loaded) {
        note_workspace(planner);
        return true;
    }
    keep_set(planner, group);
    members_call(planner, &load);
    wait_for(planner, &load);
    return false;
}

static void order_preparation(struct planner *planner) {
    struct order *order = &planner->plan->order;
    *order = (struct order){.attempt = planner->status->attempt + 1, .step = STEP_PREPARE};
    order->restore = planner->controller->restore;
    autobuffer identity = {0};
    buffer_printf(&identity, "%" PRId64, order->attempt);
    FOR_EACH (member, planner->members) {
        const char *key = member->sync->report.public_key;
        *LIST_APPEND(order->peers) = (struct peer){
            .role = text_copy(member->group->role),
            .host = text_format("%s.%s", member->name, planner->job->groups.items->name),
            .address = text_copy(member->pod->address),
            .node = text_copy(member->pod->node),
            .public_key = text_copy(key),
            .port_block = member->sync->port_block,
        };
        buffer_printf(&identity, " %s %s %s", member->pod->meta.uid, member->pod->address, text_or(key, "-"));
    }
    const struct restoration *hints = &order->restore;
    if (hints->rejected || hints->reinstated || hints->was_cut_short)
        buffer_printf(&identity, " %" PRId64 " %" PRId64 " %d", hints->rejected, hints->reinstated,
                      hints->was_cut_short);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, identity.data, identity.length);
    order->roster = text_copy_bytes(digest, ROSTER_LENGTH);
}

// True once every pod is ready for the next attempt.
static bool prepare_attempt(struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (!is_loaded(member) || set_is_outdated(planner, member->set))
            return false;
    order_preparation(planner);
    FOR_EACH (member, planner->members)
        if (!text_equal(member->sync->report.prepared, planner->plan->order.roster))
            return false;
    return true;
}

static bool lacks_a_set(const struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (!member->set)
            return true;
    return false;
}

static bool is_refused_its_surroundings(const struct refusal *refusal) {
    return refusal->code / 100 == 4 && refusal->code != 429 && !text_equal(refusal->kind, "StatefulSet");
}

static void start_pods(struct planner *planner) {
    if (give_up_deleted_workspace(planner,
                                  has_run_since_admission(planner) ? PHASE_RESTARTING : PHASE_PENDING)) {
        misses_start_deadline(planner, planner->status->message);
        return;
    }
    bool has_surroundings = keep_surroundings(planner);
    if (!load_workspace(planner))
        return;
    if (!has_surroundings && is_refused_its_surroundings(&planner->observed->refusal))
        remove_sets_but(planner, NULL); // no attempt could begin on the GPUs that they hold
    // A gang scheduler must know the group before it meets the first pod.
    else if (keep_pod_group(planner) || !lacks_a_set(planner))
        keep_training_sets(planner);
    members_call(planner, &planner->members);
    if (has_surroundings && prepare_attempt(planner))
        begin_attempt(planner);
    else
        wait_for(planner, &planner->members);
}

static void stay_suspended(struct planner *planner) {
    release_place(planner);
    planner->controller->admission.first_time = 0;
    planner->controller->admission.retry_time = 0;
    planner->controller->full_disks = (struct failed_rounds){0};
    remove_sets_but(planner, NULL);
    show(planner, PHASE_SUSPENDED, REASON_SUSPENDED, "Set spec.suspend to false to go on.");
}

// True once the job may have pods.
static bool pass_queue(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    if (keeps_place(planner))
        return true;
    bool has_no_pods = remove_sets_but(planner, NULL);
    const struct workload *workload = planner->observed->workload;
    bool has_let_go = has_no_pods && (!workload || workload->child.meta.deletion_time);
    if (controller->admission.retry_time &&
        !(is_due(planner, controller->admission.retry_time) && has_let_go)) {
        misses_start_deadline(planner, planner->status->message);
        return false;
    }
    controller->admission.retry_time = 0;

    struct cause wait = await_dependencies(planner);
    if (!wait.reason)
        wait = await_place(planner);
    if (wait.weight == CAUSE_FATAL)
        end_job(planner, &wait);
    else if (wait.message[0]) // until the queue has answered, what is shown stays
        show(planner, PHASE_QUEUED, wait.reason, wait.message);
    if (wait.reason && wait.weight != CAUSE_FATAL)
        misses_start_deadline(planner, planner->status->message); // of one that gave its pods back
    if (wait.reason)
        return false;
    take_place(planner);
    enter_stage(planner, STAGE_STARTING);
    return true;
}

void plan_starting(struct planner *planner) {
    // The last attempt may have succeeded after all, as a receipt that a new pod has found can show.
    members_note_finished(planner);
    if (planner->status->attempt > 0 && members_have_finished(planner)) {
        record_cause(planner, &NO_CAUSE);
        end_job(planner, &NO_CAUSE);
    } else if (job_is_refused(planner->job)) {
        struct cause cause = cause_of(CAUSE_FATAL, REASON_INVALID_SPEC, "%s", planner->job->ignored);
        end_job(planner, &cause);
    } else if (planner->job->suspend) {
        stay_suspended(planner);
    } else if (planner->job->invalid && lacks_a_set(planner)) {
        // Only then, since a change of the chart can make a job invalid whose pods are still good.
        struct cause cause = cause_of(CAUSE_FATAL, REASON_INVALID_SPEC, "%s", planner->job->invalid);
        end_job(planner, &cause);
    } else if (pass_queue(planner)) {
        start_pods(planner);
    }
}
