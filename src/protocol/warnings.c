#include <ffdl/protocol/report.h>

#include <stdlib.h>
#include <string.h>

struct job_warning *warnings_find(const struct job_warnings *warnings, const char *reason) {
    return LIST_FIND(warning, *warnings, text_equal(warning->reason, reason));
}

bool warnings_set(struct job_warnings *warnings, const char *reason, const char *message) {
    autofree char *printable = text_printable(message, strlen(message), KIB);
    struct job_warning *known = warnings_find(warnings, reason);
    if (known && text_equal(known->message, printable))
        return false;
    known = known ? known : LIST_APPEND(*warnings);
    text_replace(&known->reason, reason);
    text_replace(&known->message, printable);
    return true;
}

void warnings_clear(struct job_warnings *warnings) {
    FOR_EACH (warning, *warnings)
        record_clear(&job_warning_type, warning);
    free(warnings->items);
    *warnings = (struct job_warnings){0};
}

void trouble_set(struct trouble *trouble, const char *reason, const char *message, bool is_final) {
    text_replace(&trouble->reason, reason);
    text_replace(&trouble->message, message);
    trouble->is_final = is_final;
}

void trouble_clear(struct trouble *trouble) {
    trouble_set(trouble, NULL, NULL, false);
}
