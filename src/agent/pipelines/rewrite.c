// Puts the calls of stage.c's functions around a script's pipelines, and the Python hooks in its PYTHONPATH.
#include "outline.h"

#include <stdlib.h>
#include <string.h>

// Each call keeps `$?` for the user's command, and stays out of the trace of `set -x`.
#define QUIETLY(call) "{ " call "; } 2>/dev/null && { :; } 2>/dev/null; "
#define BEFORE_PIPELINE "{ " QUIETLY("ffdl_begin")
// The failure is raised outside any redirection, which would hold for the script's traps too.
#define AFTER_PIPELINE \
    "; if { ffdl_end; } 2>/dev/null; then " QUIETLY("ffdl_resume") "else (exit \"$ffdl_status\"); fi; }"
#define BEFORE_STAGE(entry) "{ { ffdl_guard; } 2>/dev/null; ( " QUIETLY(entry)
#define AFTER_STAGE " ); { ffdl_leave %zu %d; } 9>&2 2>/dev/null; }"
#define AFTER_TRAINING "; { ffdl_remember %zu; } 9>&2 2>/dev/null; }"

struct insertion {
    size_t offset;
    int order;        // at one offset
    const char *text; // NULL for AFTER_STAGE and AFTER_TRAINING
    int harmless_code;
    bool follows_training;
};

struct insertions {
    struct insertion *items;
    size_t count;
};

struct edge {
    size_t caller, callee;
};

static bool is_shell(const char *program) {
    static char *shells[] = {"sh", "bash", "dash", "ash"};
    return texts_contain(&(struct texts){shells, COUNT_OF(shells)}, basename(program));
}

// A #! line has all its arguments in one.
static struct texts split_line(const struct texts *interpreter) {
    struct texts words = {0};
    FOR_EACH (word, *interpreter) {
        autofree char *copy = text_copy(*word);
        for (char *rest = copy, *each; (each = strsep(&rest, " \t"));)
            texts_append(&words, each);
    }
    return words;
}

bool is_shell_line(const struct texts *interpreter) {
    autotexts words = split_line(interpreter);
    return LIST_ANY(word, words, is_shell(*word));
}

char **script_in_words(const struct texts *words, size_t shell) {
    if (shell >= words->count || !is_shell(words->items[shell]))
        return NULL;
    bool takes_text = false;
    size_t at = shell + 1;
    for (; at < words->count && strspn(words->items[at], "-+") > 0; at++) {
        const char *option = words->items[at];
        if (text_starts_with(option, "--"))
            continue;
        takes_text |= strchr(option, 'c') != NULL;
        at += strpbrk(option, "oO") != NULL; // the next word names an option
    }
    return takes_text && at < words->count ? &words->items[at] : NULL;
}

static int compare_names(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

// Its position among the sorted functions, or one past them.
static size_t function_number(const struct outline *outline, const char *name) {
    const struct texts *functions = &outline->functions;
    char **found = name && functions->count > 0
                       ? bsearch(&name, functions->items, functions->count, sizeof name, compare_names)
                       : NULL;
    return found ? (size_t)(found - functions->items) : functions->count;
}

// A function is checked only as far as each of its calls allows, and those of the functions that call it.
static enum checking *check_functions(struct outline *outline) {
    size_t count = outline->functions.count;
    if (count > 0)
        qsort(outline->functions.items, count, sizeof(char *), compare_names);
    enum checking *checking = allocate((count + 1) * sizeof *checking);
    for (size_t i = 0; i < count && outline->exports_any_function; i++)
        checking[i] = UNCHECKED;
    LIST_OF(struct edge) edges = {0};
    FOR_EACH (call, outline->calls) {
        size_t callee = function_number(outline, call->name);
        if (callee == count)
            continue;
        checking[callee] = GREATER(checking[callee], call->checking);
        *LIST_APPEND(edges) = (struct edge){function_number(outline, call->function), callee};
    }
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        FOR_EACH (edge, edges) {
            has_spread |= checking[edge->caller] > checking[edge->callee];
            checking[edge->callee] = GREATER(checking[edge->callee], checking[edge->caller]);
        }
    }
    free(edges.items);
    return checking;
}

static bool runs(const struct stage *stage, const char *program) {
    return stage->command && text_equal(basename(stage->command), program);
}

