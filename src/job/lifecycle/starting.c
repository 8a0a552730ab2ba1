// The Starting stage: from a job with no pods, or with idle ones, to an attempt that may run.
#include "stages.h"

#include <ffdl/job/ranks.h>

#include <inttypes.h>

#define ROSTER_LENGTH 32

static void end_job(struct planner *planner, const struct finding *cause) {
    conclude(planner, cause);
    enter_stage(planner, STAGE_STORING);
}

static bool has_run_since_admission(const struct planner *planner) {
    const struct job_status *status = planner->status;
    return status->attempt > 0 &&
           current_attempt(planner)->start_time / 1000 >= planner->controller->admission.first_time / 1000;
}

static bool misses_start_deadline(struct planner *planner) {
    int64_t limit = planner->job->start_deadline_seconds;
    if (limit <= 0 || !planner->controller->admission.first_time || has_run_since_admission(planner))
        return false;
    // No command can start while the operator is away, so one that has returned gives the pods their chance.
    int64_t chance =
        planner->observed->leading_since + LESSER(SECONDS(limit), planner->config->timeouts.operator_return);
    if (!is_due(planner->view, GREATER(planner->controller->admission.first_time + SECONDS(limit), chance)))
        return false;
    end_job(planner,
            &(struct finding){FOUND_START_DEADLINE, .evidence = planner->status->message, .number = limit});
    return true;
}

static void show_waiting(struct planner *planner, const struct members *members,
                         const struct finding *obstacle) {
    bool is_restart = has_run_since_admission(planner);
    const char *phase = is_restart ? PHASE_RESTARTING : PHASE_PENDING;
    struct finding wait = obstacle->kind ? *obstacle : diagnose_initializing(planner->view, members);
    if (wait.kind)
        show_finding(planner, phase, &wait);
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
    struct finding move = move_misplaced_pods(planner, members);
    if (move.kind && members == &planner->view->members && kueue_places_pods(planner)) {
        queue_again(planner, &move);
        return;
    }
    struct finding obstacle = move.kind ? move : replace_defective_pods(planner, members);
    if (!obstacle.kind)
        obstacle = retry_waiting_pods(planner, members);
    if (weight_of(&obstacle) == WEIGHT_FATAL) {
        end_job(planner, &obstacle);
        return;
    }
    show_waiting(planner, members, &obstacle);
    if (misses_start_deadline(planner))
        return;
    if (members == &planner->view->members)
        limit_wait_of_learners(planner, &obstacle);
    else
        limit_wait_of_helper_pod(planner, members->items, &obstacle);
}

