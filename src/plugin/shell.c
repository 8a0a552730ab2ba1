// `shell`: `kubectl exec`, through the agent, which knows the attempt's variables and folder.
#include "commands.h"

#include <ffdl/protocol/pod.h>

#include <signal.h>
#include <unistd.h>

static bool refuse_absent_pod(const struct job *job, const struct member *member, struct error *error) {
    if (job_is_finished(job))
        return error_set(
            error,
            "%s has ended, and its pods are gone. To look into a failure, keep them with `kubectl ffdl "
            "rerun %s --set holdOnFailureSeconds=3600`",
            job->meta.name, job->meta.name);
    return error_set(error, "%s of %s does not run; the job is %s%s%s", member->folder, job->meta.name,
                     text_or(job->status.phase, "new"), job->status.message ? ": " : "",
                     text_or(job->status.message, ""));
}

static bool list_words(struct texts *words, const struct invocation *invocation, struct error *error) {
    autocluster *cluster = cluster_open(invocation, error);
    autojob job = {0};
    automembers members = {0};
    if (!cluster || !job_fetch(&job, cluster, invocation->operands.items[0], error) ||
        !members_choose(&members, &job, invocation, error))
        return false;
    const struct member *member = members.items;
    if (!member->pod)
        return error_set(error, "%s has no %s at its present size", job.meta.name, member->folder);
    autojson *pod = cluster_get(cluster, &pods, member->pod, error);
    if (!pod && error->code != 404)
        return false;
    if (!pod_runs_container(pod, CONTAINER_LEARNER))
        return refuse_absent_pod(&job, member, error);
    *words = kubectl_exec_words(cluster, member->pod, CONTAINER_LEARNER, true,
                                isatty(STDIN_FILENO) && isatty(STDOUT_FILENO));
    texts_append(words, AGENT_PATH);
    texts_append(words, "enter");
    FOR_EACH (word, invocation->trailing)
        texts_append(words, *word);
    return check_not_interrupted(error);
}

// kubectl takes this process's place, so the terminal, signals and the exit code are its own.
static bool run(struct invocation *invocation, struct error *error) {
    autotexts words = {0};
    if (!list_words(&words, invocation, error))
        return false;
    *LIST_APPEND(words) = NULL;
    signal(SIGPIPE, SIG_DFL);
    execvp("kubectl", words.items);
    return error_from_errno(error, "cannot run kubectl");
}

const struct command shell_command = {
    .name = "shell",
    .summary = "Open a shell or run a command in a learner",
    .usage = "JOB [FLAG...] [-- COMMAND...]",
    .description =
        "Opens bash or sh, or runs a command, in a learner's container. It starts in the working folder,\n"
        "with every variable that the job's command has. It exits with that command's code.",
    .examples = "  kubectl ffdl shell mnist\n"
                "  kubectl ffdl shell mnist --learner 2 -- nvidia-smi\n",
    .operands = OPERANDS_JOB,
    .takes_trailing = true,
    .flags = {member_flags},
    .run = run,
};
