#include "operator.h"
#include "signing_key.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

struct process {
    struct services services;
    struct config *config;
    char *identity;
    struct key_keeper key_keeper;
    struct controller *controller; // while it leads and has the key
    struct http_server *server;
    uv_signal_t signals[2];
    bool is_stopping;
};

// A standby is ready, or a rolling update would wait for ever for the new pod to lead.
static const char *why_not_ready(const struct process *process) {
    if (process->is_stopping)
        return "stopping";
    if (process->controller)
        return controller_trouble(process->controller);
    if (elector_leads(process->services.elector))
        return text_or(process->key_keeper.trouble, "the signing key is being read");
    return elector_trouble(process->services.elector);
}

static void respond(struct http_exchange *exchange, int status, const char *text) {
    autofree char *line = text_format("%s\n", text);
    http_respond(exchange, status, "text/plain; charset=utf-8", line, strlen(line));
}

static void serve_metrics(const struct process *process, struct http_exchange *exchange) {
    const struct services *services = &process->services;
    struct process_state state = {services->config, services->totals, kube_client_counts(services->kube),
                                  elector_leads(services->elector), !why_not_ready(process)};
    if (process->controller)
        controller_describe(process->controller, &state);
    autobuffer text = {0};
    scrape(&state, &text);
    free(state.jobs.items);
    http_respond(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", text.data, text.length);
}

static void on_request(void *context, struct http_exchange *exchange) {
    if (text_equal(exchange->path, "/healthz")) {
        respond(exchange, 200, "ok");
    } else if (text_equal(exchange->path, "/readyz")) {
        const char *trouble = why_not_ready(context);
        respond(exchange, trouble ? 503 : 200, text_or(trouble, "ok"));
    } else if (text_equal(exchange->path, "/metrics")) {
        serve_metrics(context, exchange);
    } else {
        respond(exchange, 404, "not found; there are /healthz, /readyz and /metrics");
    }
}

static void on_key_ready(void *context, bool is_new) {
    struct process *process = context;
    text_replace(&process->config->public_key, signer_public_key(process->services.signer));
    process->controller = controller_start(&process->services, is_new);
}

static void start_term(void *context) {
    struct process *process = context;
    key_keeper_fetch(&process->key_keeper);
}

static void end_term(void *context) {
    struct process *process = context;
    key_keeper_cancel(&process->key_keeper);
    if (process->controller)
        controller_stop(STEAL(process->controller));
}

static bool leads(void *elector) {
    return elector_leads(elector);
}

static void log_totals(const struct services *services) {
    autobuffer requests = {0};
    FOR_EACH (each, *kube_client_counts(services->kube))
        buffer_printf(&requests, "%s%s %d: %" PRId64, requests.length ? ", " : "", each->verb, each->status,
                      each->count);
    autofree char *plans = text_format("%" PRId64 " in %.0f ms", services->totals->plans.count,
                                       services->totals->plans.sum * 1000);
    autofree char *calls = text_format("%" PRId64, services->totals->sync_calls);
    log_info("stopped", "apiRequests", requests.data, "plans", plans, "syncCalls", calls);
}

// With every handle closed, the loop ends.
static void on_released(void *context) {
    struct process *process = context;
    log_totals(&process->services);
    notifier_close(process->services.notifier);
    elector_free(process->services.elector);
    kube_client_close(process->services.kube);
    http_server_close(process->server);
    for (size_t i = 0; i < COUNT_OF(process->signals); i++)
        uv_close((uv_handle_t *)&process->signals[i], NULL);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct process *process = handle->data;
    if (process->is_stopping)
        return;
    log_info("stopping", "signal", number == SIGTERM ? "SIGTERM" : "SIGINT");
    process->is_stopping = true;
    end_term(process);
    elector_release(process->services.elector, on_released);
}

// A pod runs one operator at a time, so with its UID a restarted container takes back its Lease at once.
static char *make_identity(void) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    unsigned char chance[8] = {0};
    char suffix[2 * sizeof chance + 1];
    uv_random(NULL, NULL, chance, sizeof chance, 0, NULL);
    hex_encode(suffix, chance, sizeof chance);
    return text_format("%s_%s", host, text_or(getenv("POD_UID"), suffix));
}

static void start(struct process *process, const struct kube_config *kube_config) {
    static const int signal_numbers[] = {SIGTERM, SIGINT};
    struct services *services = &process->services;
    const struct config *config = process->config;
    process->identity = make_identity();
    process->key_keeper = (struct key_keeper){services, on_key_ready, process};
    services->notifier =
        notifier_create(services->loop, config, NOTIFIER_PACE, &services->totals->notifications);
    services->kube = kube_client_create(services->loop, kube_config);
    *kube_client_timeouts(services->kube) = (struct kube_timeouts){
        config->timeouts.api_connect, config->timeouts.api_request, config->timeouts.api_list};
    services->elector = elector_start(
        services->kube, &(struct elector_options){.namespace = config->own_namespace,
                                                  .name = OPERATOR_NAME,
                                                  .identity = process->identity,
                                                  .lease_duration = SECONDS(config->lease_seconds),
                                                  .renew_deadline = SECONDS(config->renew_seconds),
                                                  .retry_period = SECONDS(config->retry_seconds),
                                                  .on_elected = start_term,
                                                  .on_deposed = end_term,
                                                  .context = process});
    kube_client_guard_writes(services->kube, leads, services->elector);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        uv_signal_init(services->loop, &process->signals[i]);
        process->signals[i].data = process;
        uv_signal_start(&process->signals[i], on_signal, signal_numbers[i]);
    }
    autofree char *port = text_format("%d", http_server_port(process->server));
    log_info("started", "version", FFDL_VERSION, "server", kube_config->server, "namespace",
             config->own_namespace, "identity", process->identity, "port", port);
}

bool operator_run(struct config *config, const struct kube_config *kube_config, const char *listen_address,
                  struct error *error) {
    CLEANUP(totals_clear) struct totals totals = totals_create();
    struct process process = {.services = {.loop = uv_default_loop(), .config = config, .totals = &totals},
                              .config = config};
    struct http_server_options options = {.address = listen_address,
                                          .connection_limit = 64,
                                          .idle_timeout = SECONDS(90),
                                          .on_request = on_request,
                                          .context = &process};
    process.server = http_server_start(process.services.loop, &options, error);
    bool has_started = process.server != NULL;
    if (has_started)
        start(&process, kube_config);
    uv_run(process.services.loop, UV_RUN_DEFAULT);
    uv_loop_close(process.services.loop);
    key_keeper_clear(&process.key_keeper);
    if (process.services.signer)
        signer_free(process.services.signer);
    free(process.identity);
    return has_started;
}