// With 1 these say that nothing matches, or that something differs. Their errors are 2 and more.
static int harmless_code(const struct stage *stage) {
    static const char *const programs[] = {"grep", "egrep", "fgrep", "zgrep", "pgrep", "diff"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (runs(stage, programs[i]))
            return 1;
    return 0;
}

static struct insertion *insert(struct insertions *insertions, size_t offset, bool is_opening,
                                const char *text) {
    // Inner constructs are added first, and so close first and open last.
    int order = (int)insertions->count + 1;
    struct insertion *insertion = LIST_APPEND(*insertions);
    *insertion = (struct insertion){offset, is_opening ? -order : order, text};
    return insertion;
}

static void wrap(struct insertions *insertions, const struct outline *outline,
                 const struct pipeline *pipeline) {
    const struct stage *last = &pipeline->stages.items[pipeline->stages.count - 1];
    for (const struct stage *stage = pipeline->stages.items; stage < last; stage++) {
        if (runs(stage, "jobs")) // a further subshell would have none
            continue;
        bool is_shell_code =
            !stage->command || function_number(outline, stage->command) < outline->functions.count;
        insert(insertions, stage->start, true,
               is_shell_code ? BEFORE_STAGE("ffdl_enter_trapped") : BEFORE_STAGE("ffdl_enter"));
        insert(insertions, stage->end, false, NULL)->harmless_code = harmless_code(stage);
    }
    insert(insertions, pipeline->stages.items[0].start, true, BEFORE_PIPELINE);
    insert(insertions, last->end, false, AFTER_PIPELINE);
}

static int compare_insertions(const void *one, const void *other) {
    const struct insertion *a = one, *b = other;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : a->order - b->order;
}

// Whether its status may be that of training, and something else may follow.
static bool can_hide_failure(const struct pipeline *pipeline, const char *script) {
    const struct stage *last = &pipeline->stages.items[pipeline->stages.count - 1];
    const char *rest = script + last->end;
    return (last->may_train || (runs(last, "tee") && LIST_ANY(stage, pipeline->stages, stage->may_train))) &&
           rest[strspn(rest, " \t\n;")];
}

static struct insertions plan_insertions(struct outline *outline, const char *script) {
    autofree enum checking *of_functions = check_functions(outline);
    struct insertions insertions = {0};
    FOR_EACH (pipeline, outline->pipelines) {
        // The wrapping would make `$!` a shell's id, for nothing if nobody asks how the job ended.
        bool is_heeded = !pipeline->is_background || outline->waits_for_status;
        enum checking checking =
            GREATER(pipeline->checking, of_functions[function_number(outline, pipeline->function)]);
        const struct stage *first = pipeline->stages.items, *last = first + pipeline->stages.count - 1;
        if (first->start >= outline->understood)
            continue;
        if (first != last && checking <= (runs(last, "tee") ? CHECKED_BEHIND_TEE : NOT_REMEMBERED) &&
            is_heeded)
            wrap(&insertions, outline, pipeline);
        if (checking == CHECKED && !outline->decides_its_status && can_hide_failure(pipeline, script)) {
            insert(&insertions, first->start, true, "{ ");
            insert(&insertions, last->end, false, NULL)->follows_training = true;
        }
    }
    return insertions;
}

static size_t count_line_ends(const char *start, const char *end) {
    size_t count = 0;
    for (; start < end; start++)
        count += *start == '\n';
    return count;
}

char *pipelines_rewrite(const struct texts *shell, const char *script, const char *run_dir, const char *hooks,
                        size_t *unread_line) {
    CLEANUP(outline_free) struct outline outline = outline_of(script);
    const char *unread = script + outline.understood;
    *unread_line = strchr(unread, '|') ? 1 + count_line_ends(script, unread) : 0;
    autotexts options = split_line(shell);
    outline.decides_its_status |= names_errexit(&options) || *unread;
    struct insertions insertions = plan_insertions(&outline, script);
    struct buffer rewritten = {0};
    autofree char *functions = pipelines_functions_path(run_dir);
    if (insertions.count > 0)
        buffer_printf(&rewritten, "{ . %s; } 2>/dev/null; ", functions);
    autofree char *quoted_hooks = shell_quote(text_or(hooks, ""));
    autofree char *first_folder = text_format("%s:", quoted_hooks);
    FOR_EACH (offset, outline.python_paths)
        if (hooks && !outline.uses_python_path && *offset < outline.understood)
            insert(&insertions, *offset, true, first_folder);
    if (insertions.count > 0)
        qsort(insertions.items, insertions.count, sizeof *insertions.items, compare_insertions);
    const char *copied = script;
    size_t line = 1;
    FOR_EACH (insertion, insertions) {
        const char *position = script + insertion->offset;
        buffer_append(&rewritten, copied, (size_t)(position - copied));
        line += count_line_ends(copied, position);
        copied = position;
        if (insertion->text)
            buffer_append_text(&rewritten, insertion->text);
        else if (insertion->follows_training)
            buffer_printf(&rewritten, AFTER_TRAINING, line);
        else
            buffer_printf(&rewritten, AFTER_STAGE, line, insertion->harmless_code);
    }
    buffer_append_text(&rewritten, copied);
    free(insertions.items);
    return buffer_take(&rewritten);
}
