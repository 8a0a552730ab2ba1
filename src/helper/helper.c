// The running helper. Every event ends in `advance`, which gathers what is known, takes a step of the
// lifecycle, and carries out its actions.
#include "helper.h"

#include "state_files.h"
#include "worker.h"

#include <ffdl/helper/agent/connection.h>
#include <ffdl/helper/checkpoints/peers/http.h>
#include <ffdl/helper/checkpoints/watcher/calls.h>
#include <ffdl/helper/mpi.h>
#include <ffdl/helper/stacks.h>
#include <ffdl/helper/sync.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LAST_CALL_PATIENCE 500 // for the operator to come back for the last report

struct helper {
    const struct own_pod *pod;
    uv_loop_t *loop;
    struct helper_state state;
    struct state_files files;
    struct sync_server server;
    struct worker worker;
    uv_async_t news;               // of its threads
    struct agent_connection agent; // in the mode "learner" alone
    struct cut_calls cuts;         // likewise
    struct shell *shell;           // in a learner of an MPI job alone
    struct stack_watcher *stacks;
    struct contact_watch contact;
    struct wakeup *timer;
    uv_signal_t signals[2];
    bool is_terminating;
};

// The agent gets the folders with every order, since it also finds its log by them.
static void describe_folders(struct share_request *share, const struct own_pod *pod, int64_t learner) {
    const struct helper_setup *setup = &pod->setup;
    autofree char *log_dir = pod_log_dir(pod, learner);
    share->helper_uid = geteuid();
    share->is_uploaded = source_is_bucket(&setup->results);
    share->swaps_logs = setup->takes_ranks && !setup->has_workspace;
    share->is_seeded = setup->checkpoint_from.kind != SOURCE_UNSET;
    snprintf(share->result_dir, sizeof share->result_dir, "%s", setup->result_dir);
    snprintf(share->log_dir, sizeof share->log_dir, "%s", log_dir);
    if (setup->results.kind != SOURCE_UNSET)
        snprintf(share->job_dir, sizeof share->job_dir, "%s", pod->job_dir);
    snprintf(share->work_dir, sizeof share->work_dir, "%s", text_or(setup->code.to, ""));
    for (size_t i = 0; i < LESSER(setup->checkpoint_paths.count, CHECKPOINT_PATH_LIMIT); i++)
        snprintf(share->paths[i], sizeof share->paths[i], "%s", setup->checkpoint_paths.items[i]);
}

static void instruct_agent(struct helper *helper, const struct helper_actions *actions) {
    const struct helper_state *state = &helper->state;
    int64_t learner = helper_learner(state);
    struct agent_order order = {AGENT_PROTOCOL_VERSION, state->progress.attempt, actions->agent,
                                .mpi_part = pod_mpi_part(helper->pod, learner)};
    if (helper->pod->setup.takes_ranks) {
        order.learner = learner;
        order.learners = state->progress.membership.learners;
    }
    describe_folders(&order.share, helper->pod, learner);
    order.share.serial = state->share_serial;
    order.share.make_folders = state->share_for == WORK_LOAD || state->share_for == WORK_PREPARE;
    // The code is loaded by then.
    order.share.links_work_dir = state->share_for == WORK_PREPARE && *order.share.work_dir &&
                                 is_work_dir_on_volume(&helper->pod->setup);
    agent_connection_send(&helper->agent, &order, actions->asks_agent);
}

static void publish(struct helper *helper, const struct helper_inputs *inputs) {
    struct report report = {0};
    worker_describe(&helper->worker, &report);
    helper_report(&helper->state, inputs, &report);
    report.public_key = helper->cuts.signer ? text_copy(signer_public_key(helper->cuts.signer)) : NULL;
    metrics_follower_describe(helper->worker.metrics, &report);
    stack_watcher_describe(helper->stacks, &report.stacks);
    report.contact = contact_describe(helper->pod, &helper->state, report.step);
    sync_server_publish(&helper->server, &report);
    record_clear(&report_type, &report);
}

// An operator that was answered a moment ago is about to ask again, and should hear how the attempt ended.
static int64_t exit_time(const struct helper *helper) {
    const struct sync_server *server = &helper->server;
    if (!helper->state.progress.stored || server->is_delivered)
        return 0;
    return LESSER(server->last_call_time, helper->state.leaving_since) + LAST_CALL_PATIENCE;
}

static void act(struct helper *helper, const struct helper_actions *actions, bool has_peers) {
    int64_t attempt = helper->state.progress.attempt, learner = helper->state.progress.membership.learner;
    if (actions->starts_work)
        worker_start(&helper->worker, &helper->state.work);
    if (actions->cancels_work)
        helper->worker.is_cancelled = true;
    metrics_follower_follow(helper->worker.metrics, attempt, learner, actions->is_running,
                            helper->state.progress.start_time);
    if (!actions->lacks_store)
        watcher_take_store(helper->worker.watcher);
    watcher_follow(helper->worker.watcher, attempt, actions->is_running, actions->has_finished,
                   actions->is_broken);
    stack_watcher_follow(helper->stacks, attempt, learner, actions->stack_interval);
    cut_calls_advance(&helper->cuts, (actions->is_running || actions->has_finished) && has_peers);
    if (helper->pod->mode == MODE_LEARNER)
        instruct_agent(helper, actions);
}

static void sleep_or_exit(struct helper *helper, int64_t wake_time, bool may_exit) {
    int64_t now = time_monotonic();
    if (may_exit && now >= exit_time(helper))
        uv_stop(helper->loop);
    else if (may_exit)
        wake_time = LESSER(wake_time, exit_time(helper));
    if (wake_time == INT64_MAX)
        wakeup_cancel(helper->timer);
    else
        wakeup_set(helper->timer, GREATER(wake_time - now, 1));
}

