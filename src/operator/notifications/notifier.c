// Each webhook has one post under way at most, and one digest of all that has come since.
#include "digest.h"

#include <ffdl/sweep.h>

#include <stdlib.h>
#include <string.h>

#define TRIES 8
#define LONGEST_RETRY SECONDS(300)
#define ADDRESS_LIMIT (4 * KIB)
#define REPLY_LIMIT (64 * KIB)
#define REMEMBERED_WARNINGS 512
#define WARNING_REST SECONDS(3600) // a warning may come and go, or come to each trial of a sweep

struct webhook {
    struct notifier *notifier;
    const struct webhook_config *config;
    struct digest waiting;
    char *post;
    int failures; // of that post
    struct wakeup *next_try;
    int64_t bucket;
};

struct notifier {
    const struct config *config;
    struct notifier_pace pace;
    struct family *posts;
    struct http_client *client;
    LIST_OF(struct webhook) webhooks;
    struct told_warning {
        char *key;
        int64_t time;
    } told[REMEMBERED_WARNINGS];
    size_t told_count;
    bool is_closing;
    struct wakeup *closure;
};

static bool is_idle(const struct webhook *webhook) {
    return !webhook->post && webhook->waiting.count == 0;
}

// While it closes, nothing waits for the rate or for a retry.
static void hurry(struct notifier *notifier) {
    FOR_EACH (webhook, notifier->webhooks)
        if (wakeup_is_set(webhook->next_try))
            wakeup_set(webhook->next_try, 0);
    if (LIST_ALL(webhook, notifier->webhooks, is_idle(webhook)))
        wakeup_set(notifier->closure, 0);
}

static void schedule(struct webhook *webhook) {
    const struct notifier_pace *pace = &webhook->notifier->pace;
    if (webhook->waiting.count > 0 && !webhook->post && !wakeup_is_set(webhook->next_try))
        wakeup_set(webhook->next_try,
                   pace->gathering + rate_wait(pace->posts, webhook->bucket, time_monotonic()));
}

static void end_post(struct webhook *webhook, const char *result) {
    FAMILY_ADD(webhook->notifier->posts, 1, webhook->config->name, result);
    free(STEAL(webhook->post));
    webhook->failures = 0;
    schedule(webhook);
    if (webhook->notifier->is_closing)
        hurry(webhook->notifier);
}

static void note_failure(struct webhook *webhook, const char *cause, bool may_pass, int64_t retry_after) {
    const char *name = webhook->config->name;
    if (!may_pass || webhook->failures + 1 == TRIES || webhook->notifier->is_closing) {
        log_error("a notification was dropped", "webhook", name, "error", cause);
        end_post(webhook, "dropped");
        return;
    }
    log_warning("cannot send a notification; will try again", "webhook", name, "error", cause);
    FAMILY_ADD(webhook->notifier->posts, 1, name, "retried");
    int64_t delay = backoff_delay(webhook->notifier->pace.first_retry, LONGEST_RETRY, webhook->failures++);
    wakeup_set(webhook->next_try, GREATER(delay, LESSER(retry_after, LONGEST_RETRY)));
}

// libcurl's own words may name the host, and a reply may quote the path.
static const char *cause_of(const char *failure) {
    static const char *const causes[][2] = {
        {"resolve", "its host's name cannot be resolved"},
        {"timed out", "it timed out"},
        {"refused", "the connection was refused"},
        {"certificate", "its certificate is not trusted"},
        {"SSL", "TLS failed"},
        {"URL", "its address is not a valid URL"},
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strcasestr(failure, causes[i][0]))
            return causes[i][1];
    return "no whole reply came";
}

static void on_done(void *context, const struct http_response *response) {
    struct webhook *webhook = context;
    int status = response->status;
    if (status / 100 == 2) {
        end_post(webhook, "sent");
        return;
    }
    autofree char *answer = text_format("it answered with HTTP %d", status);
    note_failure(webhook, status ? answer : cause_of(response->failure),
                 status == 0 || status == 408 || status == 429 || status >= 500, response->retry_after);
}

static bool discard(void *context, const char *data, size_t length) {
    (void)context, (void)data, (void)length;
    return true;
}

// Read for each try, since the kubelet updates the file when the Secret changes. Returns why there is none.
static const char *read_address(struct buffer *address, const struct webhook *webhook) {
    autofree char *path =
        text_format("%s/" WEBHOOK_FILE_PREFIX "%s", webhook->notifier->config->folder, webhook->config->name);
    struct error error;
    if (!file_read(address, path, ADDRESS_LIMIT, &error) || address->length == 0)
        return "it has no address of up to 4 KiB; check its secretName and secretKey, in the operator's "
               "namespace";
    text_trim(address->data);
    return text_starts_with(address->data, "https://") || text_starts_with(address->data, "http://")
               ? NULL
               : "its address must start with https:// or http://";
}

