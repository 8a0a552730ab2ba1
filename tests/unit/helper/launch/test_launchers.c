#include "testing.h"

#include "helper/launch/hosts.h"
#include "helper/launch/launchers.h"

static struct peer peers[] = {
    {"learner", "a-0.a", "10.0.0.1"}, {"learner", "a-1.a", "10.0.0.2"},     {"learner", "a-2.a", "10.0.0.3"},
    {"ps", "a-ps-0.a", "10.0.1.1"},   {"evaluator", "a-e-0.a", "10.0.2.1"}, {"logger", "a-l-0.a", "10.0.3.1"},
};
static const struct order order = {.attempt = 4, .peers = {peers, COUNT_OF(peers)}};

#define OWN_VARIABLES 7
#define HOOKS "PYTHONPATH=/ffdl/python "
#define CLUSTER \
    "TF_CONFIG={\"cluster\":{\"chief\":[\"10.0.0.1:2222\"],\"worker\":[\"10.0.0.2:2222\",\"10.0.0.3:2222\"]" \
    "," \
    "\"ps\":[\"10.0.1.1:2222\"]},"
#define TASK(type, index) \
    CLUSTER "\"task\":{\"type\":\"" type "\",\"index\":" #index "},\"environment\":\"cloud\"} "

struct example {
    char *launcher;
    char *role;
    int64_t ordinal;
    int64_t gpus;
    const char *expected;
    bool has_claims;
    bool has_no_framework;
};

static char *variables_from(size_t first, const struct example *example, const struct order *given) {
    struct own_pod pod = {.setup = {.launcher = example->launcher,
                                    .role = example->role,
                                    .result_dir = "/r",
                                    .takes_ranks = given->learner > 0,
                                    .gpus = example->gpus,
                                    .learners = given->peers.count > 1 ? 3 : 1,
                                    .has_claims = example->has_claims,
                                    .has_no_framework = example->has_no_framework},
                          .ordinal = example->ordinal,
                          .run_dir = RUN_DIR};
    autotexts variables = {0};
    struct error error;
    if (!launch_variables(&variables, &pod, given, &error))
        return text_copy(error.message);
    struct buffer joined = {0};
    for (size_t i = first; i < variables.count; i++)
        buffer_printf(&joined, "%s ", variables.items[i]);
    return buffer_take(&joined);
}

