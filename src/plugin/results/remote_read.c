// Runs `ffdl-helper export read` or `stacks` in a container, through `kubectl exec`, and passes its stream to
// a sink.
#include "reader.h"

#include <stdlib.h>
#include <unistd.h>

#define STDERR_LIMIT (2 * KIB)

struct remote_read {
    struct child_process *kubectl;
    int open_streams;
    int64_t last_heard;
    char *pod;
    struct export_decoder decoder;
    struct buffer stderr_text;
    bool has_failed;
    struct error failure;
};

static void on_output(void *context, int stream, const char *data, size_t length) {
    struct remote_read *read = context;
    if (length == 0)
        read->open_streams--;
    else if (stream == STDERR_FILENO)
        buffer_append(&read->stderr_text, data, LESSER(length, STDERR_LIMIT - read->stderr_text.length));
    else if (!read->has_failed)
        read->has_failed = !export_decode(&read->decoder, data, length, &read->failure);
    read->last_heard = time_monotonic();
}

static struct remote_read *start_helper(struct cluster *cluster, const char *pod,
                                        const char *const *arguments, int input,
                                        const struct export_sink *sink) {
    struct remote_read *read = allocate(sizeof *read);
    *read = (struct remote_read){
        .open_streams = 2, .last_heard = time_monotonic(), .pod = text_copy(pod), .decoder.sink = sink};
    autotexts words = kubectl_exec_words(cluster, pod, CONTAINER_HELPER, input != STREAM_NONE, false);
    texts_append(&words, HELPER_PATH);
    while (*arguments)
        texts_append(&words, *arguments++);
    *LIST_APPEND(words) = NULL;
    // The input stays open for as long as a file is to be followed. Only the stream's own end shows that it
    // is whole, so the exit code is not asked for.
    struct child_process_options options = {words.items, .streams = {input, STREAM_PIPE, STREAM_PIPE},
                                            .on_output = on_output, .context = read};
    int failure = child_process_start(&read->kubectl, &cluster->loop, &options);
    if (failure)
        read->has_failed = !error_set(&read->failure, "cannot run kubectl, which reads files from pods: %s",
                                      uv_strerror(failure));
    return read;
}

static struct remote_read *start_exec(struct cluster *cluster, const char *pod,
                                      const struct export_request *request, const struct packed_code *upload,
                                      const struct export_sink *sink) {
    int input = upload                                 ? upload->descriptor
                : request->follows || request->watches ? STREAM_PIPE
                                                       : STREAM_NONE;
    if (upload)
        lseek(input, 0, SEEK_SET);
    struct export_request versioned = *request;
    versioned.version = EXPORT_VERSION;
    autojson *json = export_request_write(&versioned);
    return start_helper(cluster, pod, (const char *[]){"export", "read", json_render(json), NULL}, input,
                        sink);
}

struct remote_read *remote_stacks_start(struct cluster *cluster, const char *pod,
                                        const struct export_sink *sink) {
    return start_helper(cluster, pod, (const char *[]){"stacks", NULL}, STREAM_NONE, sink);
}

bool remote_read_is_over(const struct remote_read *read) {
    return read->has_failed || read->decoder.is_whole || read->open_streams == 0;
}

bool remote_read_succeeded(const struct remote_read *read, struct error *error) {
    if (read->has_failed) {
        *error = read->failure;
        return false;
    }
    autofree char *cause = text_trim(text_copy(buffer_text(&read->stderr_text)));
    return read->decoder.is_whole || error_set(error, "cannot read from pod %s: %s", read->pod,
                                               text_or(cause, "the connection ended early"));
}

void remote_read_free(struct remote_read *read) {
    if (!read)
        return;
    child_process_free(read->kubectl);
    export_decoder_clear(&read->decoder);
    buffer_free(&read->stderr_text);
    free(read->pod);
    free(read);
}

bool remote_read(struct cluster *cluster, const char *pod, const struct export_request *request,
                 const struct results_query *query, struct error *error) {
    struct remote_read *read = start_exec(cluster, pod, request, query->upload, query->sink);
    bool goes_on = true;
    // Listing all of a large tree takes long, and says nothing meanwhile.
    int64_t patience = SECONDS(request->name_prefix && !request->recurses ? 60 : 600);
    while (goes_on && !remote_read_is_over(read))
        goes_on = cluster_wait(cluster, SECONDS(1), error) &&
                  (time_monotonic() - read->last_heard < patience ||
                   error_set(error, "pod %s has sent nothing for %d s", pod, (int)(patience / 1000)));
    bool succeeded = goes_on && remote_read_succeeded(read, error);
    remote_read_free(read);
    return succeeded;
}

// Borrows from the job and the query.
static struct export_request request_in_pod(const struct job *job, const struct results_query *query) {
    return (struct export_request){.volume = RESULTS_MOUNT,
                                   .folder = job->training_id,
                                   .paths = query->paths,
                                   .name_prefix = (char *)query->name_prefix,
                                   .folders = query->folders};
}

bool results_read_pod(struct cluster *cluster, const struct job *job, const char *pod,
                      const struct results_query *query, struct error *error) {
    struct export_request request = request_in_pod(job, query);
    return remote_read(cluster, pod, &request, query, error);
}

struct remote_read *remote_read_start(struct cluster *cluster, const struct job *job, const char *pod,
                                      const struct results_query *query, bool follows) {
    struct export_request request = request_in_pod(job, query);
    request.follows = follows;
    return start_exec(cluster, pod, &request, NULL, query->sink);
}

struct remote_read *remote_watch_start(struct cluster *cluster, const char *pod, struct texts folders,
                                       const char *name_prefix, const struct export_sink *sink) {
    struct export_request request = {.volume = "/",
                                     .paths = folders,
                                     .name_prefix = (char *)name_prefix,
                                     .recurses = true,
                                     .watches = true};
    return start_exec(cluster, pod, &request, NULL, sink);
}
