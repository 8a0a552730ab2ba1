#include <ffdl/helper/pod.h>

#include <ffdl/protocol/grant.h>

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static bool read_setup(struct own_pod *pod, struct error *error) {
    static const char *const modes[] = {
        [MODE_LEARNER] = "learner", [MODE_LOAD] = "load", [MODE_STORE] = "store", [MODE_MOUNT] = "mount"};
    const char *text = text_or(getenv(HELPER_SETUP_VARIABLE), "");
    if (!*text)
        return error_set(error,
                         HELPER_SETUP_VARIABLE " is not set; this program runs in a TrainingJob's pod");
    autojson *json = json_parse(text, strlen(text), error);
    if (!json)
        return error_wrap(error, "cannot read " HELPER_SETUP_VARIABLE);
    if (json_integer_at(json, "version") > HELPER_SETUP_VERSION)
        return error_set(error,
                         HELPER_SETUP_VARIABLE " is of version %" PRId64 ", and this helper reads up to %d; "
                                               "use the helper image of the operator's version",
                         json_integer_at(json, "version"), HELPER_SETUP_VERSION);
    record_read(&helper_setup_type, &pod->setup, json);
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        if (text_equal(pod->setup.mode, modes[mode])) {
            pod->mode = (enum mode)mode;
            return true;
        }
    }
    return error_set(error,
                     HELPER_SETUP_VARIABLE " has the mode \"%s\", which this helper does not know; use "
                                           "the helper image of the operator's version",
                     text_or(pod->setup.mode, ""));
}

static bool read_identity(struct own_pod *pod, struct error *error) {
    const char *name = text_or(getenv("FFDL_POD_NAME"), "");
    const char *dash = strrchr(name, '-');
    if (!dash || !text_to_integer(dash + 1, &pod->ordinal) || pod->ordinal > INT32_MAX)
        return error_set(error, "FFDL_POD_NAME is \"%s\", which does not end with the pod's ordinal", name);
    pod->uid = getenv("FFDL_POD_UID");
    return !text_is_empty(pod->uid) || error_set(error, "FFDL_POD_UID is not set");
}

bool pod_read_variables(struct own_pod *pod, struct error *error) {
    if (!read_setup(pod, error) || !read_identity(pod, error))
        return false;
    if (pod->mode != MODE_LEARNER)
        return true;
    const struct helper_setup *setup = &pod->setup;
    if (text_is_empty(setup->result_dir) || text_is_empty(setup->role) || text_is_empty(setup->training_id))
        return error_set(error, HELPER_SETUP_VARIABLE " lacks one of resultDir, role and trainingID");
    autofree char *longest = pod_log_dir(pod, INT32_MAX);
    return strlen(longest) < AGENT_PATH_SIZE ||
           error_set(error, "the path of the logs is over the limit of %d bytes", AGENT_PATH_SIZE - 1);
}

int64_t pod_rank(const struct own_pod *pod, int64_t learner) {
    return rank_of(&pod->setup, pod->ordinal, learner);
}

// A spare has no log, but its agent too tries whether the results can be written.
char *pod_log_dir(const struct own_pod *pod, int64_t learner) {
    int64_t rank = pod_rank(pod, learner);
    autofree char *folder = rank == NO_RANK ? text_copy(".ffdl") : member_name(&pod->setup, rank);
    return text_format("%s/%s", pod->setup.result_dir, folder);
}

bool pod_is_leader(const struct own_pod *pod, int64_t learner) {
    return text_equal(pod->setup.role, ROLE_OF_LEARNERS) && pod_rank(pod, learner) == 0;
}

const struct peer *pod_own_peer(const struct own_pod *pod, const struct order *order) {
    int64_t own = pod_rank(pod, order->learner), rank = 0;
    return LIST_FIND(peer, order->peers, text_equal(peer->role, pod->setup.role) && rank++ == own);
}

int pod_sync_port_of(const struct own_pod *pod, const struct peer *peer) {
    const char *colon = strrchr(pod->listen, ':');
    return peer_port(peer, PORT_OF_SYNC, colon ? (int)strtol(colon + 1, NULL, 10) : SYNC_PORT);
}

enum mpi_part pod_mpi_part(const struct own_pod *pod, int64_t learner) {
    if (pod->mode != MODE_LEARNER || !text_equal(pod->setup.launcher, "MPI") ||
        !text_equal(pod->setup.role, ROLE_OF_LEARNERS))
        return MPI_PART_NONE;
    return pod_is_leader(pod, learner) ? MPI_PART_LEADER : MPI_PART_WORKER;
}

struct signer *pod_load_key(const struct own_pod *pod, struct error *error) {
    autofree char *path = text_format("%s/" POD_KEY_FILE, pod->state_dir);
    autobuffer saved = {0};
    if (file_read(&saved, path, KIB, error))
        return signer_create(saved.data, error);
    autofree char *key = signing_key_generate();
    return file_replace(path, key, strlen(key), 0600, error) ? signer_create(key, error) : NULL;
}

bool thread_start(void *(*run)(void *argument), void *argument, struct error *error) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, argument);
    if (errno != 0)
        return error_from_errno(error, "cannot start a thread");
    pthread_detach(thread);
    return true;
}
