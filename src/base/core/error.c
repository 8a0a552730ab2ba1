#include <ffdl/base/core/text.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 4, 0))) static bool describe(struct error *error, int code, const char *cause,
                                                           const char *format, va_list values) {
    autofree char *activity = text_vformat(format, values);
    autofree char *whole = cause ? text_format("%s: %s", activity, cause) : text_copy(activity);
    autofree char *printable = text_printable(whole, strlen(whole), sizeof error->message - 1);
    error->code = code;
    snprintf(error->message, sizeof error->message, "%s", printable);
    return false;
}

bool error_set(struct error *error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    describe(error, 0, NULL, format, values);
    va_end(values);
    return false;
}

bool error_from_errno(struct error *error, const char *format, ...) {
    int code = errno;
    va_list values;
    va_start(values, format);
    describe(error, code, strerror(code), format, values);
    va_end(values);
    return false;
}

bool error_wrap(struct error *error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    describe(error, error->code, error->message, format, values);
    va_end(values);
    return false;
}
