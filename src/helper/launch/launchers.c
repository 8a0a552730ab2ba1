// Launchers get addresses, never names: DNS may still give those of an earlier attempt's pods.
#include "launchers.h"

#include <ffdl/protocol/shell.h>

#include <inttypes.h>
#include <json-c/json.h>

#define TORCH_PORT 29500
#define TENSORFLOW_PORT 2222
#define JAX_PORT 6666
#define XGBOOST_PORT 9091

struct launch {
    struct texts *variables;
    const struct own_pod *pod;
    const struct order *order;
    const char *leader; // the address of learner 1
    int64_t rank, learners;
    bool is_learner;
};

static void set(const struct launch *launch, const char *name, const char *value) {
    *LIST_APPEND(*launch->variables) = text_format("%s=%s", name, value);
}

static void set_number(const struct launch *launch, const char *name, int64_t value) {
    *LIST_APPEND(*launch->variables) = text_format("%s=%" PRId64, name, value);
}

static char *with_port(const char *address, int port) {
    return text_contains(address, ":") ? text_format("[%s]:%d", address, port)
                                       : text_format("%s:%d", text_or(address, ""), port);
}

static int leader_port(const struct launch *launch, int usual) {
    return peer_port(launch->order->peers.items, PORT_OF_LAUNCHER, usual);
}

static void launch_torch(const struct launch *launch) {
    int64_t gpus = launch->pod->setup.gpus;
    bool has_uncounted_gpus = gpus == 0 && launch->pod->setup.has_claims;
    set_number(launch, "PET_NNODES", launch->learners);
    if (has_uncounted_gpus)
        set(launch, "PET_NPROC_PER_NODE", "auto");
    else
        set_number(launch, "PET_NPROC_PER_NODE", GREATER(gpus, 1));
    set_number(launch, "PET_NODE_RANK", launch->rank);
    set(launch, "PET_MASTER_ADDR", launch->leader);
    set_number(launch, "PET_MASTER_PORT", leader_port(launch, TORCH_PORT));

    // For a script that is run with no torchrun, as one process in each pod. torchrun replaces them.
    set(launch, "MASTER_ADDR", launch->leader);
    set_number(launch, "MASTER_PORT", leader_port(launch, TORCH_PORT));
    set_number(launch, "WORLD_SIZE", launch->learners);
    set_number(launch, "RANK", launch->rank);
    set_number(launch, "NODE_RANK", launch->rank);
    // Libraries take LOCAL_RANK to mean that every process has been started, and would leave GPUs idle or
    // wait for ever. So it is there only where a pod's one process needs it to find its GPU or its peers.
    bool may_have_peers = launch->learners > 1 || launch->pod->setup.takes_ranks;
    if (gpus == 1 || (gpus == 0 && !has_uncounted_gpus && may_have_peers))
        set_number(launch, "LOCAL_RANK", 0);
    if (launch->learners > 1)
        set_number(launch, "PL_TRAINER_NUM_NODES", launch->learners);
}

// TensorFlow refuses other types, and the evaluator is no part of the cluster.
static const char *tensorflow_type(const char *role, bool is_first) {
    if (text_equal(role, ROLE_OF_LEARNERS))
        return is_first ? "chief" : "worker";
    return text_equal(role, "ps") || text_equal(role, "worker") ? role : NULL;
}

static json_object *tensorflow_cluster(const struct order *order) {
    json_object *cluster = json_object_new_object();
    FOR_EACH (peer, order->peers) {
        const char *type = tensorflow_type(peer->role, peer == order->peers.items);
        if (!type)
            continue;
        if (!json_member(cluster, type))
            json_set_member(cluster, type, json_object_new_array());
        autofree char *endpoint =
            with_port(peer->address, peer_port(peer, PORT_OF_LAUNCHER, TENSORFLOW_PORT));
        json_append(json_member(cluster, type), json_text(endpoint));
    }
    return cluster;
}

static void launch_tensorflow(const struct launch *launch) {
    const char *role = launch->pod->setup.role;
    int64_t rank = launch->rank;
    const char *type = text_equal(role, "evaluator") ? role : tensorflow_type(role, rank == 0);
    if (!type)
        return;
    // The workers are the learners but the first, and then the pods of the role `worker`.
    int64_t index =
        text_equal(type, "worker") ? (launch->is_learner ? 0 : launch->learners) + rank - 1 : rank;
    json_object *task = JSON_OBJECT({"type", json_text(type)}, {"index", json_integer(index)});
    autojson *config = JSON_OBJECT({"cluster", tensorflow_cluster(launch->order)}, {"task", task},
                                   {"environment", json_text("cloud")});
    set(launch, "TF_CONFIG", json_render(config));
}

