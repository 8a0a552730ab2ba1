// Gives a command's errors their classes, by the chart's nodeHealth.errors.
#include <ffdl/job/nodes.h>

#include <ctype.h>
#include <string.h>

// A collective also times out, and an adapter reports errors, when a peer has died. So those come after any
// error that is not understood.
int error_rank(enum error_class class) {
    static const int ranks[] = {
        [ERROR_ECHO] = 0, [ERROR_TIMEOUT] = 1, [ERROR_NETWORK] = 2, [ERROR_UNKNOWN] = 3,
        [ERROR_USER] = 4, [ERROR_SUSPECT] = 4, [ERROR_HARDWARE] = 5};
    return ranks[class];
}

bool may_be_echo(enum error_class class) {
    return error_rank(class) < error_rank(ERROR_UNKNOWN);
}

// NCCL's way to report an error is "Cuda failure 'text'", which is no quotation.
static bool is_quoted(const char *line, const char *text) {
    char open = 0;
    for (const char *at = line; at < text; at++) {
        if (*at == open)
            open = 0;
        else if (!open && strchr("\"'`", *at) && (at == line || !isalnum((unsigned char)at[-1])))
            open = *at;
    }
    return open && !memmem(line, (size_t)(text - line), " failure ", strlen(" failure "));
}

static const char *find_line_with(const char *error, const char *end, const char *text) {
    for (const char *at = error; (at = memmem(at, (size_t)(end - at), text, strlen(text))); at++) {
        const char *line_before = memrchr(error, '\n', (size_t)(at - error));
        const char *line = line_before ? line_before + 1 : error;
        if (!is_quoted(line, at))
            return line;
    }
    return NULL;
}

// The classes are tried in their order.
static struct classified_error classify(const struct config *config, const char *error, const char *end) {
    for (enum error_class class = ERROR_HARDWARE; class < ERROR_CLASS_COUNT; class ++) {
        FOR_EACH (text, config->node_health.errors[class]) {
            const char *line = find_line_with(error, end, *text);
            if (line)
                return (struct classified_error){class, line};
        }
    }
    return (struct classified_error){ERROR_UNKNOWN, error};
}

struct classified_error classify_errors(const struct config *config, const char *errors) {
    struct classified_error best = {ERROR_UNKNOWN};
    for (const char *error = text_or(errors, ""); *error;) {
        const char *gap = strstr(error, "\n\n");
        const char *end = gap ? gap : error + strlen(error);
        struct classified_error next = classify(config, error, end);
        if (!best.line || error_rank(next.class) > error_rank(best.class))
            best = next;
        error = end + strspn(end, "\n");
    }
    return best;
}
