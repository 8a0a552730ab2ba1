#include <ffdl/operator/reconcile/calls.h>

#define HOLD SECONDS(30)
#define SEQUENCE_LIMIT (INT64_MAX / 2)

static struct callee *find_callee(const struct calls *calls, const char *pod_uid) {
    struct callee *callee = NULL;
    if (calls && pod_uid)
        HASH_FIND_STR(calls->callees, pod_uid, callee);
    return callee;
}

static struct callee *add_callee(struct calls *calls, const struct call_target *target) {
    size_t uid_size = strlen(target->pod_uid) + 1;
    struct callee *callee = allocate(sizeof *callee + uid_size);
    memcpy(callee->pod_uid, target->pod_uid, uid_size);
    callee->calls = calls;
    callee->first_block = target->port_block;
    HASH_ADD_STR(calls->callees, pod_uid, callee);
    return callee;
}

// Whether the plan is waiting for an answer that is newer than the one it has.
static bool owes_answer(const struct callee *callee) {
    return callee->sync.asked_time < callee->calls->ask_after;
}

static void direct(struct callee *callee, const char *address, bool is_new, struct call_changes *changes) {
    // A call that fails keeps its back-off, and one that is not held will end soon enough.
    if (!is_new && text_equal(callee->address, address) && !(callee->is_held && owes_answer(callee)))
        return;
    callee->is_held = false;
    text_replace(&callee->address, text_is_empty(address) ? NULL : address);
    *LIST_APPEND(changes->redirected) = callee;
}

void calls_direct(struct calls **slot, const struct call_plan *plan, struct call_changes *changes) {
    if (!*slot && plan->targets.count == 0)
        return;
    struct calls *calls = *slot = *slot ? *slot : allocate(sizeof *calls);
    bool order_is_new = !record_equal(&order_type, &calls->order, &plan->order);
    if (order_is_new) {
        record_clear(&order_type, &calls->order);
        record_copy(&order_type, &calls->order, &plan->order);
    }
    calls->ask_after = plan->ask_after;
    FOR_EACH (target, plan->targets) {
        struct callee *known = find_callee(calls, target->pod_uid);
        struct callee *callee = known ? known : add_callee(calls, target);
        callee->is_marked = true;
        bool is_new = order_is_new || !known || callee->learner != target->learner ||
                      callee->generation != target->generation;
        callee->learner = target->learner;
        callee->generation = target->generation;
        direct(callee, target->address, is_new, changes);
    }
    for (struct callee *callee = calls->callees; callee; callee = callee->hh.next) {
        if (!callee->is_marked)
            direct(callee, NULL, false, changes);
        callee->is_marked = false;
    }
}

static void forget_unmarked(struct calls *calls, struct call_changes *changes) {
    struct callee *callee = NULL;
    struct callee *next = NULL;
    HASH_ITER (hh, calls->callees, callee, next) {
        if (callee->is_marked) {
            callee->is_marked = false;
            continue;
        }
        HASH_DEL(calls->callees, callee);
        *LIST_APPEND(changes->forgotten) = callee->transport;
        record_clear(&report_type, &callee->sync.report);
        free(callee->sync.failure);
        free(callee->first_failure);
        free(callee->address);
        free(callee);
    }
}

void calls_observe(struct calls **slot, const struct job *job, struct observed *observed,
                   struct call_changes *changes) {
    static const struct sync_state never_called;
    struct calls *calls = *slot;
    FOR_EACH (seen, observed->pods) {
        struct callee *callee = find_callee(calls, seen->pod->meta.uid);
        seen->sync = callee ? &callee->sync : &never_called;
        if (callee)
            callee->is_marked = true;
    }
    if (!calls)
        return;
    if (job && job_is_in_attempt(job)) {
        FOR_EACH (uid, job->status.controller.bound_pods) {
            struct callee *callee = find_callee(calls, *uid);
            if (callee && !callee->is_marked) {
                callee->is_marked = true;
                *LIST_APPEND(observed->departures) = (struct departure){*uid, &callee->sync};
            }
        }
    }
    forget_unmarked(calls, changes);
    if (calls->callees)
        return;
    record_clear(&order_type, &calls->order);
    free(STEAL(*slot));
}