static void try_post(void *context) {
    struct webhook *webhook = context;
    const struct notifier *notifier = webhook->notifier;
    if (!webhook->post) {
        webhook->post = digest_render(&webhook->waiting);
        digest_clear(&webhook->waiting);
        rate_spend(notifier->pace.posts, &webhook->bucket, time_monotonic());
    }
    autobuffer address = {0};
    const char *fault = read_address(&address, webhook);
    if (fault) {
        note_failure(webhook, fault, true, 0);
        return;
    }
    http_start(notifier->client,
               &(struct http_request){.method = "POST",
                                      .url = address.data,
                                      .headers = (const char *[]){"Content-Type: application/json", NULL},
                                      .body = webhook->post,
                                      .body_length = strlen(webhook->post),
                                      .timeout = notifier->pace.timeout,
                                      .reply_limit = REPLY_LIMIT,
                                      .on_data = discard,
                                      .on_done = on_done,
                                      .context = webhook});
}

static void free_notifier(void *context) {
    struct notifier *notifier = context;
    http_client_close(notifier->client);
    FOR_EACH (webhook, notifier->webhooks) {
        if (!is_idle(webhook))
            log_warning("a notification was dropped", "webhook", webhook->config->name, "error",
                        "the operator stops");
        wakeup_free(webhook->next_try);
        digest_clear(&webhook->waiting);
        free(webhook->post);
    }
    wakeup_free(notifier->closure);
    for (size_t i = 0; i < REMEMBERED_WARNINGS; i++)
        free(notifier->told[i].key);
    free(notifier->webhooks.items);
    free(notifier);
}

struct notifier *notifier_create(uv_loop_t *loop, const struct config *config, struct notifier_pace pace,
                                 struct family *posts) {
    struct notifier *notifier = allocate(sizeof *notifier);
    *notifier = (struct notifier){config, pace, posts, http_client_create(loop)};
    notifier->closure = wakeup_create(loop, free_notifier, notifier);
    FOR_EACH (each, config->webhooks)
        *LIST_APPEND(notifier->webhooks) = (struct webhook){notifier, each};
    FOR_EACH (webhook, notifier->webhooks) {
        webhook->next_try = wakeup_create(loop, try_post, webhook);
        // Prometheus sees no increase in a series that is born at 1.
        for (const char *const *result = (const char *[]){"sent", "retried", "dropped", NULL}; *result;
             result++)
            FAMILY_ADD(posts, 0, webhook->config->name, *result);
        autobuffer address = {0};
        const char *fault = read_address(&address, webhook);
        if (fault)
            log_warning("a webhook cannot be used", "webhook", webhook->config->name, "error", fault);
    }
    return notifier;
}

void notifier_close(struct notifier *notifier) {
    notifier->is_closing = true;
    wakeup_set(notifier->closure, notifier->pace.closing);
    hurry(notifier);
}

void notify(struct notifier *notifier, const struct notice *notice) {
    FOR_EACH (webhook, notifier->webhooks) {
        const struct texts *namespaces = &webhook->config->namespaces;
        if (!webhook->config->gets[notice->kind] ||
            (namespaces->count > 0 && !texts_contain(namespaces, notice->about->namespace)))
            continue;
        digest_add(&webhook->waiting, notice);
        schedule(webhook);
    }
}

static bool is_news(struct notifier *notifier, const char *namespace, const char *uid, const char *reason) {
    autofree char *key = text_format("%s/%s/%s", namespace, uid, reason);
    int64_t now = time_monotonic();
    for (size_t i = 0; i < REMEMBERED_WARNINGS; i++)
        if (text_equal(notifier->told[i].key, key) && now - notifier->told[i].time < WARNING_REST)
            return false;
    struct told_warning *oldest = &notifier->told[notifier->told_count++ % REMEMBERED_WARNINGS];
    free(oldest->key);
    *oldest = (struct told_warning){STEAL(key), now};
    return true;
}

void notify_of_job(struct notifier *notifier, const struct job *job, enum notice_kind kind,
                   const char *reason, const char *message) {
    if (notifier->webhooks.count == 0)
        return;
    autofree char *sweep = sweep_uid_of_job(job);
    if (kind == NOTICE_WARNING ? is_news(notifier, job->meta.namespace, sweep ?: job->meta.uid, reason)
                               : !sweep)
        notify(notifier, &(struct notice){kind, "Job", &job->meta, reason, message});
}
