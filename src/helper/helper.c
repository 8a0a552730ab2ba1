#include "helper.h"

#include "contact.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGE_LIMIT KIB
#define LAST_CALL_PATIENCE 500 // for the operator to come back for the last report
#define CANCEL_PATIENCE 500    // for a transfer to tidy up
#define SHARE_PATIENCE SECONDS(10)
#define FOLLOWER_PATIENCE SECONDS(3)

bool helper_is_due(struct helper *helper, int64_t time) {
    if (time_monotonic() >= time)
        return true;
    helper->wake_time = LESSER(helper->wake_time, time);
    return false;
}

static void describe_output_trouble(const struct helper *helper, struct trouble *trouble) {
    const struct progress *progress = &helper->state.progress;
    const struct agent_status *status = &helper->agent.status;
    if (!progress->started || progress->stored || status->attempt != progress->attempt || !*status->log_fault)
        return;
    autofree char *message =
        status->is_output_stuck
            ? text_format("The command's output is held up: %s. Check that disk or its server.",
                          status->log_fault)
            : text_format("Output is missing from the stored log, though `kubectl logs` has it: %s. Give the "
                          "results more room.",
                          status->log_fault);
    trouble_set(trouble, status->is_output_stuck ? REASON_STORE_UNAVAILABLE : REASON_STORE_FAILED, message,
                false);
}

// The pod's status tells of an agent that is absent, but nothing would tell of one that hangs on a volume.
static void describe_slow_share(struct helper *helper, struct trouble *trouble) {
    if (helper->next_task == TASK_NONE || helper->agent.absent_since ||
        !helper_is_due(helper, GREATER(helper->share_time, helper->agent.return_time) + SHARE_PATIENCE))
        return;
    autofree char *message =
        text_format("The learner's container has waited over 10 s for %s. Check that disk or its server.",
                    helper->pod->setup.result_dir);
    trouble_set(trouble, REASON_STORE_UNAVAILABLE, message, false);
}

// `trouble` comes with that of the running task.
static void choose_trouble(struct helper *helper, struct trouble *trouble) {
    const struct trouble *failure = &helper->state.progress.failure;
    if (failure->reason)
        trouble_set(trouble, failure->reason, failure->message, true);
    if (!trouble->reason && helper->setback.reason)
        trouble_set(trouble, helper->setback.reason, helper->setback.message, false);
    if (!trouble->reason)
        describe_output_trouble(helper, trouble);
    if (!trouble->reason)
        describe_slow_share(helper, trouble);
    autofree char *raw = trouble->message;
    trouble->message = raw ? text_printable(raw, strlen(raw), MESSAGE_LIMIT) : NULL;
}

static int64_t quiet_for(const struct agent_link *agent) {
    return GREATER(0, LESSER(agent->status.quiet_for, INT64_MAX / 2)) + time_monotonic() - agent->status_time;
}

static void publish(struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    struct report report = {
        .version = SYNC_VERSION,
        .pod_uid = text_copy(helper->pod->uid),
        .loaded = progress->has_loaded && !helper->agent.absent_since && !progress->defect,
        .defect = text_copy(progress->defect),
        .public_key = helper->cuts.signer ? text_copy(signer_public_key(helper->cuts.signer)) : NULL,
        .receipt = progress->receipt,
        .prepared = progress->prepared_attempt ? text_copy(helper->state.order.roster) : NULL,
        .attempt = progress->attempt,
        .started = progress->started,
        .is_stopping = attempt_is_interrupted(helper),
        .stored = progress->stored,
        .quiet_for = attempt_is_running(progress) ? quiet_for(&helper->agent) : 0,
        .checkpoint_time = progress->checkpoint_time,
        .checkpoint = progress->checkpoint,
    };
    record_copy(&ending_type, &report.ending, &progress->ending);
    FOR_EACH (warning, progress->warnings)
        warnings_set(&report.warnings, warning->reason, warning->message);
    if (helper->checkpoint_delay)
        warnings_set(&report.warnings, REASON_CHECKPOINT_BEHIND, helper->checkpoint_delay);
    worker_describe(helper->worker, &report);
    metrics_follower_describe(worker_metrics(helper->worker), &report);
    report.contact = contact_describe(helper, report.step);
    choose_trouble(helper, &report.trouble);
    sync_server_publish(&helper->server, &report);
    record_clear(&report_type, &report);
}

// With no store, the output goes with the pod. Whoever follows a very short command needs time to connect.
static bool awaits_followers(struct helper *helper) {
    return helper->start_time && !place_is_set(&helper->pod->setup.results) &&
           !helper_is_due(helper, helper->start_time + FOLLOWER_PATIENCE);
}

static void leave_if_done(struct helper *helper) {
    if (!helper->is_terminating || attempt_is_unsettled(helper) || attempt_owes_workdir(helper) ||
        awaits_followers(helper))
        return;
    if (!helper->leaving_since)
        helper->leaving_since = time_monotonic();
    if (worker_task(helper->worker)->kind != TASK_NONE &&
        !helper_is_due(helper, helper->leaving_since + CANCEL_PATIENCE))
        return;
    // An operator that was answered a moment ago is about to ask again, and should hear how the attempt
    // ended.
    const struct sync_server *server = &helper->server;
    if (helper->state.progress.stored && !server->is_delivered &&
        !helper_is_due(helper, LESSER(server->last_call_time, helper->leaving_since) + LAST_CALL_PATIENCE))
        return;
    uv_stop(helper->loop);
}