static void every_pod_learns_its_place(void **state) {
    autofree char *variables = variables_from(0, &(struct example){NULL, "learner", 1}, &order);
    assert_string_equal(variables,
                        "LEARNER_ID=2 FFDL_RANK=1 FFDL_ATTEMPT=4 FFDL_PEERS=10.0.0.1,10.0.0.2,10.0.0.3 "
                        "FFDL_METRICS_FILE=/r/learner-2/metrics.jsonl LOG_DIR=/r/learner-2 "
                        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT=0 ");
}

static void each_launcher_gets_its_variables(void **state) {
    static const struct example examples[] = {
        {"None", "learner", 0, 0, ""},
        {"Torch", "learner", 2, 0,
         "PET_NNODES=3 PET_NPROC_PER_NODE=1 PET_NODE_RANK=2 PET_MASTER_ADDR=10.0.0.1 PET_MASTER_PORT=29500 "
         "MASTER_ADDR=10.0.0.1 MASTER_PORT=29500 WORLD_SIZE=3 RANK=2 NODE_RANK=2 LOCAL_RANK=0 "
         "PL_TRAINER_NUM_NODES=3 " HOOKS},
        {"Torch", "learner", 1, 8,
         "PET_NNODES=3 PET_NPROC_PER_NODE=8 PET_NODE_RANK=1 PET_MASTER_ADDR=10.0.0.1 PET_MASTER_PORT=29500 "
         "MASTER_ADDR=10.0.0.1 MASTER_PORT=29500 WORLD_SIZE=3 RANK=1 NODE_RANK=1 "
         "PL_TRAINER_NUM_NODES=3 " HOOKS},
        {"Torch", "logger", 0, 0, ""},
        {"TensorFlow", "learner", 0, 0, TASK("chief", 0)},
        {"TensorFlow", "learner", 2, 0, TASK("worker", 1)},
        {"TensorFlow", "ps", 0, 0, TASK("ps", 0)},
        {"TensorFlow", "evaluator", 0, 0, TASK("evaluator", 0)},
        {"TensorFlow", "logger", 0, 0, ""},
        {"JAX", "learner", 1, 0,
         "JAX_COORDINATOR_ADDRESS=10.0.0.1:6666 JAX_NUM_PROCESSES=3 JAX_PROCESS_ID=1 "
         "COORDINATOR_ADDRESS=10.0.0.1 COORDINATOR_PORT=6666 NUM_PROCESSES=3 PROCESS_ID=1 " HOOKS},
        {"XGBoost", "learner", 2, 0,
         "DMLC_TRACKER_URI=10.0.0.1 DMLC_TRACKER_PORT=9091 DMLC_TASK_ID=2 DMLC_NUM_WORKER=3 "},
        {"Other", "learner", 0, 0,
         "this helper has no launcher \"Other\"; choose another framework.launcher"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        autofree char *variables = variables_from(OWN_VARIABLES, &examples[i], &order);
        assert_string_equal(variables, examples[i].expected);
    }
}

static void local_rank_is_there_only_where_one_process_needs_it(void **state) {
    static const struct {
        size_t learners;
        int64_t gpus;
        bool has_claims, has_local_rank;
        const char *processes;
    } cases[] = {
        {1, 0, false, false, "1"},   {1, 1, false, true, "1"}, {3, 0, false, true, "1"},
        {3, 0, true, false, "auto"}, {3, 1, true, true, "1"},  {3, 2, true, false, "2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct example example = {"Torch", "learner", 0, cases[i].gpus, .has_claims = cases[i].has_claims};
        autofree char *variables =
            variables_from(0, &example, &(struct order){.peers = {peers, cases[i].learners}});
        autofree char *processes = text_format(" PET_NPROC_PER_NODE=%s ", cases[i].processes);
        assert_contains(variables, processes);
        assert_int_equal(text_contains(variables, " LOCAL_RANK=0 "), cases[i].has_local_rank);
    }
}

static void several_learners_with_no_framework_are_ready_for_torch_and_jax(void **state) {
    struct example example = {"None", "learner", .has_no_framework = true};
    autofree char *several = variables_from(OWN_VARIABLES, &example, &order);
    assert_contains(several, "PET_NNODES=3 ");
    assert_contains(several, " JAX_NUM_PROCESSES=3 JAX_PROCESS_ID=0 " HOOKS);
    autofree char *one = variables_from(OWN_VARIABLES, &example, &(struct order){.peers = {peers, 1}});
    assert_string_equal(one, "");
}

static void an_ipv6_address_has_brackets_where_a_port_follows(void **state) {
    struct order alone = {.attempt = 1, .peers = {&(struct peer){"learner", "a-0.a", "fd00::1"}, 1}};
    autofree char *jax = variables_from(0, &(struct example){"JAX", "learner"}, &alone);
    assert_contains(jax, " JAX_COORDINATOR_ADDRESS=[fd00::1]:6666 ");
    autofree char *torch = variables_from(0, &(struct example){"Torch", "learner"}, &alone);
    assert_contains(torch, " PET_MASTER_ADDR=fd00::1 ");
    assert_contains(torch, " MASTER_ADDR=fd00::1 ");
}

static void a_role_of_workers_follows_the_learners_in_tensorflow(void **state) {
    struct peer few[] = {peers[0], peers[1], {"worker", "a-w-0.a", "10.0.4.1"}};
    autofree char *variables = variables_from(OWN_VARIABLES, &(struct example){"TensorFlow", "worker"},
                                              &(struct order){.peers = {few, COUNT_OF(few)}});
    assert_contains(
        variables,
        "\"worker\":[\"10.0.0.2:2222\",\"10.0.4.1:2222\"]},\"task\":{\"type\":\"worker\",\"index\":1}");
}

static void mpi_gets_a_slot_for_each_gpu_of_each_learner(void **state) {
    struct own_pod pod = {.setup.gpus = 4};
    autofree char *slots = launch_hostfile(&pod, &order, false);
    assert_string_equal(slots, "10.0.0.1 slots=4\n10.0.0.2 slots=4\n10.0.0.3 slots=4\n");
    struct order alone = {.peers = {&(struct peer){"learner", "a-0.a", "fd00::1"}, 1}};
    autofree char *hydra = launch_hostfile(&(struct own_pod){0}, &alone, true);
    assert_string_equal(hydra, "a-0.a:1\n");
    autofree char *variables =
        variables_from(OWN_VARIABLES, &(struct example){"MPI", "learner", 0, 4}, &order);
    assert_contains(
        variables,
        "FFDL_HOSTFILE=/ffdl/hostfile FFDL_SLOTS=12 OMPI_MCA_orte_default_hostfile=/ffdl/hostfile ");
    assert_contains(variables, " PRTE_MCA_plm_ssh_agent=/ffdl/mpi/ssh ");
    assert_contains(variables, " HYDRA_HOST_FILE=/ffdl/hostfile.hydra ");
}

static void pods_on_a_nodes_network_meet_at_their_own_ports(void **state) {
    struct peer neighbours[] = {{"learner", "a-0.a", "10.0.0.1", .port_block = 61000},
                                {"learner", "a-1.a", "10.0.0.1", .port_block = 62000}};
    char *const cases[][2] = {
        {"Torch", "PET_MASTER_PORT=61002 "},
        {"Torch", " MASTER_PORT=61002 "},
        {"JAX", "JAX_COORDINATOR_ADDRESS=10.0.0.1:61002 "},
        {"XGBoost", "DMLC_TRACKER_PORT=61002 "},
        {"TensorFlow", "\"chief\":[\"10.0.0.1:61002\"],\"worker\":[\"10.0.0.1:62002\"]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *variables = variables_from(0, &(struct example){cases[i][0], "learner", 1},
                                                  &(struct order){.peers = {neighbours, 2}});
        assert_contains(variables, cases[i][1]);
    }
}

// Pod 4 is learner 2 of 2, and pod 1, whose name that rank has, is learner 1.
static struct peer moved[] = {{"learner", "a-1.a", "10.0.0.2"}, {"learner", "a-4.a", "10.0.0.5"}};

static void every_launcher_follows_the_orders_rank_and_size(void **state) {
    char *const cases[][2] = {
        {"None", "LEARNER_ID=2 NUM_LEARNERS=2 FFDL_RANK=1 FFDL_ATTEMPT=0 FFDL_PEERS=10.0.0.2,10.0.0.5 "},
        {"None", " LOG_DIR=/r/learner-2 "},
        {"Torch", " PET_NNODES=2 PET_NPROC_PER_NODE=1 PET_NODE_RANK=1 PET_MASTER_ADDR=10.0.0.2 "},
        {"Torch", " WORLD_SIZE=2 RANK=1 NODE_RANK=1 LOCAL_RANK=0 PL_TRAINER_NUM_NODES=2 "},
        {"JAX", "=10.0.0.2:6666 JAX_NUM_PROCESSES=2 JAX_PROCESS_ID=1 "},
        {"XGBoost", " DMLC_TASK_ID=1 DMLC_NUM_WORKER=2 "},
        {"TensorFlow", "[\"10.0.0.5:2222\"]},\"task\":{\"type\":\"worker\",\"index\":0}"},
        {"MPI", " FFDL_SLOTS=2 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *variables = variables_from(0, &(struct example){cases[i][0], "learner", 4},
                                                  &(struct order){.peers = {moved, 2}, .learner = 2});
        assert_contains(variables, cases[i][1]);
    }
    autofree char *beyond = variables_from(0, &(struct example){"Torch", "learner", 4},
                                           &(struct order){.peers = {moved, 2}, .learner = 3});
    assert_contains(beyond, "has 2 learners, but this pod was to be learner 3");
}

static void a_job_that_has_shrunk_to_one_learner_keeps_its_launcher(void **state) {
    autofree char *variables =
        variables_from(0, &(struct example){"None", "learner", 1, .has_no_framework = true},
                       &(struct order){.peers = {moved, 1}, .learner = 1});
    assert_contains(variables, " WORLD_SIZE=1 RANK=0 NODE_RANK=0 LOCAL_RANK=0 ");
}

static void a_learners_name_is_its_ranks_and_its_host_name_is_its_pods(void **state) {
    autofree char *hosts = hosts_with_peers("", &(struct order){.peers = {moved, 2}}, "n.svc.c");
    assert_string_equal(hosts, "10.0.0.2\ta-1.a.n.svc.c a-0.a.n.svc a-0.a.n a-0.a a-1 # ffdl\n"
                               "10.0.0.5\ta-4.a.n.svc.c a-1.a.n.svc a-1.a.n a-1.a a-4 # ffdl\n");
}

static void an_order_with_no_learners_is_refused(void **state) {
    autofree char *message = variables_from(0, &(struct example){"Torch", "learner"}, &(struct order){0});
    assert_contains(message, "no list of its learners");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pod_learns_its_place),
        cmocka_unit_test(each_launcher_gets_its_variables),
        cmocka_unit_test(local_rank_is_there_only_where_one_process_needs_it),
        cmocka_unit_test(several_learners_with_no_framework_are_ready_for_torch_and_jax),
        cmocka_unit_test(an_ipv6_address_has_brackets_where_a_port_follows),
        cmocka_unit_test(a_role_of_workers_follows_the_learners_in_tensorflow),
        cmocka_unit_test(mpi_gets_a_slot_for_each_gpu_of_each_learner),
        cmocka_unit_test(pods_on_a_nodes_network_meet_at_their_own_ports),
        cmocka_unit_test(every_launcher_follows_the_orders_rank_and_size),
        cmocka_unit_test(a_job_that_has_shrunk_to_one_learner_keeps_its_launcher),
        cmocka_unit_test(a_learners_name_is_its_ranks_and_its_host_name_is_its_pods),
        cmocka_unit_test(an_order_with_no_learners_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
