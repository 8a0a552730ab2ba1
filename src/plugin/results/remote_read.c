// Runs `ffdl-helper export read` in a container, through `kubectl exec`, and passes its stream to a sink.
#include "reader.h"

#include <signal.h>
#include <stdlib.h>

#define STDERR_LIMIT (2 * KIB)

struct remote_read {
    uv_process_t process;
    uv_pipe_t input, output, errors; // the input stays open for as long as a file is to be followed
    int open_handles;
    int open_streams;
    bool is_running;
    int64_t last_heard;
    char *pod;
    struct export_decoder decoder;
    struct buffer stderr_text;
    bool has_failed;
    struct error failure;
    char chunk[256 * KIB];
};

static void on_closed(uv_handle_t *handle) {
    struct remote_read *read = handle->data;
    if (--read->open_handles > 0)
        return;
    export_decoder_clear(&read->decoder);
    buffer_free(&read->stderr_text);
    free(read->pod);
    free(read);
}

static void on_exit_of_kubectl(uv_process_t *process, int64_t code, int number) {
    (void)code, (void)number; // only the stream's own end shows that it is whole
    struct remote_read *read = process->data;
    read->is_running = false;
    if (uv_is_closing((uv_handle_t *)&read->output))
        uv_close((uv_handle_t *)process, on_closed);
}

static void lend_chunk(uv_handle_t *handle, size_t wanted, uv_buf_t *chunk) {
    (void)wanted;
    struct remote_read *read = handle->data;
    *chunk = uv_buf_init(read->chunk, sizeof read->chunk);
}

static void on_bytes(uv_stream_t *stream, ssize_t length, const uv_buf_t *chunk) {
    struct remote_read *read = stream->data;
    if (length < 0) {
        uv_read_stop(stream);
        read->open_streams--;
    } else if (stream == (uv_stream_t *)&read->errors) {
        buffer_append(&read->stderr_text, chunk->base,
                      LESSER((size_t)length, STDERR_LIMIT - read->stderr_text.length));
    } else if (!read->has_failed) {
        read->has_failed = !export_decode(&read->decoder, chunk->base, (size_t)length, &read->failure);
    }
    read->last_heard = time_monotonic();
}

static void list_words(struct texts *words, const struct cluster *cluster, const char *pod,
                       const struct export_request *request) {
    struct export_request versioned = *request;
    versioned.version = EXPORT_VERSION;
    autojson *json = record_write(&export_request_type, &versioned);
    const char *const rest[] = {"--namespace",
                                cluster->namespace,
                                "--container",
                                CONTAINER_HELPER,
                                request->follows ? "--stdin=true" : "--stdin=false",
                                pod,
                                "--",
                                HELPER_PATH,
                                "export",
                                "read",
                                json_render(json)};
    texts_append(words, "kubectl");
    texts_append(words, "exec");
    FOR_EACH (flag, cluster->selection)
        texts_append(words, *flag);
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        texts_append(words, rest[i]);
    *LIST_APPEND(*words) = NULL;
}

static struct remote_read *start_exec(struct cluster *cluster, const char *pod,
                                      const struct export_request *request, const struct export_sink *sink) {
    struct remote_read *read = allocate(sizeof *read);
    read->pod = text_copy(pod);
    read->decoder.sink = sink;
    read->last_heard = time_monotonic();
    uv_pipe_t *pipes[] = {&read->input, &read->output, &read->errors};
    uv_stdio_container_t streams[COUNT_OF(pipes)];
    for (size_t i = 0; i < COUNT_OF(pipes); i++) {
        uv_pipe_init(&cluster->loop, pipes[i], 0);
        pipes[i]->data = read;
        streams[i] = (uv_stdio_container_t){UV_CREATE_PIPE | (i == 0 ? UV_READABLE_PIPE : UV_WRITABLE_PIPE),
                                            {.stream = (uv_stream_t *)pipes[i]}};
    }
    autotexts words = {0};
    list_words(&words, cluster, pod, request);
    uv_process_options_t options = {.file = words.items[0],
                                    .args = words.items,
                                    .stdio = streams,
                                    .stdio_count = COUNT_OF(streams),
                                    .exit_cb = on_exit_of_kubectl};
    int failure = uv_spawn(&cluster->loop, &read->process, &options);
    read->process.data = read;
    read->open_handles = COUNT_OF(pipes) + 1;
    read->is_running = !failure;
    if (failure)
        read->has_failed = !error_set(&read->failure, "cannot run kubectl, which reads files from pods: %s",
                                      uv_strerror(failure));
    for (size_t i = 1; !failure && i < COUNT_OF(pipes); i++)
        read->open_streams += uv_read_start((uv_stream_t *)pipes[i], lend_chunk, on_bytes) == 0;
    return read;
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
    uv_close((uv_handle_t *)&read->input, on_closed);
    uv_close((uv_handle_t *)&read->output, on_closed);
    uv_close((uv_handle_t *)&read->errors, on_closed);
    if (read->is_running)
        uv_process_kill(&read->process, SIGKILL); // it is closed once it has been reaped
    else
        uv_close((uv_handle_t *)&read->process, on_closed);
}

bool remote_read(struct cluster *cluster, const char *pod, const struct export_request *request,
                 const struct export_sink *sink, struct error *error) {
    struct remote_read *read = start_exec(cluster, pod, request, sink);
    bool goes_on = true;
    // Listing all of a large tree takes long, and says nothing meanwhile.
    int64_t patience = SECONDS(request->name_prefix ? 60 : 600);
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
    return remote_read(cluster, pod, &request, query->sink, error);
}

struct remote_read *remote_read_start(struct cluster *cluster, const struct job *job, const char *pod,
                                      const struct results_query *query, bool follows) {
    struct export_request request = request_in_pod(job, query);
    request.follows = follows;
    return start_exec(cluster, pod, &request, query->sink);
}
