#include "reader.h"

#include <ffdl/export/result_list.h>
#include <ffdl/plugin/output.h>

#include <curl/curl.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_PATIENCE 1 // no retry: a pod is the better second try
#define FIRST_STALL SECONDS(5)
#define PATIENCE SECONDS(60)

const struct flag store_flags[] = {
    {"via", 0, FLAG_CHOICE, "auto|direct|pod",
     "Reach a bucket from this machine, or through a pod (default auto)"},
    {"endpoint", 0, FLAG_TEXT, "URL", "The bucket's server as this machine reaches it; implies --via direct"},
    {0},
};

void request_set_query(struct export_request *request, const struct results_query *query) {
    FOR_EACH (path, query->paths)
        texts_append(&request->paths, *path);
    request->name_prefix = text_copy(query->name_prefix);
    request->folders = query->folders;
    request->task = text_copy(query->task);
    request->recurses = query->recurses;
    request->size = query->upload ? query->upload->size : 0;
    request->sha256 = query->upload ? text_copy(query->upload->sha256) : NULL;
}

// A name of two labels may be a Service and its namespace, which are then set for the caller to look up.
bool endpoint_is_in_cluster(const char *endpoint, char **service, char **namespace) {
    CURLU *url = curl_url();
    char *found = NULL;
    if (!text_is_empty(endpoint) && !curl_url_set(url, CURLUPART_URL, endpoint, CURLU_DEFAULT_SCHEME))
        curl_url_get(url, CURLUPART_HOST, &found, 0);
    autofree char *host = text_format("%s%s", text_or(found, ""), text_ends_with(found, ".") ? "" : ".");
    curl_free(found);
    curl_url_cleanup(url);
    const char *second = strchr(host, '.') + 1;
    if (*second && !strchr(second, '.')[1]) {
        *service = text_copy_bytes(host, (size_t)(second - host - 1));
        *namespace = text_copy_bytes(second, strlen(second) - 1);
    }
    bool is_bare = !*second && *host != '.' && *host != '[' && !text_equal(host, "localhost.");
    return is_bare || strcasestr(host, ".svc.") || text_ends_with(host, ".cluster.local.");
}

static bool is_only_in_cluster(struct cluster *cluster, const char *endpoint) {
    autofree char *service = NULL;
    autofree char *namespace = NULL;
    if (endpoint_is_in_cluster(endpoint, &service, &namespace))
        return true;
    if (!service)
        return false;
    struct error error;
    autofree char *path = kube_path(&services, namespace, service);
    autojson *found = cluster_call(cluster, &(struct kube_request){.path = path}, &error);
    return found || error.code == 403;
}

static json_object *decode_secret(json_object *secret) {
    json_object *values = json_object_new_object(), *data = json_member(secret, "data");
    if (!json_object_is_type(data, json_type_object))
        return values;
    json_object_object_foreach (data, name, encoded) {
        autobuffer value = {0};
        if (base64_decode(&value, text_or(json_text_at(encoded, ""), "")))
            json_set_member(values, name, json_text(buffer_text(&value)));
    }
    return values;
}

// The store takes a file, and this one is never on a disk.
static int open_ca_bundle(struct cluster *cluster, const struct job *job) {
    autojson *spec = json_parse_text(job->spec);
    autojson *helper = json_parse_text(job->status.controller.helper);
    json_object *bundle = json_at(spec, "helper.caBundle") ?: json_member(helper, "caBundle");
    const char *name = json_text_at(bundle, "name");
    struct error ignored;
    autojson *map = text_is_empty(name) ? NULL : cluster_get(cluster, &config_maps, name, &ignored);
    const char *pem = json_text_at(json_member(json_member(map, "data"), json_text_at(bundle, "key")), "");
    int file = pem ? memfd_create("ca.pem", MFD_CLOEXEC) : -1;
    if (file >= 0 && !file_write_all(file, pem, strlen(pem)))
        close_descriptor(&file);
    return file;
}

static bool goes_on(void *context, int64_t bytes) {
    (void)context, (void)bytes;
    return !interrupting_signal();
}

static bool answers(struct object_store *store, struct error *error) {
    autolists lists = {0};
    return result_lists_find(store, &lists, error);
}

// With no Secret, the keys are those of this machine's environment.
static struct object_store *open_bucket(struct cluster *cluster, const struct export_request *request,
                                        const char *secret_name, struct error *error) {
    autojson *secret = secret_name ? cluster_get(cluster, &secrets, secret_name, error) : NULL;
    if (secret_name && !secret)
        return NULL;
    autojson *values = secret ? decode_secret(secret) : NULL;
    struct store_observer brief = {.progress = goes_on, .patience = FIRST_PATIENCE, .stall = FIRST_STALL};
    autostore *bucket = source_open(&request->bucket, request->bucket.path,
                                    &(struct source_access){request->ca_file, &brief, values}, error);
    if (!bucket && secret)
        error_wrap(error, "with Secret %s", secret_name);
    if (!bucket || !answers(bucket, error))
        return NULL;
    STORE_CALL(bucket, observe, &(struct store_observer){.progress = goes_on, .patience = PATIENCE});
    return STEAL(bucket);
}

static bool has_own_keys(json_object *source) {
    for (const char *const *name = source_form(source)->key_variables; *name; name++)
        if (!text_is_empty(getenv(*name)))
            return true;
    return false;
}