// A class may put a volume where its first pod is scheduled, and a load pod can be where no GPU is. So a pod
// that asks for a learner's GPUs goes first, and is removed once the claim is bound. True from then on.
static bool bind_workspace(struct planner *planner) {
    const struct group *group = &planner->job->bind_group;
    automembers bind = {0};
    members_add(&bind, planner->view, group);
    // A scheduler binds a pod's claims before the pod. With a nodeName none does, and waiting is no use.
    bool is_needless = bind.count == 0 || find_set(planner->view, &planner->job->load_group) ||
                       (member_is_current(bind.items) && bind.items->pod->node);
    enum binding binding = is_needless ? BINDING_DONE : workspace_binding(planner->view);
    if (binding == BINDING_DONE) {
        remove_child(planner, DELETE_SET, find_set(planner->view, group));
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
    members_add(&load, planner->view, group);
    planner->controller->workspace_loaded = member_is_loaded(planner->view, load.items);
    if (planner->controller->workspace_loaded) {
        note_workspace(planner);
        return true;
    }
    keep_set(planner, group);
    call_members(planner, &load);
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
    if (LIST_ANY(member, planner->members,
                 !member_is_loaded(planner->view, member) || is_misplaced(planner, member) ||
                     set_is_outdated(planner->view, member->set)))
        return false;
    order_preparation(planner);
    const char *roster = planner->plan->order.roster;
    return LIST_ALL(member, planner->members, text_equal(member->sync->report.prepared, roster));
}

static bool lacks_a_set(const struct planner *planner) {
    return LIST_ANY(member, planner->members, !member->set);
}

static bool is_refused_a_shared_object(const struct refusal *refusal) {
    return refusal->code / 100 == 4 && refusal->code != 429 && !text_equal(refusal->kind, "StatefulSet");
}

// From here on the members are those of the next attempt. The status has them before any is told to prepare.
static enum choice_state assign_ranks(struct planner *planner) {
    if (!planner->job->has_ranks)
        return RANKS_SETTLED;
    view_assign(planner->view, NULL); // this plan may have changed what the job is granted
    struct rank_choice next = choose_ranks(planner->view);
    autofree char *text = next.state == RANKS_SETTLED ? ordinals_format(&next.learners) : NULL;
    text_replace(&planner->controller->next_ordinals, text);
    view_assign(planner->view, &next.learners);
    planner->members = planner->view->members;
    ordinals_free(&next.learners);
    return next.state;
}

static void start_pods(struct planner *planner) {
    if (give_up_deleted_workspace(planner,
                                  has_run_since_admission(planner) ? PHASE_RESTARTING : PHASE_PENDING)) {
        misses_start_deadline(planner);
        return;
    }
    bool has_shared_objects = keep_shared_objects(planner);
    if (!load_workspace(planner))
        return;
    if (!has_shared_objects && is_refused_a_shared_object(&planner->observed->refusal))
        remove_sets_but(planner, NULL); // no attempt could begin on the GPUs that they hold
    // A gang scheduler must know the group before it meets the first pod.
    else if (keep_pod_group(planner) || !lacks_a_set(planner))
        keep_training_sets(planner);
    enum choice_state ranks = assign_ranks(planner);
    call_members(planner, &planner->members);
    if (has_shared_objects && ranks == RANKS_SETTLED && prepare_attempt(planner))
        begin_attempt(planner);
    else if (has_shared_objects && ranks == RANKS_GATHERING)
        show_waiting(planner, &planner->view->spares, &NOTHING_FOUND);
    else
        wait_for(planner, &planner->view->members);
}

static void stay_suspended(struct planner *planner) {
    admission_reset(&planner->controller->admission);
    planner->controller->full_disks = (struct failed_rounds){0};
    remove_sets_but(planner, NULL);
    show(planner, PHASE_SUSPENDED, REASON_SUSPENDED, "Set spec.suspend to false to go on.");
}

static bool keeps_admission(struct planner *planner) {
    struct admission *admission = &planner->controller->admission;
    struct finding eviction = diagnose_eviction(planner->view);
    if (eviction.kind)
        show_finding(planner, PHASE_QUEUED, &eviction);
    if (eviction.kind || admission_is_outgrown(admission, planner->job))
        admission_reset(admission);
    return admission_state(admission) == ADMISSION_GRANTED;
}

// True once the job may ask again.
static bool back_off(struct planner *planner, bool has_no_pods) {
    const struct workload *workload = planner->observed->workload;
    bool has_let_go = has_no_pods && (!workload || workload->child.meta.deletion_time);
    bool is_over = is_due(planner->view, planner->controller->admission.retry_time) && has_let_go;
    if (is_over)
        admission_retry(&planner->controller->admission);
    else
        misses_start_deadline(planner);
    return is_over;
}

// A Workload names the nodes that the job keeps off, and cannot be changed.
static void renew_outdated_request(struct planner *planner) {
    if (!kueue_places_pods(planner) || !planner->observed->workload)
        return;
    limit_wait_on_guesses(planner, true);
    if (choose_barred_nodes(planner, &planner->members))
        admission_back_off(&planner->controller->admission, planner->now, false);
}

// A queue counts what the stored status says, and keeps no place for a job that lacks a claim.
static struct finding settle_claims(struct planner *planner) {
    struct finding wait = diagnose_claims(planner->view);
    if (wait.kind == FOUND_AWAITED)
        return wait;
    return pin_claims(planner, !wait.kind) || wait.kind ? wait : (struct finding){FOUND_AWAITED};
}

static bool ask_for_admission(struct planner *planner) {
    pin_sources(planner);
    struct finding wait = diagnose_dependencies(planner->view);
    if (!wait.kind)
        wait = settle_claims(planner);
    if (!wait.kind)
        wait = diagnose_admission(planner->view);
    if (wait.kind == FOUND_NO_WORKLOAD) {
        choose_barred_nodes(planner, &planner->members);
        if (keep_claim_templates(planner)) // Kueue reads them
            act(planner, CREATE_WORKLOAD, NULL, NULL);
        wait = weightier(diagnose_refusal(planner->view), wait);
    }
    if (!wait.kind) {
        admission_grant(&planner->controller->admission, planner->config, planner->job, planner->observed,
                        planner->now);
        note_helper_image(planner);
        note_framework_images(planner);
        enter_stage(planner, STAGE_STARTING);
    } else if (weight_of(&wait) == WEIGHT_FATAL) {
        end_job(planner, &wait);
    } else {
        if (has_words(&wait))
            show_finding(planner, PHASE_QUEUED, &wait);
        if (!misses_start_deadline(planner)) // of one that gave its pods back
            renew_outdated_request(planner);
    }
    return !wait.kind;
}

// True once the job may have pods.
static bool pass_admission(struct planner *planner) {
    enum admission_state state = admission_state(&planner->controller->admission);
    if (state == ADMISSION_GRANTED && keeps_admission(planner))
        return true;
    bool has_no_pods = remove_sets_but(planner, NULL);
    return (state != ADMISSION_BACKING_OFF || back_off(planner, has_no_pods)) && ask_for_admission(planner);
}

static void refuse_spec(struct planner *planner, const char *mistake) {
    end_job(planner, &(struct finding){FOUND_VERBATIM, .evidence = mistake, .reason = REASON_INVALID_SPEC});
}

// Before a suspension too, since the plugin is waiting to upload.
static void await_code(struct planner *planner) {
    struct finding wait = diagnose_code(planner->view);
    note_helper_image(planner);
    if (planner->job->invalid && !planner->job->suspend)
        refuse_spec(planner, planner->job->invalid);
    else if (weight_of(&wait) == WEIGHT_FATAL)
        end_job(planner, &wait);
    else
        show_finding(planner, PHASE_QUEUED, &wait);
}

void plan_starting(struct planner *planner) {
    pin_past_jobs(planner);
    // The last attempt may have succeeded after all, as a receipt that a new pod has found can show.
    note_finished(planner);
    if (planner->status->attempt > 0 && members_have_finished(planner->view)) {
        withdraw_rejection(planner);
        record_cause(planner, &NOTHING_FOUND);
        end_job(planner, &NOTHING_FOUND);
    } else if (job_is_refused(planner->job)) {
        refuse_spec(planner, planner->job->ignored);
    } else if (planner->job->awaits_code) {
        await_code(planner);
    } else if (planner->job->suspend) {
        stay_suspended(planner);
    } else if (planner->job->invalid && lacks_a_set(planner)) {
        // Only then, since a change of the chart can make a job invalid whose pods are still good.
        refuse_spec(planner, planner->job->invalid);
    } else if (pass_admission(planner)) {
        start_pods(planner);
    }
}
