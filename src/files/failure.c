#include <ffdl/files/failure.h>

#include <errno.h>

void store_failure_set(struct error *error, enum store_failure failure, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *message = text_vformat(format, values);
    va_end(values);
    error_set(error, "%s", message);
    error->code = (int)failure;
}

bool store_failure_passes(const struct error *error) {
    return error->code == STORE_UNAVAILABLE || error->code == STORE_CHANGED;
}

enum store_failure store_failure_of_errno(int number) {
    if (number == ENOSPC || number == EDQUOT)
        return STORE_DISK_FULL;
    return number == ENOENT ? STORE_NOT_FOUND : STORE_FILE_ERROR;
}

bool store_report(const struct store_observer *observer, int64_t bytes, struct error *error) {
    if (!observer || !observer->progress || observer->progress(observer->context, bytes))
        return true;
    return store_fail(error, STORE_CANCELLED, "the transfer was cancelled");
}
