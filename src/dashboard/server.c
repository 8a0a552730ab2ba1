// Checks each request and routes it; starts and stops the whole.
#include "server.h"

#include <ffdl/dashboard/web.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BODY_LIMIT (3 * MIB) // a manifest of 1 MiB, escaped
#define CONNECTION_LIMIT 128
#define IDLE_TIMEOUT SECONDS(120)
#define API "/api/"
#define DOWNLOADS "/download/"
#define BEARER "Bearer "

static const struct {
    const char *name;
    void (*answer)(const struct call *call);
} calls[] = {
    {"changes", call_changes},
    {"get", call_get},
    {"suspend", call_suspend},
    {"resume", call_resume},
    {"delete", call_delete},
    {"logs", call_logs},
    {"metrics", call_metrics},
    {"download", call_download},
    {"submit", call_submit},
    {"rerun", call_rerun},
    {"checkpoints", call_checkpoints},
    {"stacks", call_stacks},
    {"read", call_read},
    {"stop", call_stop},
};

static void answer_call(struct dashboard *dashboard, struct http_exchange *exchange, const char *name) {
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (!text_equal(name, calls[i].name))
            continue;
        struct error error;
        autojson *arguments = json_parse(exchange->body, exchange->length, &error);
        if (arguments)
            calls[i].answer(&(struct call){dashboard, exchange, arguments});
        else
            reply_error(exchange, 400, "the body must be a JSON object");
        return;
    }
    reply_error(exchange, 404, "there is no such call");
}

static void guard_call(struct dashboard *dashboard, struct http_exchange *exchange) {
    const char *name = exchange->path + strlen(API);
    const char *authorization = http_header(exchange, "Authorization");
    const char *offered = text_starts_with(authorization, BEARER) ? authorization + strlen(BEARER) : NULL;
    if (secret_matches(&dashboard->token, offered))
        answer_call(dashboard, exchange, name);
    else
        reply_error(exchange, 401,
                    "the token is missing or wrong; open the address that kubectl ffdl ui printed");
}

// The files are the same for everyone and hold no secret, so they need no token.
static void serve_page(struct http_exchange *exchange) {
    const struct page_file *file = page_files;
    while (file->path && !text_equal(file->path, exchange->path))
        file++;
    if (file->path)
        http_respond(exchange, 200, file->content_type, file->start, file->end - file->start);
    else
        reply_error(exchange, 404, "there is no such page");
}

static void on_request(void *context, struct http_exchange *exchange) {
    struct dashboard *dashboard = context;
    const char *host = http_header(exchange, "Host");
    const char *origin = http_header(exchange, "Origin");
    bool is_call = text_starts_with(exchange->path, API);
    exchange->reply_headers = GUARD_HEADERS;
    if (!host_is_loopback(host))
        reply_error(exchange, 403, "the Host must be 127.0.0.1 or localhost");
    else if (!text_equal(exchange->method, is_call ? "POST" : "GET"))
        reply_error(exchange, 405, "use %s", is_call ? "POST" : "GET");
    else if ((origin || is_call) && !origin_is_host(origin, host))
        reply_error(exchange, 403, "the Origin must be the dashboard's own");
    else if (is_call)
        guard_call(dashboard, exchange);
    else if (text_starts_with(exchange->path, DOWNLOADS))
        subprocess_serve_file(dashboard, exchange, exchange->path + strlen(DOWNLOADS));
    else
        serve_page(exchange);
}

// Other users can read a command line, so the browser gets the path of a private page that leads to the
// address.
static bool write_launch_page(struct dashboard *dashboard, const char *address) {
    autofree char *path = text_format("%s/ffdl-ui-XXXXXX.html", text_or(getenv("TMPDIR"), "/tmp"));
    autofree char *page =
        text_format("<!doctype html><meta http-equiv=refresh content='0;url=%s'>\n", address);
    autoclose int file = mkostemps(path, (int)strlen(".html"), O_CLOEXEC);
    if (file < 0)
        return false;
    dashboard->launch_page = STEAL(path);
    return file_write_all(file, page, strlen(page));
}

static void open_browser(struct dashboard *dashboard, const char *address) {
    int fault = write_launch_page(dashboard, address) ? 0 : uv_translate_sys_error(errno);
    char *command[] = {(char *)text_or(getenv("BROWSER"), "xdg-open"), dashboard->launch_page, NULL};
    uv_process_options_t options = {.file = command[0], .args = command, .flags = UV_PROCESS_DETACHED};
    if (!fault)
        fault = uv_spawn(&dashboard->loop, &dashboard->opener, &options);
    if (fault)
        fprintf(stderr, "No browser was opened (%s: %s); open that address yourself.\n", command[0],
                uv_strerror(fault));
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    struct dashboard *dashboard = handle->data;
    for (size_t i = 0; i < COUNT_OF(dashboard->signals); i++)
        uv_close((uv_handle_t *)&dashboard->signals[i], NULL);
    if (dashboard->opener.loop)
        uv_close((uv_handle_t *)&dashboard->opener, NULL);
    if (dashboard->launch_page)
        unlink(dashboard->launch_page);
    free(STEAL(dashboard->launch_page));
    http_server_close(dashboard->server);
    subprocesses_stop(dashboard);
    cluster_stop(dashboard);
}

static void start(struct dashboard *dashboard) {
    static const int stop_signals[COUNT_OF(dashboard->signals)] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&dashboard->loop, &dashboard->signals[i]);
        dashboard->signals[i].data = dashboard;
        uv_signal_start(&dashboard->signals[i], on_signal, stop_signals[i]);
    }
    log_set_level("error"); // the page shows what keeps a watch from working
    cluster_start(dashboard);
    autofree char *address = text_format("http://127.0.0.1:%d/#token=%s", http_server_port(dashboard->server),
                                         dashboard->token.text);
    puts(address);
    fflush(stdout);
    fputs("The dashboard is at that address, which gives your rights to whoever has it. Ctrl-C stops it.\n",
          stderr);
    if (dashboard->options->opens_browser)
        open_browser(dashboard, address);
}

bool dashboard_serve(const struct dashboard_options *options, struct error *error) {
    struct dashboard dashboard = {.options = options, .token = secret_create()};
    int fault = uv_loop_init(&dashboard.loop);
    if (fault)
        return error_set(error, "cannot start: %s", uv_strerror(fault));
    autofree char *address = text_format("127.0.0.1:%d", options->port);
    struct http_server_options listening = {.address = address,
                                            .body_limit = BODY_LIMIT,
                                            .connection_limit = CONNECTION_LIMIT,
                                            .idle_timeout = IDLE_TIMEOUT,
                                            .on_request = on_request,
                                            .context = &dashboard};
    dashboard.server = http_server_start(&dashboard.loop, &listening, error);
    if (dashboard.server)
        start(&dashboard);
    uv_run(&dashboard.loop, UV_RUN_DEFAULT);
    uv_loop_close(&dashboard.loop);
    return dashboard.server || error_wrap(error, "choose another --port, or leave it out");
}
