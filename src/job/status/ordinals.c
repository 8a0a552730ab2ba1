// Which pod has which rank. Runs are written as ranges, so a large job's text is a few bytes for each loss.
#include <ffdl/job/status.h>

#include <ctype.h>
#include <stdlib.h>

// Negative if the text has no ordinal there.
static long take_ordinal(const char **text) {
    if (!isdigit((unsigned char)**text))
        return -1;
    long ordinal = strtol(*text, (char **)text, 10);
    return ordinal < POD_LIMIT ? ordinal : -1;
}

static bool take_range(struct ordinals *ordinals, bool *is_taken, const char **text) {
    long first = take_ordinal(text), last = first;
    if (**text == '-') {
        ++*text;
        last = take_ordinal(text);
    }
    if (first < 0 || last < first)
        return false;
    for (long ordinal = first; ordinal <= last; ordinal++) {
        if (is_taken[ordinal])
            return false;
        is_taken[ordinal] = true;
        *LIST_APPEND(*ordinals) = (int)ordinal;
    }
    return true;
}

struct ordinals ordinals_parse(const char *text) {
    struct ordinals ordinals = {0};
    bool is_taken[POD_LIMIT] = {0};
    for (; text && take_range(&ordinals, is_taken, &text); text++) {
        if (!*text)
            return ordinals;
        if (*text != ',')
            break;
    }
    ordinals_free(&ordinals);
    return ordinals;
}

char *ordinals_format(const struct ordinals *ordinals) {
    autobuffer text = {0};
    for (size_t first = 0, last = 0; first < ordinals->count; first = ++last) {
        while (last + 1 < ordinals->count && ordinals->items[last + 1] == ordinals->items[last] + 1)
            last++;
        buffer_printf(&text, "%s%d", first ? "," : "", ordinals->items[first]);
        if (last > first)
            buffer_printf(&text, "-%d", ordinals->items[last]);
    }
    return STEAL(text.data);
}

void ordinals_free(struct ordinals *ordinals) {
    free(ordinals->items);
    *ordinals = (struct ordinals){0};
}
