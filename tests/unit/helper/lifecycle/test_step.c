// Histories of one helper: each row is an event, and what the helper then does and reports.
#include "helper_state.h"
#include "testing.h"

#include <ffdl/helper/lifecycle.h>

#include <inttypes.h>
#include <stdio.h>

enum event {
    END,
    BEGIN,   // in this mode
    PREPARE, // the three orders, for this attempt; the text is the roster
    RUN,
    STOP,
    STOP_FOR_GOOD,
    ASSIGN,     // further orders make it this learner
    COMMIT,     // they tell of this generation, as does one now that is behind
    DEFER,      // the store, for a job of this many pods
    GIVE_STORE, // these two come in an order that is behind
    FORGO,
    WORK_SUCCEEDS, // and finds these files
    WORK_IS_CANCELLED,
    WORK_STUMBLES, // with this reason
    WORK_FAILS,
    COMMAND_STARTS,
    COMMAND_IS_SIGNALLED,
    COMMAND_EXITS, // with this code
    COMMAND_IS_SKIPPED,
    LOG_FAILS,
    GPUS_VANISH,
    AGENT_HANGS,
    AGENT_DIES,
    SUPERSEDED,
    WAIT, // seconds, with a step only when the helper has asked for one
    SIGNAL,
    RESTART,
};

struct row {
    enum event event;
    int64_t number;
    const char *shown; // "what it does | what it reports"; NULL: anything
    const char *text;
};

struct pod {
    struct helper_state state;
    struct helper_inputs inputs;
    struct helper_actions actions;
    struct observed_agent agent;
    bool agent_hangs;
    int64_t learner, generation;
};

// The agent answers at once, unless it hangs.
static void settle(struct pod *pod, const struct work_outcome *outcome) {
    pod->inputs.outcome = outcome;
    for (;;) {
        bool was_idle = pod->inputs.outcome || pod->state.work.kind == WORK_NONE;
        pod->actions = helper_step(&pod->state, &pod->inputs);
        assert_int_equal(pod->actions.starts_work, was_idle && pod->state.work.kind != WORK_NONE);
        assert_true(pod->actions.wake_time > pod->inputs.now);
        pod->inputs.outcome = NULL;
        if (pod->actions.asks_agent)
            pod->agent.asked_time = pod->inputs.now;
        if (pod->agent_hangs ||
            (!pod->agent.asked_time && pod->agent.status.shared == pod->state.share_serial))
            return;
        pod->agent.asked_time = 0;
        pod->agent.status_time = pod->inputs.now;
        pod->agent.status.shared = pod->state.share_serial;
    }
}

static void restart(struct pod *pod) {
    autojson *order = record_write(&order_type, &pod->state.order);
    autojson *progress = record_write(&helper_progress_type, &pod->state.progress);
    helper_state_clear(&pod->state);
    record_read(&order_type, &pod->state.order, order);
    record_read(&helper_progress_type, &pod->state.progress, progress);
    pod->inputs.now++;
}

static void take_order(struct pod *pod, const struct row *row) {
    struct order order = {row->number,
                          row->event == PREPARE ? STEP_PREPARE
                          : row->event == RUN   ? STEP_RUN
                                                : STEP_STOP,
                          (char *)text_or(row->text, "a"),
                          .is_last = row->event == STOP_FOR_GOOD,
                          .learner = pod->learner,
                          .generation = pod->generation};
    helper_take_order(&pod->state, &order);
    pod->inputs.call_time = pod->inputs.now;
}