static void follow_checkpoints(struct helper *helper) {
    struct progress *progress = &helper->state.progress;
    struct watcher *watcher = worker_watcher(helper->worker);
    bool is_running = attempt_is_running(progress), has_finished = attempt_has_finished(progress);
    watcher_follow(watcher, progress->attempt, is_running, has_finished, attempt_is_broken(helper));
    struct checkpoints_news news;
    watcher_describe(watcher, &news);
    autofree char *delay = news.delay;
    helper->is_superseded = watcher_is_superseded(watcher);
    if (news.attempt)
        progress->checkpoint = news.report;
    if (news.attempt == progress->attempt)
        progress->checkpoint_time = GREATER(progress->checkpoint_time, news.changed_time);
    free(helper->checkpoint_delay);
    helper->checkpoint_delay =
        delay && is_running ? text_format("Saves are not reaching the store: %s.", delay) : NULL;
    cut_calls_advance(&helper->cuts, (is_running || has_finished) && news.pods > 1);
}

static void advance(void *context) {
    struct helper *helper = context;
    bool has_agent = helper->pod->mode == MODE_LEARNER;
    helper->wake_time = INT64_MAX;
    schedule_collect(helper);
    worker_take_warnings(helper->worker, &helper->state.progress.warnings);
    if (has_agent) {
        defects_note(helper);
        attempt_advance(helper);
    }
    contact_follow(helper);
    schedule_start(helper);
    metrics_follower_follow(worker_metrics(helper->worker), helper->state.progress.attempt,
                            attempt_is_running(&helper->state.progress));
    follow_checkpoints(helper);
    state_save_progress(&helper->state); // before anyone is told
    if (has_agent)
        agent_link_order(&helper->agent,
                         &(struct agent_order){AGENT_LINK_VERSION, helper->state.progress.attempt,
                                               attempt_action(helper), helper->share,
                                               pod_mpi_part(helper->pod)});
    publish(helper);
    leave_if_done(helper);
    if (helper->wake_time == INT64_MAX)
        wakeup_cancel(helper->timer);
    else
        wakeup_set(helper->timer, GREATER(helper->wake_time - time_monotonic(), 1));
}

static void on_order(void *context, const struct order *order) {
    struct helper *helper = context;
    worker_take_pins(helper->worker, order);
    state_take_order(&helper->state, order);
    if (helper->shell)
        shell_follow(helper->shell, &helper->state.order);
}

static void on_call(void *context) {
    struct helper *helper = context;
    advance(helper);
    if (helper->leaving_since)
        wakeup_set(helper->timer, 0); // to look again once the call is answered
}

static void on_cut(void *context, struct http_exchange *exchange) {
    cut_calls_serve(&((struct helper *)context)->cuts, exchange);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct helper *helper = handle->data;
    log_info("stopping once the results are stored", "signal", strsignal(number));
    helper->is_terminating = true;
    advance(helper);
}

static void catch_signals(struct helper *helper) {
    static const int numbers[COUNT_OF(helper->signals)] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(helper->loop, &helper->signals[i]);
        helper->signals[i].data = helper;
        uv_signal_start(&helper->signals[i], on_signal, numbers[i]);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL); // `ffdl-agent exec` has held SIGTERM back until now
}

bool helper_serve(const struct own_pod *pod, struct error *error) {
    static struct helper the_helper; // the worker's thread uses it until the process ends
    struct helper *helper = &the_helper;
    helper->pod = pod;
    helper->loop = uv_default_loop();
    helper->timer = wakeup_create(helper->loop, advance, helper);
    helper->agent = (struct agent_link){.run_dir = pod->run_dir, .on_news = advance, .context = helper};
    helper->server = (struct sync_server){pod, &helper->state, on_order, on_call, on_cut, helper};
    catch_signals(helper);
    if (!state_open(&helper->state, pod->state_dir, error) ||
        !sync_server_start(&helper->server, helper->loop, error) ||
        (pod->mode == MODE_LEARNER && !agent_link_open(&helper->agent, helper->loop, error)))
        return false;
    if (pod_mpi_part(pod) != MPI_PART_NONE) {
        int port =
            pod->setup.host_network ? http_server_port(helper->server.http) + PORT_OF_SHELL : pod->shell_port;
        helper->shell = shell_start(pod, port, &helper->state.order, error);
        if (!helper->shell)
            return false;
    }
    helper->worker = worker_create(helper->loop, pod, advance, helper, error);
    if (!helper->worker)
        return false;
    helper->cuts =
        (struct cut_calls){helper->loop, pod, &helper->state, .watcher = worker_watcher(helper->worker)};
    if (pod->mode == MODE_LEARNER) {
        if (!(helper->cuts.signer = pod_load_key(pod, error)))
            return false;
        schedule_init(helper);
    }
    advance(helper);
    uv_run(helper->loop, UV_RUN_DEFAULT);
    sync_server_answer(&helper->server); // a short reply is written before this returns
    if (pod->mode == MODE_LEARNER || worker_task(helper->worker)->kind != TASK_NONE)
        _Exit(0); // libraries' exit handlers would pull their state from under a thread
    return true;
}
