// The parts of the dashboard's server.
#pragma once

#include "guard.h"
#include "table.h"

#include <ffdl/dashboard.h>

// On every reply. Nothing but our own files may run or style the page, and it may talk to no one else.
#define GUARD_HEADERS \
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'\r\n" \
    "Cross-Origin-Opener-Policy: same-origin\r\n" \
    "Cross-Origin-Resource-Policy: same-origin\r\n" \
    "Referrer-Policy: same-origin\r\n" \
    "X-Content-Type-Options: nosniff\r\n" \
    "Cache-Control: no-store\r\n"

enum { WATCHED_JOBS, WATCHED_SWEEPS, WATCHED_PODS, WATCHED_COUNT };

struct dashboard {
    const struct dashboard_options *options;
    uv_loop_t loop;
    uv_signal_t signals[3];
    uv_process_t opener; // of the browser
    struct http_server *server;
    struct random_secret token;
    char *launch_page;
    struct kube_client *kube;
    struct kube_watch *watches[WATCHED_COUNT];
    struct table tables[WATCHED_COUNT];
    struct subprocess *subprocesses;
};

// One of the page's calls: a POST of a JSON object to /api/<name>, whose token has been checked.
struct call {
    struct dashboard *dashboard;
    struct http_exchange *exchange;
    json_object *arguments;
};

// ---- replies.c

void reply_json(struct http_exchange *exchange, const char *json);
PRINTF_LIKE(3) void reply_error(struct http_exchange *exchange, int status, const char *format, ...);
// The argument, if it is a valid name. If not, the call has been refused.
const char *call_name(const struct call *call, const char *key);

// ---- cluster.c: what goes straight to the Kubernetes API

void cluster_start(struct dashboard *dashboard);
void cluster_stop(struct dashboard *dashboard);
void call_changes(const struct call *call);
void call_get(const struct call *call);
void call_suspend(const struct call *call);
void call_resume(const struct call *call);
void call_delete(const struct call *call);

// ---- commands.c: what the plugin does, as a subprocess

void call_logs(const struct call *call);
void call_metrics(const struct call *call);
void call_download(const struct call *call);
void call_checkpoints(const struct call *call);
void call_stacks(const struct call *call);
void call_rerun(const struct call *call);
void call_submit(const struct call *call);

// ---- subprocess.c: children whose output the page collects

struct subprocess_options {
    char **command; // ends with NULL
    const char *input;
    const char *file_name; // if set, the output is a file for the browser to save
};

void subprocess_start(const struct call *call, const struct subprocess_options *options);
void call_read(const struct call *call);
void call_stop(const struct call *call);
void subprocess_serve_file(struct dashboard *dashboard, struct http_exchange *exchange, const char *id);
void subprocesses_stop(struct dashboard *dashboard); // the loop ends once they have