static void tell(struct pod *pod, const struct row *row) {
    struct agent_status *status = &pod->agent.status;
    switch (row->event) {
    case BEGIN:
        pod->state.settings.mode = (enum mode)row->number;
        break;
    case ASSIGN:
        pod->state.settings.takes_ranks = true;
        pod->learner = row->number;
        break;
    case COMMIT:
        helper_take_order(&pod->state, &(struct order){.generation = pod->generation = row->number});
        break;
    case DEFER:
        pod->state.settings.defers_store = true;
        pod->state.settings.has_peers = row->number > 1;
        break;
    case GIVE_STORE:
    case FORGO:
        helper_take_order(&pod->state, &(struct order){.claim = {row->event == GIVE_STORE, row->number}});
        break;
    case PREPARE ... STOP_FOR_GOOD:
        take_order(pod, row);
        break;
    case COMMAND_STARTS:
    case COMMAND_IS_SKIPPED:
        *status = (struct agent_status){.attempt = pod->state.progress.attempt,
                                        .phase = row->event == COMMAND_STARTS ? AGENT_RUNNING : AGENT_SKIPPED,
                                        .shared = status->shared};
        break;
    case COMMAND_EXITS:
        status->phase = AGENT_ENDED;
        status->exit_code = row->number;
        break;
    case LOG_FAILS:
        snprintf(status->log_fault, sizeof status->log_fault, "no space");
        break;
    case AGENT_DIES:
        pod->agent.absent_since = pod->inputs.now;
        pod->agent.is_connected = false;
        break;
    case RESTART:
        restart(pod);
        break;
    default:
        break;
    }
    status->after_stop |= row->event == COMMAND_IS_SIGNALLED;
    status->has_lost_gpus |= row->event == GPUS_VANISH;
    pod->agent_hangs |= row->event == AGENT_HANGS || row->event == AGENT_DIES;
    pod->inputs.checkpoints.is_superseded |= row->event == SUPERSEDED;
    pod->inputs.is_terminating |= row->event == SIGNAL;
}

static void happen(struct pod *pod, const struct row *row) {
    if (row->event == WAIT) {
        int64_t end = pod->inputs.now + SECONDS(row->number);
        while (pod->actions.wake_time <= end) {
            pod->inputs.now = pod->actions.wake_time;
            settle(pod, NULL);
        }
        pod->inputs.now = end;
    } else if (row->event >= WORK_SUCCEEDS && row->event <= WORK_FAILS) {
        assert_int_not_equal(pod->state.work.kind, WORK_NONE);
        settle(pod, &(struct work_outcome){row->event == WORK_SUCCEEDS,
                                           {(char *)row->text, "why", row->event == WORK_FAILS},
                                           .files = row->number});
    } else {
        tell(pod, row);
        settle(pod, NULL);
    }
}

static char *show(const struct pod *pod) {
    static const char *const work[] = {"",         "load ",          "prepare ",         "sync ",
                                       "flush ",   "store-workdir ", "store-workspace ", "check-results ",
                                       "stand-by "};
    static const char *const agent[] = {"", "run ", "stop ", "kill "};
    struct report report = {0};
    helper_report(&pod->state, &pod->inputs, &report);
    struct buffer shown = {0};
    buffer_printf(&shown, "%s%s%s%s|%s", agent[pod->actions.agent],
                  pod->actions.cancels_work ? "cancel-" : "", work[pod->state.work.kind],
                  pod->actions.may_exit ? "exit " : "", report.loaded ? "" : " unloaded");
    if (report.prepared)
        buffer_printf(&shown, " prepared=%s", report.prepared);
    if (report.attempt)
        buffer_printf(&shown, " #%" PRId64 "%s%s", report.attempt, report.started ? " started" : "",
                      report.is_stopping ? " stopping" : "");
    if (report.ending.time)
        buffer_printf(&shown, " code=%" PRId64, report.ending.exit_code);
    buffer_append_text(&shown, report.stored ? " stored" : "");
    if (report.takes_ranks && pod->state.work.kind != WORK_NONE && pod->state.work.membership.learner)
        buffer_printf(&shown, " as=%" PRId64, pod->state.work.membership.learner);
    if (report.lacks_store)
        buffer_printf(&shown, " files=%" PRId64, report.files);
    if (report.trouble.reason)
        buffer_printf(&shown, " %s%s", report.trouble.reason, report.trouble.is_final ? "!" : "");
    if (report.defect)
        buffer_printf(&shown, " defect=%s", report.defect);
    record_clear(&report_type, &report);
    return buffer_take(&shown);
}

static void play(void **state) {
    struct pod pod = {
        .state.settings = {MODE_LEARNER, "uid", "/results", "the pod", .stores_results = true,
                           .sync_interval = SECONDS(60), .outage_limit = SECONDS(600),
                           .stuck_patience = SECONDS(30)},
        .inputs = {.now = SECONDS(1), .wall_time = SECONDS(1000), .agent = &pod.agent},
        .agent.is_connected = true,
    };
    const struct row *rows = *state;
    for (size_t i = 0; rows[i].event != END; i++) {
        happen(&pod, &rows[i]);
        autofree char *shown = show(&pod);
        if (rows[i].shown && !text_equal(shown, rows[i].shown))
            fail_msg("after event %zu it shows \"%s\", not \"%s\"", i + 1, shown, rows[i].shown);
    }
    helper_state_clear(&pod.state);
}

