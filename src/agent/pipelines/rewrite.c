// Puts the calls of stage.c's functions around a script's pipelines, and the Python hooks in its PYTHONPATH.
#include "pipelines.h"

#include <stdlib.h>
#include <string.h>

// Each call keeps `$?` for the user's command, and stays out of the trace of `set -x`.
#define BEFORE_PIPELINE "{ { ffdl_begin; } 2>/dev/null && { :; } 2>/dev/null; "
#define AFTER_PIPELINE "; { ffdl_end; } 2>/dev/null; }"
#define BEFORE_STAGE "{ { set +e; } 2>/dev/null; ( { ffdl_enter; } 2>/dev/null && { :; } 2>/dev/null; "
#define AFTER_STAGE " ); { ffdl_leave %zu; } 9>&2 2>/dev/null; }"

struct insertion {
    size_t offset;
    int order; // at one offset
    const char *text;
};

struct insertions {
    struct insertion *items;
    size_t count;
};

bool is_shell_line(const struct texts *interpreter) {
    static const char *const shells[] = {"sh", "bash", "dash", "ash"};
    FOR_EACH (word, *interpreter) {
        autofree char *words = text_copy(*word);
        for (char *rest = words, *each; (each = strsep(&rest, " \t"));)
            for (size_t i = 0; i < COUNT_OF(shells); i++)
                if (text_equal(basename(each), shells[i]))
                    return true;
    }
    return false;
}

static int compare_names(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

// Its place among the sorted functions, or one past them.
static size_t function_number(const struct outline *outline, const char *name) {
    const struct texts *functions = &outline->functions;
    char **found = name && functions->count > 0
                       ? bsearch(&name, functions->items, functions->count, sizeof name, compare_names)
                       : NULL;
    return found ? (size_t)(found - functions->items) : functions->count;
}

// A function that is a condition anywhere, or whose output is captured, is left as it is, with those that it
// calls. So is any that another shell may get, which would lack ours.
static bool *find_unchecked_functions(struct outline *outline) {
    size_t count = outline->functions.count;
    if (count > 0)
        qsort(outline->functions.items, count, sizeof(char *), compare_names);
    bool *is_unchecked = allocate((count + 1) * sizeof(bool));
    memset(is_unchecked, outline->exports_functions, count);
    LIST_OF(struct span) edges = {0};
    FOR_EACH (call, outline->calls) {
        size_t callee = function_number(outline, call->name);
        if (callee == count)
            continue;
        is_unchecked[callee] |= !call->is_checked;
        *LIST_APPEND(edges) = (struct span){function_number(outline, call->function), callee};
    }
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        FOR_EACH (edge, edges)
            if (is_unchecked[edge->start] && !is_unchecked[edge->end])
                has_spread = is_unchecked[edge->end] = true;
    }
    free(edges.items);
    return is_unchecked;
}

static void insert(struct insertions *insertions, size_t offset, bool is_opening, const char *text) {
    // Inner constructs are added first, and so close first and open last.
    int order = (int)insertions->count + 1;
    *LIST_APPEND(*insertions) = (struct insertion){offset, is_opening ? -order : order, text};
}

static void wrap(struct insertions *insertions, const struct pipeline *pipeline) {
    const struct span *last = &pipeline->stages.items[pipeline->stages.count - 1];
    for (const struct span *stage = pipeline->stages.items; stage < last; stage++) {
        insert(insertions, stage->start, true, BEFORE_STAGE);
        insert(insertions, stage->end, false, NULL);
    }
    insert(insertions, pipeline->stages.items[0].start, true, BEFORE_PIPELINE);
    insert(insertions, last->end, false, AFTER_PIPELINE);
}

static int compare_insertions(const void *one, const void *other) {
    const struct insertion *a = one, *b = other;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : a->order - b->order;
}

static struct insertions plan_insertions(struct outline *outline) {
    autofree bool *is_unchecked = find_unchecked_functions(outline);
    struct insertions insertions = {0};
    FOR_EACH (pipeline, outline->pipelines) {
        // The wrapping would make `$!` a shell's id, for nothing if nobody asks how the job ended.
        bool is_heeded = !pipeline->is_background || outline->waits_for_status;
        if (pipeline->is_checked && is_heeded &&
            !is_unchecked[function_number(outline, pipeline->function)] &&
            pipeline->stages.items[0].start < outline->understood)
            wrap(&insertions, pipeline);
    }
    return insertions;
}

static size_t count_line_ends(const char *start, const char *end) {
    size_t count = 0;
    for (; start < end; start++)
        count += *start == '\n';
    return count;
}

char *pipelines_rewrite(const char *script, const char *run_dir, const char *hooks, size_t *unread_line) {
    CLEANUP(outline_free) struct outline outline = outline_of(script);
    const char *unread = script + outline.understood;
    *unread_line = strchr(unread, '|') ? 1 + count_line_ends(script, unread) : 0;
    struct insertions insertions = plan_insertions(&outline);
    struct buffer rewritten = {0};
    autofree char *functions = pipelines_functions_path(run_dir);
    if (insertions.count > 0)
        buffer_printf(&rewritten, "{ . %s; } 2>/dev/null; ", functions);
    autofree char *quoted_hooks = shell_quote(text_or(hooks, ""));
    autofree char *first_folder = text_format("%s:", quoted_hooks);
    FOR_EACH (offset, outline.python_paths)
        if (hooks && *offset < outline.understood)
            insert(&insertions, *offset, true, first_folder);
    if (insertions.count > 0)
        qsort(insertions.items, insertions.count, sizeof *insertions.items, compare_insertions);
    const char *copied = script;
    size_t line = 1;
    FOR_EACH (insertion, insertions) {
        const char *place = script + insertion->offset;
        buffer_append(&rewritten, copied, (size_t)(place - copied));
        line += count_line_ends(copied, place);
        copied = place;
        if (insertion->text)
            buffer_append_text(&rewritten, insertion->text);
        else
            buffer_printf(&rewritten, AFTER_STAGE, line);
    }
    buffer_append_text(&rewritten, copied);
    free(insertions.items);
    return buffer_take(&rewritten);
}
