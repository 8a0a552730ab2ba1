#include "log_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static bool open_log(struct log_file *log) {
    autofree char *path = text_format("%s/" AGENT_LOG_NAME, log->folder);
    log->descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log->descriptor < 0)
        return false;
    off_t size = lseek(log->descriptor, 0, SEEK_END);
    char last = '\n';
    log->is_mid_line = size > 0 && pread(log->descriptor, &last, 1, size - 1) == 1 && last != '\n';
    return true;
}

// Leaves in `length` how much was not written.
static bool write_out(struct log_file *log, const char *data, size_t *length) {
    while (*length > 0) {
        ssize_t written = write(log->descriptor, data, *length);
        if (written <= 0)
            return false;
        data += written;
        *length -= (size_t)written;
        log->is_mid_line = data[-1] != '\n';
    }
    return true;
}

static bool write_line(struct log_file *log, const char *line) {
    autofree char *text = text_format("%s%s\n", log->is_mid_line ? "\n" : "", line);
    size_t length = strlen(text);
    return write_out(log, text, &length);
}

// Opens the file if need be, and owns up in it to what an earlier fault lost.
static bool make_ready(struct log_file *log) {
    if (log->descriptor < 0 && !open_log(log))
        return false;
    if (log->lost_bytes == 0)
        return true;
    autofree char *note =
        text_format("[ffdl] %" PRId64 " bytes of output could not be written here", log->lost_bytes);
    if (!write_line(log, note))
        return false;
    log->lost_bytes = 0;
    return true;
}

static bool describe_fault(const struct log_file *log, struct error *error) {
    return error_from_errno(error, "cannot write %s/" AGENT_LOG_NAME, log->folder);
}

bool log_file_append(struct log_file *log, const char *data, size_t length, struct error *error) {
    if (make_ready(log) && write_out(log, data, &length))
        return true;
    log->lost_bytes += (int64_t)length;
    return describe_fault(log, error);
}

bool log_file_append_line(struct log_file *log, const char *line, struct error *error) {
    return (make_ready(log) && write_line(log, line)) || describe_fault(log, error);
}

// NFS tells of a full disk only here.
bool log_file_close(struct log_file *log, struct error *error) {
    int descriptor = log->descriptor;
    log->descriptor = -1;
    return descriptor < 0 || close(descriptor) == 0 || describe_fault(log, error);
}