static void launch_plain_jax(const struct launch *launch) {
    autofree char *coordinator = with_port(launch->leader, leader_port(launch, JAX_PORT));
    set(launch, "JAX_COORDINATOR_ADDRESS", coordinator);
    set_number(launch, "JAX_NUM_PROCESSES", launch->learners);
    set_number(launch, "JAX_PROCESS_ID", launch->rank);
}

static void launch_jax(const struct launch *launch) {
    launch_plain_jax(launch);
    // For scripts that were written for Kubeflow's JAXJob.
    set(launch, "COORDINATOR_ADDRESS", launch->leader);
    set_number(launch, "COORDINATOR_PORT", leader_port(launch, JAX_PORT));
    set_number(launch, "NUM_PROCESSES", launch->learners);
    set_number(launch, "PROCESS_ID", launch->rank);
}

// TF_CONFIG is left out: Estimators and parameter servers would act on it unasked.
static void launch_any(const struct launch *launch) {
    launch_torch(launch);
    launch_plain_jax(launch);
}

static void launch_xgboost(const struct launch *launch) {
    set(launch, "DMLC_TRACKER_URI", launch->leader);
    set_number(launch, "DMLC_TRACKER_PORT", leader_port(launch, XGBOOST_PORT));
    set_number(launch, "DMLC_TASK_ID", launch->rank);
    set_number(launch, "DMLC_NUM_WORKER", launch->learners);
}

static int64_t slots_of_each(const struct own_pod *pod) {
    return GREATER(pod->setup.gpus, 1);
}

char *launch_hostfile(const struct own_pod *pod, const struct order *order, bool is_for_hydra) {
    struct buffer lines = {0};
    FOR_EACH (peer, order->peers) {
        // The colons of an IPv6 address would be taken for the start of a count.
        autofree char *host =
            text_contains(peer->address, ":") ? peer_name(order, peer) : text_copy(peer->address);
        if (text_equal(peer->role, ROLE_OF_LEARNERS))
            buffer_printf(&lines, "%s%s%" PRId64 "\n", text_or(host, ""),
                          is_for_hydra ? ":" : " slots=", slots_of_each(pod));
    }
    return buffer_take(&lines);
}

