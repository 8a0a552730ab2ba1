#include "submission.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/submit.h>

#include <string.h>

#define APPLY_LIMIT (250 * KIB) // it keeps a copy in an annotation, and those hold 256 KiB

static const struct flag flags[] = {
    {"output", 'o', FLAG_CHOICE, "yaml|json", "The form of the resources (default yaml)"},
    {0},
};

static bool run(struct invocation *invocation, struct error *error) {
    if (invocation->operands.count == 0)
        return error_set(error, "name an FfDL manifest.yml, or - for standard input");
    autosubmission submission = {0};
    if (!submission_read(&submission, invocation, invocation->operands.items[0], error))
        return false;
    autojson *documents = submission_documents(&submission);
    if (strlen(json_render(submission.attachments)) > APPLY_LIMIT)
        notice("note: the code is too large for a plain `kubectl apply`; add --server-side to it");
    documents_print(stdout, documents, text_or(flag_text(invocation, "output"), "yaml"));
    return true;
}

const struct command import_command = {
    .name = "import",
    .summary = "Turn an FfDL manifest into resources",
    .usage = "FILE [FLAG...]",
    .description =
        "Prints the resources for an FfDL manifest.yml, ready for `kubectl apply`: a TrainingJob, Secrets\n"
        "with the manifest's keys, and with --code a ConfigMap. What cannot carry over is named on\n"
        "stderr. It needs no cluster.",
    .examples = "  kubectl ffdl import manifest.yml --secret s3-keys >job.yaml\n"
                "  kubectl ffdl import manifest.yml --code model.zip | kubectl create -f -\n",
    .operands = OPERANDS_FILE,
    .flags = {flags, submission_flags, import_flags},
    .run = run,
};