static bool is_logged(enum work_kind running, bool is_final) {
    struct helper_state state = {.progress = {.has_loaded = true, .attempt = 1, .started = true},
                                 .work.kind = running};
    struct observed_agent agent = {.status = {.attempt = 1, .phase = AGENT_RUNNING}};
    struct work_outcome outcome = {.trouble = {REASON_STORE_FAILED, "why", is_final}};
    struct helper_inputs inputs = {.now = 1, .agent = &agent, .outcome = &outcome};
    bool logs = helper_step(&state, &inputs).logs_setback;
    helper_state_clear(&state);
    return logs;
}

// No trouble of a sync fails the job, so nothing else would log it.
static void any_trouble_of_a_sync_is_logged_but_none_of_unwanted_work(void **state) {
    (void)state;
    assert_true(is_logged(WORK_SYNC, false));
    assert_true(is_logged(WORK_SYNC, true));
    assert_false(is_logged(WORK_PREPARE, false));
}

#define HISTORY(name, ...) \
    { \
        name, play, .initial_state = (struct row[]) { \
            __VA_ARGS__, { \
                END \
            } \
        } \
    }
// clang-format off
#define LOADED {BEGIN}, {WORK_SUCCEEDS}
#define RELEASED LOADED, {PREPARE, 1}, {WORK_SUCCEEDS}, {RUN, 1}
#define RUNNING RELEASED, {COMMAND_STARTS}
#define SPARE {ASSIGN, 0}, {WORK_SUCCEEDS}, {PREPARE, 1}, {RUN, 1}, {WORK_SUCCEEDS}
#define RUNNING_AS(learner) {ASSIGN, learner}, {WORK_SUCCEEDS}, {PREPARE, 1}, {WORK_SUCCEEDS}, {RUN, 1}, {COMMAND_STARTS}
#define DEFERRED(pods) {DEFER, pods}, {WORK_SUCCEEDS}, {PREPARE, 1}, {WORK_SUCCEEDS}, {RUN, 1}, {COMMAND_STARTS}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_trouble_of_a_sync_is_logged_but_none_of_unwanted_work),
        HISTORY("an attempt is loaded, prepared, run and stored",
            {BEGIN, MODE_LEARNER, "load | unloaded"},
            {WORK_SUCCEEDS, 0, "|"},
            {PREPARE, 1, "prepare |"},
            {WORK_SUCCEEDS, 0, "| prepared=a"},
            {RUN, 1, "run | prepared=a #1"},
            {COMMAND_STARTS, 0, "| prepared=a #1 started"},
            {WAIT, 59, "| prepared=a #1 started"},
            {WAIT, 1, "sync | prepared=a #1 started"},
            {COMMAND_EXITS, 0, "stop cancel-sync | prepared=a #1 started code=0"},
            {WORK_IS_CANCELLED, 0, "stop flush | prepared=a #1 started code=0"},
            {WORK_SUCCEEDS, 0, "stop | prepared=a #1 started code=0 stored"},
            {SIGNAL, 0, "stop exit | prepared=a #1 started code=0 stored"}),
        HISTORY("a load pod only loads",
            {BEGIN, MODE_LOAD, "load | unloaded"},
            {WORK_SUCCEEDS, 0, "|"},
            {PREPARE, 1, "|"}),
        HISTORY("a store pod stays until it has stored",
            {BEGIN, MODE_STORE, "store-workspace | unloaded"},
            {SIGNAL, 0, "store-workspace | unloaded"},
            {WORK_SUCCEEDS, 0, "exit | unloaded stored"}),

        HISTORY("repeated and late orders start nothing twice", RUNNING,
            {RUN, 1, "| prepared=a #1 started"},
            {PREPARE, 1, "| prepared=a #1 started", "b"},
            {COMMAND_EXITS, 1}, {WORK_SUCCEEDS},
            {RUN, 1, "stop | prepared=a #1 started code=1 stored"},
            {PREPARE, 2, "stop prepare | #1 started code=1 stored", "b"},
            {STOP_FOR_GOOD, 1, "stop prepare | #1 started code=1 stored"},
            {WORK_SUCCEEDS},
            {RUN, 2, "run | prepared=b #2"},
            {STOP, 1, "run | prepared=b #2"}),
        HISTORY("a stop that overtakes its run prevents it", LOADED, {PREPARE, 1}, {WORK_SUCCEEDS},
            {STOP, 1, "stop | prepared=a #1 stored"},
            {RUN, 1, "stop | prepared=a #1 stored"}),
        HISTORY("a run that overtakes its preparation waits for one", LOADED,
            {RUN, 1, "prepare | #1"},
            {WORK_SUCCEEDS, 0, "run | prepared=a #1"}),
        HISTORY("another roster is prepared afresh", LOADED, {PREPARE, 1},
            {PREPARE, 1, "prepare |", "a"},
            {PREPARE, 1, "cancel-prepare |", "b"},
            {WORK_SUCCEEDS, 0, "prepare |"},
            {WORK_SUCCEEDS, 0, "| prepared=b"}),
        HISTORY("a stop is not stored while a preparation may write", LOADED, {PREPARE, 1},
            {STOP, 1, "stop cancel-prepare | #1"},
            {WORK_IS_CANCELLED, 0, "stop | #1 stored"}),
        HISTORY("only the agent knows whether a released command started", RELEASED,
            {STOP, 1, "stop | prepared=a #1"},
            {COMMAND_IS_SKIPPED, 0, "stop | prepared=a #1 stored"}),
        HISTORY("an earlier attempt is seen to its end first", RUNNING,
            {RUN, 2, "stop | #1 started"},
            {COMMAND_EXITS, 143, "stop flush | #1 started code=143"},
            {WORK_SUCCEEDS, 0, "prepare | #2"}),
        HISTORY("the working folder is stored once no restart follows", RUNNING,
            {COMMAND_EXITS, 1}, {WORK_SUCCEEDS},
            {STOP, 1, "stop | prepared=a #1 started code=1 stored"},
            {STOP_FOR_GOOD, 1, "stop store-workdir | prepared=a #1 started code=1 stored"},
            {SIGNAL, 0, "stop store-workdir | prepared=a #1 started code=1 stored"},
            {WORK_SUCCEEDS, 0, "stop exit | prepared=a #1 started code=1 stored"}),

        HISTORY("a restart at any point repeats only unfinished work", {BEGIN},
            {RESTART, 0, "load | unloaded"},
            {WORK_SUCCEEDS}, {RESTART, 0, "|"},
            {PREPARE, 1}, {RESTART, 0, "prepare |"},
            {WORK_SUCCEEDS}, {RESTART, 0, "| prepared=a"},
            {RUN, 1}, {RESTART, 0, "run | prepared=a #1"},
            {COMMAND_STARTS}, {RESTART, 0, "sync | prepared=a #1 started"},
            {WORK_SUCCEEDS}, {PREPARE, 1, "| prepared=a #1 started", "b"},
            {COMMAND_EXITS}, {RESTART, 0, "stop flush | prepared=a #1 started code=0"},
            {WORK_SUCCEEDS}, {RESTART, 0, "stop | prepared=a #1 started code=0 stored"}),
        HISTORY("an answer to an earlier helper does not count", {BEGIN}, {AGENT_HANGS},
            {RESTART, 0, "| unloaded"},
            {WAIT, 10, "| unloaded StoreUnavailable"}),
        HISTORY("a pod that is being deleted starts nothing", LOADED, {PREPARE, 1},
            {SIGNAL, 0, "cancel-prepare |"},
            {RUN, 1, "cancel-prepare | #1"},
            {WAIT, 1, "cancel-prepare exit | #1"}),
        HISTORY("a pod that is being deleted stays for the last upload", RUNNING,
            {SIGNAL, 0, "| prepared=a #1 started"},
            {COMMAND_IS_SIGNALLED, 0, "| prepared=a #1 started stopping"},
            {AGENT_DIES, 0, "stop flush | unloaded prepared=a #1 started code=137"}),

        HISTORY("a pod with no files needs no store", DEFERRED(1), {COMMAND_EXITS},
            {WORK_SUCCEEDS, 0, "stop | prepared=a #1 started code=0 stored files=0"}),
        HISTORY("files are told of soon, and stored once the store comes", DEFERRED(1),
            {WAIT, 1, "sync | prepared=a #1 started files=0"},
            {WORK_SUCCEEDS, HOLDS_SCRATCH, "| prepared=a #1 started files=1"},
            {GIVE_STORE, 0, "sync | prepared=a #1 started"},
            {WORK_SUCCEEDS}, {WAIT, 59, "| prepared=a #1 started"}),
        HISTORY("a last upload waits for the store, through a restart of the helper", DEFERRED(1), {COMMAND_EXITS},
            {WORK_SUCCEEDS, HOLDS_RESULTS, "stop | prepared=a #1 started code=0 files=2"},
            {RESTART}, {WAIT, 9000, "stop | prepared=a #1 started code=0 files=2"},
            {GIVE_STORE, 0, "stop flush | prepared=a #1 started code=0"},
            {WORK_SUCCEEDS, 0, "stop | prepared=a #1 started code=0 stored"}),
        HISTORY("or until it is told to forgo that", DEFERRED(1), {COMMAND_EXITS}, {WORK_SUCCEEDS, HOLDS_RESULTS},
            {FORGO, 1, "stop | prepared=a #1 started code=0 stored files=2"}),
        HISTORY("a flush that the store overtakes counts for nothing", DEFERRED(1), {COMMAND_EXITS},
            {GIVE_STORE, 0, "stop cancel-flush | prepared=a #1 started code=0"},
            {WORK_SUCCEEDS, 0, "stop flush | prepared=a #1 started code=0"}),
        HISTORY("an evicted pod with files waits for an operator, but not for ever", DEFERRED(1), {SIGNAL},
            {COMMAND_EXITS}, {WORK_SUCCEEDS, HOLDS_RESULTS},
            {WAIT, 29, "stop | prepared=a #1 started code=0 files=2"},
            {WAIT, 1, "stop exit | prepared=a #1 started code=0 files=2"}),
        HISTORY("one with none stays while it is called, and stores its part of a peer's save", DEFERRED(2),
            {WAIT, 5}, {WORK_SUCCEEDS}, {STOP, 1}, {SIGNAL}, {COMMAND_EXITS},
            {WORK_SUCCEEDS, 0, "stop | prepared=a #1 started code=0 stored files=0"},
            {GIVE_STORE, 0, "stop flush | prepared=a #1 started code=0"}),
        HISTORY("a new pod looks for its receipt in a store that comes after its load", {DEFER, 1},
            {WORK_SUCCEEDS, 0, "| files=0"},
            {GIVE_STORE, 0, "check-results | unloaded"},
            {WORK_SUCCEEDS, 0, "|"}),

        HISTORY("a spare runs nothing, and fetches each generation once", {ASSIGN, 0, "load | unloaded"},
            {WORK_SUCCEEDS}, {PREPARE, 1, "|"},
            {RUN, 1, "stand-by |"}, {WORK_SUCCEEDS, 0, "|"},
            {COMMIT, 1, "stand-by |"},
            {COMMIT, 2, "stand-by |"},
            {WORK_SUCCEEDS, 0, "stand-by |"},
            {WORK_SUCCEEDS, 0, "|"},
            {STOP, 1, "|"},
            {SIGNAL, 0, "exit |"}),
        HISTORY("a spare that is given a rank finishes its fetch first", SPARE, {COMMIT, 1}, {ASSIGN, 2},
            {PREPARE, 2, "stand-by |"},
            {WORK_SUCCEEDS, 0, "prepare | as=2"},
            {WORK_SUCCEEDS}, {RUN, 2, "run | prepared=a #2"}),
        HISTORY("a fetch that fails is tried again, and holds up nothing", SPARE, {COMMIT, 1},
            {WORK_FAILS, 0, "|", REASON_LOAD_FAILED},
            {WAIT, 10, "stand-by |"},
            {WORK_FAILS, 0, "|", REASON_DISK_FULL},
            {ASSIGN, 1}, {PREPARE, 2, "prepare | as=1"}),
        HISTORY("what a pod leaves is stored for the rank that it had", RUNNING_AS(4), {RESTART},
            {WORK_SUCCEEDS}, {ASSIGN, 2},
            {PREPARE, 2, "stop | #1 started", "b"},
            {COMMAND_EXITS, 1, "stop flush | #1 started code=1 as=4"},
            {WORK_SUCCEEDS, 0, "stop prepare | #1 started code=1 stored as=2"}),
        HISTORY("a pod that loses its rank owes no working folder, and stands by", RUNNING_AS(4), {STOP, 1},
            {COMMAND_EXITS, 1}, {WORK_SUCCEEDS}, {ASSIGN, 0},
            {PREPARE, 2, "stop | #1 started code=1 stored", "b"},
            {RUN, 2, "stop stand-by | #1 started code=1 stored", "b"},
            {WORK_SUCCEEDS},
            {SIGNAL, 0, "stop exit | #1 started code=1 stored"}),
        HISTORY("a roster that leaves a pod out cancels its preparation", {ASSIGN, 2}, {WORK_SUCCEEDS},
            {PREPARE, 1}, {ASSIGN, 0},
            {PREPARE, 1, "cancel-prepare | as=2", "b"}),
        HISTORY("a pod that has missed that roster does not run", {ASSIGN, 2}, {WORK_SUCCEEDS},
            {PREPARE, 1}, {WORK_SUCCEEDS}, {ASSIGN, 0},
            {RUN, 1, "stand-by |", "b"}),
        HISTORY("nor does one that is prepared for another roster", {ASSIGN, 2}, {WORK_SUCCEEDS},
            {PREPARE, 1}, {WORK_SUCCEEDS},
            {RUN, 1, "stop | #1 stored", "b"},
            {RUN, 1, "stop | #1 stored"}),
        HISTORY("or for none", {ASSIGN, 2}, {WORK_SUCCEEDS}, {RUN, 1, "stop | #1 stored"}),

        HISTORY("trouble is shown and tried again", {BEGIN},
            {WORK_STUMBLES, 0, "| unloaded StoreUnavailable", REASON_STORE_UNAVAILABLE},
            {WAIT, 2, "load | unloaded StoreUnavailable"},
            {WORK_SUCCEEDS, 0, "|"}),
        HISTORY("a full disk is a defect", {BEGIN},
            {WORK_FAILS, 0, "| unloaded LoadFailed! defect=DiskFull", REASON_DISK_FULL},
            {PREPARE, 1, "| unloaded LoadFailed! defect=DiskFull"}),
        HISTORY("a new preparation clears the failure of the last", LOADED, {PREPARE, 1},
            {WORK_FAILS, 0, "| LoadFailed!", REASON_LOAD_FAILED},
            {PREPARE, 2, "prepare |"}),
        HISTORY("an upload beside the command never fails for good", RUNNING, {WAIT, 60},
            {WORK_FAILS, 0, "| prepared=a #1 started StoreFailed", REASON_STORE_FAILED},
            {WAIT, 60}, {WORK_SUCCEEDS, 0, "| prepared=a #1 started"}),
        HISTORY("a success without its log is not stored", RUNNING, {LOG_FAILS}, {COMMAND_EXITS},
            {WORK_SUCCEEDS, 0, "stop | prepared=a #1 started code=0 StoreFailed!"}),
        HISTORY("a dead agent is told at once, and waited for a while", RUNNING,
            {AGENT_DIES, 0, "stop | unloaded prepared=a #1 started code=137"},
            {WAIT, 14, "stop | unloaded prepared=a #1 started code=137"},
            {WAIT, 1, "stop flush | unloaded prepared=a #1 started code=137"}),
        HISTORY("an agent that does not answer is given up", RELEASED, {AGENT_HANGS},
            {WAIT, 300, "run | prepared=a #1"},
            {WAIT, 10, "stop flush | unloaded prepared=a #1 started code=137 defect=ContainerStuck"}),
        HISTORY("a pod that has lost its GPUs is never loaded again", LOADED,
            {GPUS_VANISH, 0, "| unloaded defect=GPULost"},
            {RESTART, 0, "| unloaded defect=GPULost"}),
        HISTORY("a command that a later attempt has superseded is killed", RUNNING,
            {SUPERSEDED, 0, "kill | prepared=a #1 started"}),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
