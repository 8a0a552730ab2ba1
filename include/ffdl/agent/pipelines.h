// A shell forgets that `python` failed in `python train.py | tee log`. Its pipefail is no cure: dash lacks
// it, and it also fails `yes | head`, conditions and $(…). So a script is parsed, and each pipeline that
// stands as a statement is wrapped in calls of a few shell functions. Nothing moves to another line.
// A shell without -e forgets it in `python train.py; echo done` too, so such a command is wrapped as well.
#pragma once

#include <ffdl/base.h>

bool is_shell_line(const struct texts *interpreter);
// The text, if the words from `shell` on are such as `bash -c TEXT`; or else NULL.
char **script_in_words(const struct texts *words, size_t shell);
// Gives the script to run, which needs the file of pipelines_install. `unread_line` is 0, or the first line
// that is left as it is since it could not be parsed. `hooks`, if given, stays first on PYTHONPATH.
// `shell` is its name and options.
char *pipelines_rewrite(const struct texts *shell, const char *script, const char *run_dir, const char *hooks,
                        size_t *unread_line);
int pipelines_hidden_failure(const char *run_dir); // the exit code of training that it went on after, or 0

// ---- What the rewritten script calls

bool pipelines_install(const char *run_dir, struct error *error);
bool was_stage_cut_short(const char *exit_code); // for a child of the shell that ran the stage
