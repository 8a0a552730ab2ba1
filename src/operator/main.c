#include "operator.h"

#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: ffdl-operator --config FILE [options]\n"
    "\n"
    "Runs TrainingJobs on a Kubernetes cluster. The Helm chart starts it; it also runs outside the cluster,\n"
    "wherever pods' addresses can be reached.\n"
    "\n"
    "  --config FILE       settings in YAML or JSON, named as the chart's values are\n"
    "  --kubeconfig FILE   default: $KUBECONFIG, ~/.kube/config, or the pod's service account\n"
    "  --context NAME      default: the kubeconfig's current context\n"
    "  --namespace NAME    of the operator's own Lease and Secret; default: the pod's or the context's\n"
    "  --listen ADDRESS    for /healthz, /readyz and /metrics; \":8080\" is every address;\n"
    "                      default: 127.0.0.1:8080\n"
    "  --log-level LEVEL   debug, info, warning or error; default: info\n"
    "  --version\n"
    "  --help\n"
    "\n"
    "It logs JSON lines to stderr. On SIGTERM it gives up its Lease and exits; training goes on.\n";

struct arguments {
    const char *config;
    const char *kubeconfig;
    const char *context;
    const char *namespace;
    const char *listen;
    const char *log_level;
};

static _Noreturn void exit_with_usage(const char *mistake, const char *value) {
    if (mistake)
        fprintf(stderr, "ffdl-operator: %s%s\n", mistake, value);
    fputs("Try `ffdl-operator --help`.\n", stderr);
    exit(EXIT_USAGE);
}

static struct arguments parse_arguments(int count, char **words) {
    static const struct option options[] = {{"config", required_argument},
                                            {"kubeconfig", required_argument},
                                            {"context", required_argument},
                                            {"namespace", required_argument},
                                            {"listen", required_argument},
                                            {"log-level", required_argument},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct arguments arguments = {.listen = "127.0.0.1:8080", .log_level = "info"};
    const char **values[] = {&arguments.config,    &arguments.kubeconfig, &arguments.context,
                             &arguments.namespace, &arguments.listen,     &arguments.log_level};
    for (int found, index = 0; (found = getopt_long(count, words, "h", options, &index)) != -1;) {
        if (found == 'h' || found == 'V') {
            fputs(found == 'h' ? usage : "ffdl-operator " FFDL_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        }
        if (found != 0)
            exit_with_usage(NULL, NULL); // getopt has said why
        *values[index] = optarg;
    }
    if (optind < count)
        exit_with_usage("unexpected argument: ", words[optind]);
    if (!arguments.config)
        exit_with_usage("--config FILE is required", "");
    if (!log_set_level(arguments.log_level))
        exit_with_usage("--log-level must be debug, info, warning or error, not ", arguments.log_level);
    return arguments;
}

static bool run(const struct arguments *arguments, struct error *error) {
    CLEANUP(config_clear) struct config config = {0};
    CLEANUP(kube_config_clear) struct kube_config kube_config = {0};
    autojson *values = yaml_read_file(arguments->config, error);
    if (!values)
        return false;
    if (!config_read(&config, values, error))
        return error_wrap(error, "%s", arguments->config);
    if (!kube_config_load(&kube_config, arguments->kubeconfig, arguments->context, error))
        return false;
    config.folder = strchr(arguments->config, '/') ? path_parent(arguments->config) : text_copy(".");
    text_replace(&config.own_namespace, text_or(arguments->namespace, kube_config.namespace));
    raise_descriptor_limit(); // each running learner takes a connection
    // OpenSSL takes a large buffer for each record, and at each of those glibc would sweep its fast bins.
    mallopt(M_MXFAST, 0);
    return operator_run(&config, &kube_config, arguments->listen, error);
}

int main(int count, char **words) {
    struct arguments arguments = parse_arguments(count, words);
    struct error error;
    if (run(&arguments, &error))
        return EXIT_SUCCESS;
    log_error("cannot start", "error", error.message);
    return EXIT_FAILURE;
}
