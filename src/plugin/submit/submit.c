#include "submission.h"

#include <ffdl/plugin/submit.h>

static const struct flag flags[] = {
    {"filename", 'f', FLAG_PATH, "FILE", "YAML, JSON or an FfDL manifest; - for standard input"},
    {0},
};

static bool check_flags(const struct invocation *invocation, const char *path, struct error *error) {
    if (invocation->operands.count > 0 && flag_is_set(invocation, "filename"))
        return error_set(error, "name one file, not %s and %s", path, flag_text(invocation, "filename"));
    size_t files = 0;
    FOR_EACH (setting, invocation->settings)
        files += text_equal(setting->flag->name, "filename");
    if (files > 1)
        return error_set(error, "name one file; join several with lines of ---");
    if (!path && !flag_is_set(invocation, "image") && !flag_is_set(invocation, "framework"))
        return error_set(error,
                         "name a file, or give --image or --framework; see `kubectl ffdl submit --help`");
    bool may_run_image = flag_is_set(invocation, "image") && !flag_is_set(invocation, "code");
    if (!path && !may_run_image && !flag_is_set(invocation, "script") && invocation->trailing.count == 0)
        return error_set(error, "give the job's command after --, or a --script");
    return sending_flags_check(invocation, error);
}

static bool run(struct invocation *invocation, struct error *error) {
    const char *path =
        invocation->operands.count ? invocation->operands.items[0] : flag_text(invocation, "filename");
    autosubmission submission = {0};
    return check_flags(invocation, path, error) && submission_read(&submission, invocation, path, error) &&
           submission_send(NULL, &submission, invocation, error);
}

const struct command submit_command = {
    .name = "submit",
    .summary = "Create a job from a file or from flags, with local code",
    .usage = "[FILE] [FLAG...] [-- COMMAND...]",
    .description =
        "Creates a job from a file, from flags, or from a file that flags change. Local code goes\n"
        "without .git and what .gitignore and .ffdlignore name, and may take 256 MiB.",
    .examples = "  # This folder, on two learners with a GPU each\n"
                "  kubectl ffdl submit --framework pytorch --code . --learners 2 --gpus 1 \\\n"
                "    --results pvc://models --follow -- torchrun train.py\n\n"
                "  # A file, once more with another name and rate\n"
                "  kubectl ffdl submit job.yaml --name mnist-2 --env RATE=0.01\n\n"
                "  # An FfDL manifest\n"
                "  kubectl ffdl submit manifest.yml --code model.zip\n",
    .operands = OPERANDS_FILE,
    .takes_trailing = true,
    .flags = {flags, sending_flags, submission_flags, import_flags, job_flags},
    .run = run,
};
