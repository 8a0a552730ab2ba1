#include <ffdl/agent/files.h>

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool call_fail(struct file_call *call, int code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *message = text_vformat(format, values);
    va_end(values);
    error_set(&call->error, "%s", message);
    call->error.code = code;
    return false;
}

bool call_goes_on(struct file_call *call) {
    return poll(&(struct pollfd){call->socket, POLLRDHUP}, 1, 0) <= 0 ||
           call_fail(call, ECANCELED, "the helper has hung up");
}

static bool flush(struct file_call *call) {
    ssize_t sent = TEMP_FAILURE_RETRY(send(call->socket, call->reply.data, call->reply.length, MSG_NOSIGNAL));
    buffer_clear(&call->reply);
    return sent >= 0 || error_from_errno(&call->error, "cannot answer the helper");
}

bool call_send(struct file_call *call, const struct file_entry *entry, const char *path) {
    size_t size = strlen(path) + 1;
    if (call->reply.length + sizeof *entry + size >= FILE_REPLY_SIZE && !flush(call))
        return false;
    buffer_append(&call->reply, entry, sizeof *entry);
    buffer_append(&call->reply, path, size);
    return true;
}

void call_finish(struct file_call *call, bool has_succeeded) {
    struct file_entry last = {.is_last = true};
    if (!has_succeeded)
        last.failure = call->error.code ? call->error.code : EIO;
    if (call_send(call, &last, has_succeeded ? "" : call->error.message))
        flush(call);
    buffer_free(&call->reply);
}