static void launch_mpi(const struct launch *launch) {
    const char *run_dir = launch->pod->run_dir;
    autofree char *hostfile = text_format("%s/" HOSTFILE_NAME, run_dir);
    autofree char *hydra_hostfile = text_format("%s/" HYDRA_HOSTFILE_NAME, run_dir);
    autofree char *ssh = text_format("%s/" SHELL_PROGRAMS_NAME "/ssh", run_dir);
    set(launch, SHELL_HOSTFILE_VARIABLE, hostfile);
    set_number(launch, SHELL_SLOTS_VARIABLE, launch->learners * slots_of_each(launch->pod));

    // Open MPI up to 4, and then from 5. Left to itself, it would bind every pod of a node to the same core.
    set(launch, "OMPI_MCA_orte_default_hostfile", hostfile);
    set(launch, "OMPI_MCA_orte_keep_fqdn_hostnames", "true");
    set(launch, "OMPI_MCA_plm_rsh_agent", ssh);
    set(launch, "OMPI_MCA_hwloc_base_binding_policy", "none");
    set(launch, "PRTE_MCA_prte_default_hostfile", hostfile);
    set(launch, "PRTE_MCA_prte_keep_fqdn_hostnames", "true");
    set(launch, "PRTE_MCA_plm_ssh_agent", ssh);
    set(launch, "PRTE_MCA_hwloc_default_binding_policy", "none");
    set(launch, "OMPI_ALLOW_RUN_AS_ROOT", "1");
    set(launch, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");

    set(launch, "HYDRA_HOST_FILE", hydra_hostfile);
    set(launch, "HYDRA_LAUNCHER", "ssh");
    set(launch, "HYDRA_LAUNCHER_EXEC", ssh);
    set(launch, "I_MPI_HYDRA_HOST_FILE", hydra_hostfile);
    set(launch, "I_MPI_HYDRA_BOOTSTRAP", "ssh");
    set(launch, "I_MPI_HYDRA_BOOTSTRAP_EXEC", ssh);
    set_number(launch, "I_MPI_PERHOST", slots_of_each(launch->pod));
}

static const struct launcher {
    const char *name;
    void (*set_variables)(const struct launch *launch);
    bool has_hooks; // in src/agent/python
    bool has_roles; // otherwise only learners take part
} launchers[] = {
    {"None"},
    {"Torch", launch_torch, .has_hooks = true},
    {"TensorFlow", launch_tensorflow, .has_roles = true},
    {"JAX", launch_jax, .has_hooks = true},
    {"XGBoost", launch_xgboost},
    {"MPI", launch_mpi, .has_hooks = true},
};

static const struct launcher *find_launcher(const struct helper_setup *setup) {
    static const struct launcher any = {.set_variables = launch_any, .has_hooks = true};
    if (setup->has_no_framework && (setup->learners > 1 || setup->takes_ranks))
        return &any;
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (text_equal(launchers[i].name, text_or(setup->launcher, "None")))
            return &launchers[i];
    return NULL;
}

bool launch_includes(const struct own_pod *pod, const char *role) {
    const struct launcher *launcher = find_launcher(&pod->setup);
    return launcher && launcher->set_variables && (launcher->has_roles || text_equal(role, ROLE_OF_LEARNERS));
}

static void set_own_variables(const struct launch *launch) {
    autofree char *log_dir = pod_log_dir(launch->pod, launch->order->learner);
    autofree char *metrics_file = text_format("%s/" METRICS_FILE_NAME, log_dir);
    autobuffer addresses = {0};
    FOR_EACH (peer, launch->order->peers)
        if (text_equal(peer->role, ROLE_OF_LEARNERS))
            buffer_printf(&addresses, "%s%s", addresses.length ? "," : "", text_or(peer->address, ""));
    set_number(launch, "LEARNER_ID", launch->rank + 1);
    if (launch->pod->setup.takes_ranks) // otherwise the container has it
        set_number(launch, "NUM_LEARNERS", launch->learners);
    set_number(launch, "FFDL_RANK", launch->rank);
    set_number(launch, "FFDL_ATTEMPT", launch->order->attempt);
    set(launch, "FFDL_PEERS", buffer_text(&addresses));
    set(launch, "FFDL_METRICS_FILE", metrics_file);
    set(launch, "LOG_DIR", log_dir);
    // torchrun is used under any launcher. Open MPI's odls_base_sigkill_timeout is left alone: it would also
    // delay the ranks' SIGTERM, and every restart. The agent signals ranks itself.
    set_number(launch, "TORCH_ELASTIC_SHUTDOWN_TIMEOUT", launch->pod->setup.grace_seconds);
}

bool launch_variables(struct texts *variables, const struct own_pod *pod, const struct order *order,
                      struct error *error) {
    const struct launcher *launcher = find_launcher(&pod->setup);
    if (!launcher)
        return error_set(error, "this helper has no launcher \"%s\"; choose another framework.launcher",
                         pod->setup.launcher);
    struct launch launch = {variables,
                            pod,
                            order,
                            .rank = pod_rank(pod, order->learner),
                            .learners = order_membership(order).learners,
                            .is_learner = text_equal(pod->setup.role, ROLE_OF_LEARNERS)};
    if (launch.learners == 0)
        return error_set(error, "attempt %" PRId64 " was ordered with no list of its learners",
                         order->attempt);
    if (pod->setup.takes_ranks && !pod_own_peer(pod, order))
        return error_set(
            error, "attempt %" PRId64 " has %" PRId64 " learners, but this pod was to be learner %" PRId64,
            order->attempt, launch.learners, order->learner);
    launch.leader = text_or(order->peers.items[0].address, "");
    set_own_variables(&launch);
    if (!launch_includes(pod, pod->setup.role))
        return true;
    launcher->set_variables(&launch);
    // The agent puts this before the container's own.
    autofree char *hooks = text_format("%s/" PYTHON_HOOKS_NAME, pod->run_dir);
    if (launcher->has_hooks)
        set(&launch, "PYTHONPATH", hooks);
    return true;
}
