// What a script consists of, as far as its pipelines are concerned.
#pragma once

#include <ffdl/agent/pipelines.h>

#define SCRIPT_NESTING_LIMIT 100

// ---- parse.c: POSIX's grammar, with bash's additions

// What the position of a pipeline, or of a call of its function, allows. The greatest that applies holds.
enum checking {
    CHECKED,
    NOT_REMEMBERED,     // in the background, in a loop that may retry it, or before a reader that may leave
    CHECKED_BEHIND_TEE, // before && or ||, where it may be a condition; but nobody asks how tee ended
    UNCHECKED,          // a condition, or its output is captured, or the script looks at the stages itself
};

struct stage {
    size_t start, end;
    const char *command; // the name in one of the outline's calls, or NULL for a compound command
    bool may_train;      // it runs Python or a launcher
};

struct pipeline {
    LIST_OF(struct stage) stages;
    char *function; // whose body it is in, or NULL
    enum checking checking;
    bool is_background;
};

struct call {
    char *name;
    char *function;
    enum checking checking;
    bool may_train;
};

struct outline {
    LIST_OF(struct pipeline) pipelines; // of several stages or one that may train, in the order of their ends
    LIST_OF(struct call) calls;
    struct texts functions;
    LIST_OF(size_t) python_paths; // where the values begin that replace PYTHONPATH
    bool uses_python_path;        // perhaps as one folder, as in `cd $PYTHONPATH`
    bool exports_any_function;    // and does not say which
    bool waits_for_status;        // of a job in the background
    bool decides_its_status;      // by `set -e` or `+e`, `$?`, a trap for ERR, `break` or `exit 0`
    size_t understood; // the length of the whole commands before the first that could not be parsed
};

struct outline outline_of(const char *script);
void outline_free(struct outline *outline);

bool names_errexit(const struct texts *options); // to turn it on or off

char *shell_quote(const char *text);
char *pipelines_functions_path(const char *run_dir); // quoted for a shell
