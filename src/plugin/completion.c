// kubectl runs kubectl_complete-ffdl with the words so far. Each line is a candidate, and the last a
// directive.
#include "commands.h"

#include <ffdl/plugin/output.h>

#include <stdlib.h>
#include <string.h>

#define COMPLETE_FILES 0
#define COMPLETE_NO_FILES 4
#define LIST_TIMEOUT SECONDS(3)

struct question {
    const struct invocation *invocation;
    const char *typed;
};

static void offer(const struct question *question, const char *word, const char *help) {
    if (text_is_empty(word) || !text_starts_with(word, question->typed))
        return;
    autofree char *shown = text_for_cell(word);
    printf("%s%s%s\n", shown, help ? "\t" : "", text_or(help, ""));
}

static void offer_each(const struct question *question, const char *words, const char *separator) {
    autofree char *copy = text_copy(words);
    for (char *rest = copy, *word; (word = strsep(&rest, separator));)
        offer(question, word, NULL);
}

static void offer_names(const struct question *question, const struct kube_resource *resource) {
    struct error ignored;
    autocluster *cluster = cluster_open(question->invocation, &ignored);
    if (!cluster)
        return;
    autofree char *path = kube_path(resource, resource == &namespaces ? NULL : cluster->namespace, NULL);
    struct kube_request request = {
        .path = path,
        .accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        .timeout = LIST_TIMEOUT,
    };
    autojson *list = cluster_call(cluster, &request, &ignored);
    JSON_FOR_EACH (item, json_member(list, "items"))
        if (!texts_contain(&question->invocation->operands, json_text_at(item, "metadata.name")))
            offer(question, json_text_at(item, "metadata.name"), NULL);
}

static void offer_contexts(const struct question *question) {
    const char *named = flag_text(question->invocation, "kubeconfig");
    autofree char *usual = text_format("%s/.kube/config", text_or(getenv("HOME"), ""));
    autofree char *paths = text_copy(text_or(named, text_or(getenv("KUBECONFIG"), usual)));
    for (char *rest = paths, *path; (path = strsep(&rest, named ? "" : ":"));) {
        struct error ignored;
        autojson *file = yaml_read_file(path, &ignored);
        JSON_FOR_EACH (context, json_member(file, "contexts"))
            offer(question, json_text_at(context, "name"), NULL);
    }
}

static int offer_values(const struct question *question, const struct flag *flag) {
    if (flag->kind >= FLAG_CHOICE)
        offer_each(question, flag->value, "|");
    else if (text_equal(flag->name, "namespace"))
        offer_names(question, &namespaces);
    else if (text_equal(flag->name, "context"))
        offer_contexts(question);
    else if (text_equal(flag->value, "JOB"))
        offer_names(question, &training_jobs);
    return flag->kind == FLAG_PATH ? COMPLETE_FILES : COMPLETE_NO_FILES;
}

static int offer_flags(const struct question *question) {
    const struct flag *flag;
    for (size_t i = 0; (flag = command_flag(question->invocation->command, i)); i++) {
        autofree char *word = text_format("--%s", flag->name);
        autofree char *lead = text_format("%s=", word);
        if (text_starts_with(question->typed, lead))
            return offer_values(&(struct question){question->invocation, question->typed + strlen(lead)},
                                flag);
        offer(question, word, flag->help);
    }
    return COMPLETE_NO_FILES;
}

static int offer_operands(const struct question *question, const struct command *const *commands) {
    const struct command *command = question->invocation->command;
    bool is_first = question->invocation->operands.count == 0;
    for (; !command && *commands; commands++)
        offer(question, (*commands)->name, (*commands)->summary);
    if (command && (command->operands == OPERANDS_JOBS || (command->operands >= OPERANDS_JOB && is_first)))
        offer_names(question, &training_jobs);
    return command && command->operands == OPERANDS_FILE ? COMPLETE_FILES : COMPLETE_NO_FILES;
}

void completion_print(const struct command *const *commands, int count, char **words) {
    CLEANUP(invocation_clear) struct invocation invocation = {0};
    struct question question = {&invocation, count > 0 ? words[count - 1] : ""};
    struct error ignored;
    int directive = COMPLETE_NO_FILES;
    if (command_line_parse(&invocation, commands, count - 1, words, &ignored))
        directive = question.typed[0] == '-' ? offer_flags(&question) : offer_operands(&question, commands);
    else if (invocation.unfinished)
        directive = offer_values(&question, invocation.unfinished);
    printf(":%d\n", directive);
}
