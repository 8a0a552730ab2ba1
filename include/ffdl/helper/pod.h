// The pod that this helper is in. Nothing here changes once the helper has started, so any thread may read
// it.
#pragma once

#include <ffdl/protocol/agent.h>
#include <ffdl/protocol/setup.h>
#include <ffdl/protocol/signature.h>

#define METRICS_FILE_NAME "metrics.jsonl" // in $LOG_DIR

enum mode { MODE_LEARNER, MODE_LOAD, MODE_STORE, MODE_MOUNT };

struct own_pod {
    struct helper_setup setup;
    enum mode mode;
    const char *uid;
    int64_t ordinal; // within its role, from 0
    const char *run_dir;
    const char *state_dir;
    const char *job_dir;
    const char *listen;
    int shell_port; // of every helper of the job that has no block of ports
};

// Fills in what the container's variables say.
bool pod_read_variables(struct own_pod *pod, struct error *error);
// In these, `learner` is as in an order.
int64_t pod_rank(const struct own_pod *pod, int64_t learner); // as rank_of
RETURNS_MEMORY char *pod_log_dir(const struct own_pod *pod, int64_t learner);
enum mpi_part pod_mpi_part(const struct own_pod *pod, int64_t learner);
bool pod_is_leader(const struct own_pod *pod, int64_t learner);                        // learner 1
const struct peer *pod_own_peer(const struct own_pod *pod, const struct order *order); // or NULL
int pod_sync_port_of(const struct own_pod *pod, const struct peer *peer);
// With which it signs its calls to the job's other pods. Makes it, unless an earlier helper has.
struct signer *pod_load_key(const struct own_pod *pod, struct error *error);

bool thread_start(void *(*run)(void *argument), void *argument, struct error *error); // one that nobody joins
