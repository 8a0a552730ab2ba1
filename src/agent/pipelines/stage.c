// How a failed stage tells the shell that runs its pipeline: by a file that is named after that shell's id.
#include "outline.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "pipelines"
#define REMEMBERED FOLDER "/remembered" // exit codes of training that the script went on after
#define READER_PATIENCE SECONDS(1)      // for a `head` that has its lines, but has not left yet

static const char functions[] =
    "ffdl_begin() {\n"
    "  ffdl_status=$? ffdl_flags=$-\n"
    "  IFS=' ' read -r ffdl_note ffdl_rest </proc/self/stat\n"
    "  ffdl_note=$ffdl_dir/" FOLDER "/$ffdl_note\n"
    "  [ ! -s \"$ffdl_note\" ] || : >|\"$ffdl_note\"\n"
    "  return \"$ffdl_status\"\n"
    "}\n"
    // After `set -E`, bash would run the script's trap for ERR before we have seen the stage's end. Without
    // us it runs that only within a stage that is a function or a compound command.
    "ffdl_guard() {\n"
    "  set +e\n"
    "  ffdl_trap=\n"
    "  case ${BASH_VERSION:+$-} in *E*) ffdl_trap=$(trap -p ERR); trap - ERR ;; esac\n"
    "}\n"
    "ffdl_enter_trapped() {\n"
    "  eval \"$ffdl_trap\"\n"
    "  ffdl_enter\n"
    "}\n"
    "ffdl_enter() {\n"
    "  case $ffdl_flags in *e*) set -e ;; esac\n"
    "  return \"$ffdl_status\"\n"
    "}\n"
    "ffdl_leave() {\n"
    "  ffdl_status=$?\n"
    "  [ \"$ffdl_status\" = 0 ] || [ \"$ffdl_status\" = \"$2\" ] ||\n"
    "  \"$ffdl_dir/bin/ffdl-agent\" cut-short \"$ffdl_status\" || {\n"
    "    echo \"$ffdl_status\" >>\"$ffdl_note\"\n"
    "    echo \"ffdl-agent: line $1: a command before a | failed with exit code $ffdl_status\" >&9\n"
    "  }\n"
    "  exit \"$ffdl_status\"\n"
    "}\n"
    // Fails if there is a failure that the shell has not acted on.
    "ffdl_end() {\n"
    "  ffdl_status=$? ffdl_last=$?\n"
    "  [ ! -s \"$ffdl_note\" ] || IFS= read -r ffdl_status <\"$ffdl_note\"\n"
    "  [ \"$ffdl_last\" != 0 ] || [ \"$ffdl_status\" = 0 ]\n"
    "}\n"
    // SIGTERM is how a script ends what it has started in the background.
    "ffdl_remember() {\n"
    "  ffdl_status=$?\n"
    "  [ \"$ffdl_status\" = 0 ] || [ \"$ffdl_status\" = 143 ] || {\n"
    "    echo \"$ffdl_status\" >>\"$ffdl_dir/" REMEMBERED "\"\n"
    "    echo \"ffdl-agent: line $1: a command failed with exit code $ffdl_status, so the script will too."
    " To allow that, add || true\" >&9\n"
    "  }\n"
    "  return \"$ffdl_status\"\n"
    "}\n"
    "ffdl_resume() {\n"
    "  return \"$ffdl_status\"\n"
    "}\n";

char *shell_quote(const char *text) {
    struct buffer word = {0};
    buffer_append_text(&word, "'");
    for (; *text; text++)
        buffer_append(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_append_text(&word, "'");
    return buffer_take(&word);
}

char *pipelines_functions_path(const char *run_dir) {
    autofree char *path = text_format("%s/" FOLDER "/functions", run_dir);
    return shell_quote(path);
}

bool pipelines_install(const char *run_dir, struct error *error) {
    autofree char *folder = text_format("%s/" FOLDER, run_dir);
    autofree char *path = text_format("%s/functions", folder);
    autofree char *dir = shell_quote(run_dir);
    autofree char *text = text_format("ffdl_dir=%s\n%s", dir, functions);
    autofree char *remembered = text_format("%s/" REMEMBERED, run_dir);
    unlink(remembered);
    return folder_create(folder, 0777, error) && file_replace(path, text, strlen(text), 0644, error);
}

int pipelines_hidden_failure(const char *run_dir) {
    autofree char *path = text_format("%s/" REMEMBERED, run_dir);
    autoclose int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char first[4] = "";
    return read(file, first, sizeof first - 1) > 0 ? (uint8_t)strtol(first, NULL, 10) : 0;
}

// A process's counts include those of the children that it has waited for.
static bool has_never_written(pid_t shell) {
    autofree char *path = text_format("/proc/%d/io", shell);
    autobuffer counts = {0};
    struct error ignored;
    return file_read(&counts, path, 4 * KIB, &ignored) && text_contains(buffer_text(&counts), "\nsyscw: 0\n");
}

// Python and others exit with 1 when their reader leaves, so the exit code cannot tell. The pipe can: we hold
// it open, so a reader that leaves all the same did not want the rest.
bool was_stage_cut_short(const char *exit_code) {
    int64_t code = 0;
    text_to_integer(exit_code, &code);
    bool was_killed = code > 128 && code <= 128 + SIGSYS && code != 128 + SIGPIPE;
    if (was_killed || (code != 128 + SIGPIPE && has_never_written(getppid())))
        return false;
    struct pollfd output = {STDOUT_FILENO, 0};
    return poll(&output, 1, READER_PATIENCE) == 1;
}