static void advance(void *context) {
    struct helper *helper = context;
    struct work_outcome outcome = {0};
    struct helper_inputs inputs = {time_monotonic(), time_now(), helper->is_terminating,
                                   &helper->agent.observed};
    inputs.call_time = helper->server.held ? inputs.now : helper->server.last_call_time;
    // The outcome first, so that all that the work has led to is known with it.
    inputs.outcome = worker_collect(&helper->worker, &outcome) ? &outcome : NULL;
    inputs.warnings = worker_take_warnings(&helper->worker);
    struct watcher *watcher = helper->worker.watcher;
    struct checkpoints_news news;
    watcher_describe(watcher, &news);
    inputs.checkpoints = (struct observed_checkpoints){news.attempt, news.report, news.changed_time,
                                                       news.delay, watcher_is_superseded(watcher)};
    inputs.step = metrics_follower_step(helper->worker.metrics, helper->state.progress.attempt);

    struct helper_actions actions = helper_step(&helper->state, &inputs);
    if (actions.logs_setback)
        log_warning(outcome.trouble.message, "reason", outcome.trouble.reason);
    int64_t look_time = contact_follow(helper->pod, &helper->state, &helper->contact);
    state_save_progress(&helper->files, &helper->state.progress); // before anyone is told
    act(helper, &actions, news.pods > 1);
    publish(helper, &inputs);
    sleep_or_exit(helper, LESSER(actions.wake_time, look_time), actions.may_exit);
    trouble_clear(&outcome.trouble);
    warnings_clear(&inputs.warnings);
    free(news.delay);
}

static void on_news(uv_async_t *handle) {
    advance(handle->data);
}

static void on_order(void *context, const struct order *order) {
    struct helper *helper = context;
    worker_take_pins(&helper->worker, order);
    state_save_access(&helper->files, &order->claim.access);
    if (helper_take_order(&helper->state, order))
        state_save_order(&helper->files, &helper->state);
    if (helper->shell)
        shell_follow(helper->shell, &helper->state.order);
}

static void on_call(void *context) {
    struct helper *helper = context;
    advance(helper);
    if (helper->state.leaving_since)
        wakeup_set(helper->timer, 0); // to look again once the call is answered
}

static void on_peer(void *context, struct http_exchange *exchange) {
    struct helper *helper = context;
    if (text_equal(exchange->path, CUT_PATH))
        cut_calls_serve(&helper->cuts, exchange);
    else
        peer_call_serve(watcher_offers(helper->worker.watcher), &helper->state,
                        signer_public_key(helper->cuts.signer), exchange);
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

static struct helper_settings settings_of(const struct own_pod *pod) {
    const struct helper_setup *setup = &pod->setup;
    return (struct helper_settings){
        .mode = pod->mode,
        .pod_uid = pod->uid,
        .result_dir = setup->result_dir,
        .store_label =
            source_is_bucket(&setup->results) ? "the local copy" : text_or(setup->results.label, "the pod"),
        .stores_results = setup->results.kind != SOURCE_UNSET,
        .defers_store = setup->defers_store,
        .has_peers = setup->pods > 1 || (setup->takes_ranks && !setup->has_workspace),
        .takes_ranks = setup->takes_ranks,
        .sync_interval = sync_interval(setup),
        .outage_limit = storage_outage_limit(setup),
        .stuck_patience = stuck_patience(),
    };
}

bool helper_serve(const struct own_pod *pod, struct error *error) {
    static struct helper the_helper; // the worker's thread uses it until the process ends
    struct helper *helper = &the_helper;
    helper->pod = pod;
    helper->loop = uv_default_loop();
    helper->timer = wakeup_create(helper->loop, advance, helper);
    helper->agent = (struct agent_connection){.run_dir = pod->run_dir, .on_news = advance, .context = helper};
    helper->server = (struct sync_server){pod, on_order, on_call, on_peer, helper};
    catch_signals(helper);
    helper->files.folder = pod->state_dir;
    state_load(&helper->files, &helper->state);
    struct signer *signer = NULL;
    if (!sync_server_start(&helper->server, helper->loop, error) || !(signer = pod_load_key(pod, error)) ||
        (pod->mode == MODE_LEARNER && !agent_connection_open(&helper->agent, helper->loop, error)))
        return false;
    if (pod_mpi_part(pod, 0) != MPI_PART_NONE) {
        int port =
            pod->setup.host_network ? http_server_port(helper->server.http) + PORT_OF_SHELL : pod->shell_port;
        helper->shell = shell_start(pod, signer, port, &helper->state.order, error);
        if (!helper->shell)
            return false;
    }
    uv_async_init(helper->loop, &helper->news, on_news);
    helper->news.data = helper;
    helper->stacks = stack_watcher_create(pod, &helper->news);
    if (!worker_open(&helper->worker, pod, &helper->news, error))
        return false;
    helper->cuts = (struct cut_calls){helper->loop, pod, &helper->state, signer, helper->worker.watcher};
    helper->state.settings = settings_of(pod);
    advance(helper);
    uv_run(helper->loop, UV_RUN_DEFAULT);
    sync_server_answer(&helper->server); // a short reply is written before this returns
    if (pod->mode == MODE_LEARNER || helper->state.work.kind != WORK_NONE)
        _Exit(0); // libraries' exit handlers would pull their state from under a thread
    return true;
}
