// kubectl ffdl nodes: the operator's history of bad nodes.
#include "commands.h"

#include <ffdl/job/node_history.h>
#include <ffdl/plugin/output.h>

#define WRITE_TRIES 5

static const struct flag flags[] = {
    {"clear", 0, FLAG_TEXT, "NODE", "Dismiss the jobs' evidence against this node, as after its repair"},
    {"output", 'o', FLAG_CHOICE, "json|yaml", "Print in this form"},
    {0},
};

static char *find_operator(struct cluster *cluster, const struct invocation *invocation,
                           struct error *error) {
    if (flag_is_set(invocation, "namespace"))
        return text_copy(cluster->namespace);
    autojson *list = cluster_list_operators(cluster);
    json_object *operators = json_member(list, "items");
    if (json_count(operators) == 1)
        return text_copy(json_text_at(json_item(operators, 0), "metadata.namespace"));
    error_set(error, "%s; give the operator's namespace with --namespace",
              json_count(operators) ? "there are several operators"
                                    : "there is no operator that you may see");
    return NULL;
}

// The operator makes the ConfigMap once it has something to remember.
static json_object *fetch(struct cluster *cluster, struct error *error) {
    json_object *stored = cluster_get(cluster, &config_maps, NODE_HISTORY_NAME, error);
    if (!stored && error->code == 403)
        error_wrap(error, "this is for administrators, and a job's status.avoidedNodes has its own evidence");
    return stored || error->code != 404 ? stored : JSON_OBJECT({NULL});
}

static bool clear(struct cluster *cluster, const char *node, struct error *error) {
    for (int try = 1;; try++) {
        autojson *stored = fetch(cluster, error);
        if (!stored)
            return false;
        autohistory history = {0};
        node_history_read(&history, stored);
        const struct node_signal *signal =
            LIST_FIND(each, history.signals, !each->is_widespread && text_equal(each->node, node));
        autofree char *evidence = text_for_cell(signal ? signal->evidence : "");
        bool has_evidence = node_history_clear_node(&history, node) > 0;
        if (!has_evidence && !signal)
            return error_set(
                error, "no job has evidence against %s; `kubectl ffdl nodes` lists those that have", node);
        if (!has_evidence)
            return error_set(error, "jobs keep off %s for its own %s; only whatever set that can remove it",
                             node, evidence);
        node_history_write(&history, stored);
        autojson *written =
            cluster_write(cluster, "PUT", &config_maps, NODE_HISTORY_NAME, NULL, stored, error);
        if (!written && error->code == 409 && try < WRITE_TRIES)
            continue;
        if (written)
            printf("node/%s cleared\n", node);
        if (written && signal)
            notice("Jobs still keep off it for its own %s.", evidence);
        return written != NULL;
    }
}

static const char *who_avoids(const struct node_history *history, const struct node_evidence *evidence) {
    const struct suspect *suspect =
        LIST_FIND(each, history->suspects,
                  text_equal(each->node, evidence->node) &&
                      (!each->namespace || text_equal(each->namespace, evidence->namespace)));
    return !suspect ? "this job" : suspect->namespace ? "its namespace" : "all jobs";
}

static void add_row(struct table *table, const char *const cells[]) {
    for (size_t i = 0; i < table->columns; i++)
        table_add(table, "%s", text_or(cells[i], "-"));
}

static void print_table(const struct node_history *history) {
    struct table table = {.columns = 6};
    add_row(&table, (const char *[]){"NODE", "REASON", "AVOIDED BY", "JOB", "TIME", "EVIDENCE"});
    FOR_EACH (signal, history->signals)
        add_row(&table, (const char *[]){signal->node, signal->is_leaving ? "NodeLeaving" : "NodeUnhealthy",
                                         signal->is_widespread ? "no job" : "all jobs", NULL, NULL,
                                         signal->evidence});
    FOR_EACH (evidence, history->evidence) {
        autofree char *job = text_join(evidence->namespace, '/', evidence->job);
        if (!evidence->is_cleared)
            add_row(&table, (const char *[]){evidence->node, evidence->reason, who_avoids(history, evidence),
                                             job, time_format(evidence->time).text, evidence->message});
    }
    table_print(stdout, &table);
}

static bool show(struct cluster *cluster, const char *format, struct error *error) {
    autojson *stored = fetch(cluster, error);
    if (!stored)
        return false;
    autohistory history = {0};
    node_history_read(&history, stored);
    autojson *document = record_write(&node_history_type, &history);
    if (format)
        document_print(stdout, document, format);
    else if (history.signals.count > 0 || LIST_ANY(evidence, history.evidence, !evidence->is_cleared))
        print_table(&history);
    else
        notice("The namespace %s has no record of a bad node.", cluster->namespace);
    return true;
}

static bool run(struct invocation *invocation, struct error *error) {
    if (!flags_exclude(invocation, "clear", "output", error))
        return false;
    autocluster *cluster = cluster_open(invocation, error);
    autofree char *namespace = cluster ? find_operator(cluster, invocation, error) : NULL;
    if (!namespace)
        return false;
    cluster->namespace = namespace;
    const char *node = flag_text(invocation, "clear");
    return node ? clear(cluster, node, error) : show(cluster, flag_text(invocation, "output"), error);
}

const struct command nodes_command = {
    .name = "nodes",
    .summary = "List the nodes that jobs avoid, with the evidence",
    .usage = "[FLAG...]",
    .description =
        "Lists the nodes that signal a fault or a notice, and those that jobs have blamed. It reads a\n"
        "ConfigMap in the operator's namespace, which --namespace may name.",
    .examples = "  kubectl ffdl nodes\n  kubectl ffdl nodes --clear gpu-7\n",
    .flags = {flags},
    .run = run,
};