// A job's author chooses its endpoint, so the user's own keys go there only if the user says so.
static bool may_reach_directly(struct cluster *cluster, json_object *source) {
    const char *endpoint = source_text(source, "endpoint");
    bool has_keys = *source_text(source, "secretName") || json_flag_at(source_fields(source), "anonymous") ||
                    (!*endpoint && has_own_keys(source));
    return has_keys && !is_only_in_cluster(cluster, endpoint);
}

static bool read_bucket(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                        json_object *source, const struct results_query *query, struct error *error) {
    const char *endpoint = flag_text(invocation, "endpoint");
    const char *via = text_or(flag_text(invocation, "via"), "auto");
    bool must_be_direct = endpoint || text_equal(via, "direct");
    if (endpoint && text_equal(via, "pod"))
        return error_set(error, "--endpoint is for this machine, so it does not go with --via pod");
    if (!must_be_direct && (text_equal(via, "pod") || !may_reach_directly(cluster, source)))
        return reader_pod_read(cluster, job, NULL, query, error);

    autorequest request = {0};
    if (endpoint)
        json_set_member(source_fields(source), "endpoint", json_text(endpoint));
    source_describe(&request.bucket, source);
    request_set_query(&request, query);
    autoclose int ca_bundle = open_ca_bundle(cluster, job);
    request.ca_file = ca_bundle < 0 ? NULL : text_format("/proc/self/fd/%d", ca_bundle);
    const char *secret_name = request.bucket.secret_name;
    autostore *bucket = open_bucket(cluster, &request, secret_name, error);
    if (!bucket && must_be_direct && secret_name && error->code >= 400 && has_own_keys(source))
        bucket = open_bucket(cluster, &request, NULL, error);
    if (bucket && query->upload)
        return object_store_transfer_one(bucket, OBJECT_UPLOAD,
                                         (struct object_item){query->paths.items[0], query->upload->size,
                                                              .descriptor = query->upload->descriptor},
                                         NULL, NULL, error);
    if (bucket)
        return (query->read_bucket ?: export_bucket)(bucket, &request, query->sink, error);
    if (must_be_direct || interrupting_signal())
        return false;
    notice("%s through a pod, since this machine cannot: %s", query->upload ? "Uploading" : "Reading",
           error->message);
    return reader_pod_read(cluster, job, NULL, query, error);
}

static char *node_holding(json_object *list, const char *claim) {
    JSON_FOR_EACH (pod, json_member(list, "items"))
        if (json_find(json_at(pod, "spec.volumes"), "persistentVolumeClaim.claimName", claim))
            return text_copy(json_text_at(pod, "spec.nodeName"));
    return NULL;
}

// A claim that one node holds, for any pod, can be mounted only there, and the scheduler does not know it.
char *node_of_claim(struct cluster *cluster, const char *name) {
    struct error ignored;
    autojson *claim = cluster_get(cluster, &claims, name, &ignored);
    JSON_FOR_EACH (mode, json_at(claim, "spec.accessModes"))
        if (text_equal(json_text_at(mode, ""), "ReadWriteMany"))
            return NULL;
    autojson *page = NULL;
    char *node = NULL;
    do {
        autofree char *token = text_url_encode(text_or(json_text_at(page, "metadata.continue"), ""), "");
        autofree char *query =
            text_format("fieldSelector=status.phase%%3DRunning&limit=100&continue=%s", token);
        json_release(&page);
        page = cluster_list(cluster, &pods, cluster->namespace, query, &ignored);
    } while (!(node = node_holding(page, name)) && !text_is_empty(json_text_at(page, "metadata.continue")));
    return node;
}

// One node that is gone does not keep the others' files from the user.
static bool read_each_node(struct cluster *cluster, const struct job *job, const struct results_query *query,
                           struct error *error) {
    const struct texts *nodes = &job->status.controller.nodes;
    FOR_EACH (node, *nodes) {
        if (reader_pod_read(cluster, job, *node, query, error))
            continue;
        autofree char *subject = text_format("the files on node %s", *node);
        autofree char *cause = text_copy(error->message);
        if (nodes->count == 1 || error->code != STORE_UNAVAILABLE ||
            !EXPORT_TELL(query->sink, on_skip, subject, cause, error))
            return false;
    }
    return true;
}

bool results_read(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                  const struct results_query *query, struct error *error) {
    autojson *source = json_parse_text(job->results_source);
    bool is_on_claim = source_form(source)->kind == SOURCE_CLAIM;
    if (source_form(source)->is_bucket && !is_on_claim)
        return read_bucket(cluster, invocation, job, source, query, error);
    if (flag_is_set(invocation, "endpoint") || text_equal(flag_text(invocation, "via"), "direct"))
        return error_set(error, "only a pod can reach %s; leave out --via and --endpoint",
                         job->results_location);
    if (is_on_claim)
        return read_results_claim(cluster, job, query, error);
    if (json_member(source, "hostPath"))
        return read_each_node(cluster, job, query, error);
    const char *claim = json_text_at(source, "pvc.claimName");
    autofree char *node = claim ? node_of_claim(cluster, claim) : NULL;
    return reader_pod_read(cluster, job, node, query, error);
}
