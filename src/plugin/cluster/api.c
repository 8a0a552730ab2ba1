#include <ffdl/plugin/cluster.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_WAIT 200 // milliseconds; libuv goes on waiting after a signal
#define PARTING_TIMEOUT SECONDS(5)

const struct kube_resource training_jobs = {JOB_API_VERSION, "trainingjobs", JOB_KIND};
const struct kube_resource training_sweeps = {JOB_API_VERSION, "trainingsweeps", "TrainingSweep"};
const struct kube_resource pods = {"v1", "pods", "Pod"};
const struct kube_resource namespaces = {"v1", "namespaces", "Namespace"};
const struct kube_resource secrets = {"v1", "secrets", "Secret"};
const struct kube_resource config_maps = {"v1", "configmaps", "ConfigMap"};
const struct kube_resource claims = {"v1", "persistentvolumeclaims", "PersistentVolumeClaim"};
const struct kube_resource services = {"v1", "services", "Service"};

static volatile sig_atomic_t caught_signal;

// A write to a full pipe is retried by stdio and libarchive, and would keep the process from ending.
static void on_signal(int number) {
    int saved = errno;
    struct stat output;
    caught_signal = number;
    bool may_block =
        fstat(STDOUT_FILENO, &output) == 0 && (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
    if (may_block)
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    errno = saved;
}

// A second signal of a kind ends the process at once. One that is ignored, as under nohup, stays so.
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

int interrupting_signal(void) {
    return caught_signal;
}

bool check_not_interrupted(struct error *error) {
    return !caught_signal || error_set(error, "interrupted");
}

// In place of the kubeconfig's `as`: of two such headers, the server takes the first.
static void impersonate(struct kube_config *config, const char *user) {
    static const char name[] = "Impersonate-User: ";
    autofree char *header = text_format("%s%s", name, user);
    FOR_EACH (earlier, config->headers)
        if (text_starts_with(*earlier, name))
            text_replace(earlier, header);
    if (!texts_contain(&config->headers, header))
        texts_append(&config->headers, header);
}

bool cluster_configure(struct kube_config *config, struct texts *selection,
                       const struct invocation *invocation, struct error *error) {
    static const char *const passed_on[] = {"kubeconfig", "context", "as"};
    if (!kube_config_load(config, flag_text(invocation, "kubeconfig"), flag_text(invocation, "context"),
                          error))
        return false;
    autofree char *namespace =
        text_copy(text_or(flag_text(invocation, "namespace"), text_or(config->namespace, "default")));
    text_replace(&config->namespace, namespace);
    const char *user = flag_text(invocation, "as");
    if (user && strpbrk(user, "\r\n"))
        return error_set(error, "--as must be a user's name, on one line");
    if (!text_is_empty(user))
        impersonate(config, user);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (!text_is_empty(flag_text(invocation, passed_on[i])))
            *LIST_APPEND(*selection) =
                text_format("--%s=%s", passed_on[i], flag_text(invocation, passed_on[i]));
    return true;
}

// A timer that is already due runs before the loop blocks, so it must also keep it from blocking.
static void on_alarm(void *context) {
    uv_stop(context);
}

struct cluster *cluster_open(const struct invocation *invocation, struct error *error) {
    autocluster *cluster = allocate(sizeof *cluster);
    if (!cluster_configure(&cluster->config, &cluster->selection, invocation, error))
        return NULL;
    int failure = uv_loop_init(&cluster->loop);
    if (failure) {
        error_set(error, "cannot start an event loop: %s", uv_strerror(failure));
        return NULL;
    }
    cluster->namespace = cluster->config.namespace;
    cluster->client = kube_client_create(&cluster->loop, &cluster->config);
    cluster->alarm = wakeup_create(&cluster->loop, on_alarm, &cluster->loop);
    catch_signals();
    return STEAL(cluster);
}

void cluster_close(struct cluster **cluster) {
    struct cluster *closing = STEAL(*cluster);
    if (!closing)
        return;
    if (closing->client) {
        kube_client_close(closing->client);
        wakeup_free(closing->alarm);
        uv_run(&closing->loop, UV_RUN_DEFAULT);
        uv_loop_close(&closing->loop);
    }
    kube_config_clear(&closing->config);
    texts_free(&closing->selection);
    free(closing);
}

bool cluster_wait(struct cluster *cluster, int64_t most, struct error *error) {
    uv_update_time(&cluster->loop);
    wakeup_set(cluster->alarm, LESSER(most, LONGEST_WAIT));
    uv_run(&cluster->loop, UV_RUN_ONCE);
    return check_not_interrupted(error);
}

bool cluster_pause(struct cluster *cluster, int64_t time, struct error *error) {
    for (int64_t end = time_monotonic() + time; (time = end - time_monotonic()) > 0;)
        if (!cluster_wait(cluster, time, error))
            return false;
    return true;
}

struct answer {
    uv_loop_t *loop;
    bool has_come;
    json_object *json;
    struct buffer *text; // if set, it takes the reply in place of `json`
    struct error *error;
};

static void on_answer(void *context, const struct kube_reply *reply) {
    struct answer *answer = context;
    answer->has_come = true;
    uv_stop(answer->loop);
    if (reply->ok && answer->text) {
        buffer_append(answer->text, reply->body, reply->length);
        return;
    }
    if (reply->ok && (answer->json = kube_reply_json(reply)))
        return;
    if (reply->status == 401)
        error_set(answer->error, "the API server refused your credentials; log in again (%s)",
                  reply->message);
    else
        error_set(answer->error, "%s", text_or(reply->message, "the API server's reply is not JSON"));
    answer->error->code = reply->status;
}

static json_object *exchange(struct cluster *cluster, const struct kube_request *request, struct buffer *text,
                             struct error *error) {
    struct answer answer = {.loop = &cluster->loop, .text = text, .error = error};
    struct kube_request own = *request;
    own.on_done = on_answer;
    own.context = &answer;
    own.timeout = caught_signal ? PARTING_TIMEOUT : own.timeout;
    uv_update_time(&cluster->loop);
    struct kube_call *call = kube_send(cluster->client, &own);
    while (!answer.has_come) {
        struct error interruption;
        if (!cluster_wait(cluster, LONGEST_WAIT, &interruption) && !answer.has_come && !request->method) {
            kube_cancel(call);
            *error = interruption;
            break;
        }
    }
    return answer.json;
}

json_object *cluster_call(struct cluster *cluster, const struct kube_request *request, struct error *error) {
    return exchange(cluster, request, NULL, error);
}

void cluster_get_text(struct cluster *cluster, const char *path, struct buffer *text) {
    exchange(cluster, &(struct kube_request){.path = path, .accept = "*/*"}, text, &(struct error){0});
}

json_object *cluster_list(struct cluster *cluster, const struct kube_resource *resource,
                          const char *namespace, const char *query, struct error *error) {
    autofree char *all = kube_path(resource, namespace, NULL);
    autofree char *path = text_format("%s?%s", all, query);
    return cluster_call(cluster, &(struct kube_request){.path = path}, error);
}

json_object *cluster_get(struct cluster *cluster, const struct kube_resource *resource, const char *name,
                         struct error *error) {
    autofree char *path = kube_path(resource, cluster->namespace, name);
    return cluster_call(cluster, &(struct kube_request){.path = path}, error);
}

json_object *cluster_write(struct cluster *cluster, const char *method, const struct kube_resource *resource,
                           const char *name, const char *query, json_object *body, struct error *error) {
    autofree char *object_path = kube_path(resource, cluster->namespace, name);
    autofree char *path =
        text_format("%s?fieldManager=kubectl-ffdl%s%s", object_path, query ? "&" : "", text_or(query, ""));
    struct kube_request request = {.method = method,
                                   .path = path,
                                   .body = body,
                                   .content_type = text_equal(method, "PATCH") ? KUBE_MERGE_PATCH : NULL};
    return cluster_call(cluster, &request, error);
}

struct texts kubectl_exec_words(const struct cluster *cluster, const char *pod, const char *container,
                                bool has_input, bool has_terminal) {
    struct texts words = {0};
    texts_append(&words, "kubectl");
    texts_append(&words, "exec");
    FOR_EACH (flag, cluster->selection)
        texts_append(&words, *flag);
    if (has_terminal)
        texts_append(&words, "--tty");
    const char *const rest[] = {"--namespace",
                                cluster->namespace,
                                "--container",
                                container,
                                has_input ? "--stdin=true" : "--stdin=false",
                                pod,
                                "--"};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        texts_append(&words, rest[i]);
    return words;
}

struct kube_cache *cluster_watch(struct cluster *cluster, struct kube_cache_options options) {
    options.query.namespace = cluster->namespace;
    options.watch_period = SECONDS(60);
    return kube_cache_start(cluster->client, &options);
}

json_object *owner_references(const char *kind, const char *name, const char *uid) {
    return JSON_ARRAY(JSON_OBJECT({"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(kind)},
                                  {"name", json_text(name)}, {"uid", json_text(uid)}));
}

json_object *cluster_list_operators(struct cluster *cluster) {
    static const struct kube_resource deployments = {"apps/v1", "deployments", "Deployment"};
    static const char query[] = "labelSelector=app.kubernetes.io%2Fname%3Dffdl-operator";
    struct error ignored;
    return cluster_list(cluster, &deployments, NULL, query, &ignored)
               ?: cluster_list(cluster, &deployments, cluster->namespace, query, &ignored);
}