void call_changes_clear(struct call_changes *changes) {
    free(changes->redirected.items);
    free(changes->forgotten.items);
}

struct order callee_order(const struct callee *callee) {
    struct order order = callee->calls->order;
    order.learner = callee->learner;
    order.generation = callee->generation;
    return order;
}

struct sync_call callee_begin_call(struct callee *callee, int64_t progress_delay, int64_t now) {
    const struct order *order = &callee->calls->order;
    int64_t delay = order->step == STEP_RUN ? progress_delay : 0;
    callee->sent_time = now;
    callee->sequence = GREATER(callee->sequence + 1, now);
    callee->is_held = callee->sync.has_report && !callee->sync.failing_since && !owes_answer(callee);
    return (struct sync_call){.version = SYNC_VERSION,
                              .pod_uid = callee->pod_uid,
                              .sequence = callee->sequence,
                              .order = callee_order(callee),
                              .seen = callee->sync.report.revision,
                              .hold = callee->is_held ? LESSER(HOLD + delay, SYNC_HOLD_LIMIT) : 0,
                              .progress_delay = delay};
}

static int called_block(const struct callee *callee) {
    return callee->first_block + callee->choice * PORT_BLOCK_SIZE;
}

int callee_port(const struct callee *callee, int usual) {
    return callee->first_block ? called_block(callee) + PORT_OF_SYNC : usual;
}

struct call_outcome callee_take_report(struct callee *callee, struct report *report, int64_t now) {
    struct sync_state *sync = &callee->sync;
    if (!text_equal(report->pod_uid, callee->pod_uid)) {
        record_clear(&report_type, report);
        return callee_take_failure(callee, FAILURE_OTHER_POD);
    }
    sync_note_changes(sync, report, now);
    record_clear(&report_type, &sync->report);
    sync->report = *report;
    *report = (struct report){0};
    sync->has_report = true;
    sync->port_block = called_block(callee);
    sync->report_time = now;
    sync->asked_time = callee->sent_time;
    sync->failing_since = 0;
    text_replace(&sync->failure, NULL);
    callee->failures = 0;
    callee->is_held = false;
    return (struct call_outcome){.is_news = true};
}

struct call_outcome callee_take_failure(struct callee *callee, const char *failure) {
    struct sync_state *sync = &callee->sync;
    callee->is_held = false;
    // A helper that has never answered may be at any of its blocks, so a call fails once all have been tried.
    if (callee->first_block && !sync->port_block) {
        if (callee->choice == 0)
            text_replace(&callee->first_failure, failure);
        callee->choice = (callee->choice + 1) % PORT_BLOCK_CHOICES;
        if (callee->choice > 0)
            return (struct call_outcome){0};
        failure = callee->first_failure;
    }
    bool is_news = !sync->failing_since || !text_equal(sync->failure, failure);
    if (!sync->failing_since)
        sync->failing_since = callee->sent_time;
    text_replace(&sync->failure, failure);
    callee->failures += callee->failures < INT8_MAX;
    return (struct call_outcome){is_news, .backs_off = true};
}

// An earlier leader's clock may have been ahead of ours.
struct call_outcome callee_take_repeat(struct callee *callee, int64_t accepted) {
    bool is_ahead = accepted >= callee->sequence && accepted < SEQUENCE_LIMIT;
    if (is_ahead)
        callee->sequence = accepted;
    if (!is_ahead || callee->failures > 0)
        return callee_take_failure(callee, "It refuses the call as a repeat");
    callee->failures++;
    callee->is_held = false;
    return (struct call_outcome){0};
}
