// What the operator and a pod's helper agree on. Pods outlive operators, so fields are only ever added.
#pragma once

#include <ffdl/base.h>

#define SYNC_VERSION 1
#define SYNC_PORT 7707
#define SHELL_PORT 7708 // between the helpers of an MPI job
#define SYNC_PATH "/v1/sync"
#define CUT_PATH \
    "/v1/cut" // from rank 0's helper, with its own key: the roster, the callee's rank and its directive
#define SYNC_SIGNATURE_HEADER "Ffdl-Signature" // base64 of the Ed25519 signature of the body
#define SYNC_CALL_LIMIT (1 * MIB)
#define SYNC_REPLY_LIMIT (32 * KIB)
#define SYNC_HOLD_LIMIT SECONDS(60)
#define LOG_TAIL_LIMIT (2 * KIB)
#define REPORTED_METRICS_LIMIT 32
#define MILESTONE_LIMIT 16
#define REPORTED_WARNINGS_LIMIT 8
#define PIN_LIMIT 34   // the code, the checkpoint and each of data[]
#define COMMIT_SIZE 65 // 40 or 64 lower-case hex digits, and the NUL

// ---- The order: what should be true.
// A helper only moves forward through (attempt, step), and ignores an order that is behind it. So a
// call that is late, repeated or from a deposed leader can start nothing twice. One exception: a PREPARE
// of the same attempt with another roster starts the preparation again.

enum step {
    STEP_REPORT,  // nothing new is asked; attempt is 0
    STEP_PREPARE, // no earlier attempt runs anywhere: restore checkpoints, resolve peers, write their files
    STEP_RUN,     // start the command, unless it has been started for this attempt
    STEP_STOP,    // end the command, or never start it; then flush results and checkpoints
};

// A pod that takes part in an attempt: the learners in order, then each role's pods.
struct peer {
    char *role;
    char *host; // "<pod>.<service>"
    char *address;
    char *node;
    char *public_key;   // from that pod's report
    int64_t port_block; // 0 unless it is on its node's network
};

// Pods on their node's network share its ports. So each helper takes the first free one of a few blocks that
// follow from its pod's UID, and the operator tries those in turn.
#define FIRST_HOST_PORT 61000 // above Linux's ephemeral ports, and Kubernetes' node ports
#define LAST_HOST_PORT 64999
#define PORT_BLOCK_CHOICES 4
// The last is for scripts that take the port after the launcher's.
enum block_port { PORT_OF_SYNC, PORT_OF_SHELL, PORT_OF_LAUNCHER, PORT_TO_SPARE, PORT_BLOCK_SIZE };

int first_port_block(const char *pod_uid); // the other choices follow it
int peer_port(const struct peer *peer, enum block_port which, int usual);

// The commit of a git or Hub source, or a digest in that form of what an S3 or HTTP source held.
struct pin {
    char *input; // "code", "data <name>" or "checkpoint"
    char *commit;
};

struct pins {
    struct pin *items;
    size_t count;
};

// Which generation of checkpoints an attempt begins from. All zero: the one that the store calls its head.
struct restoration {
    int64_t rejected;   // take the confirmed one before this, on which an attempt has failed
    int64_t reinstated; // take this one after all
    bool was_cut_short; // the last attempt lost a pod or a process, so a volume may hold half of a save
};

struct order {
    int64_t attempt;
    int64_t step;
    char *roster;               // a digest of the peers and their pods' UIDs
    LIST_OF(struct peer) peers; // with PREPARE; a helper keeps them across its own restarts
    struct restoration restore; // with PREPARE
    bool is_last;               // with STOP: no attempt follows
    struct pins pins;           // with every step, and taken even from an order that is behind
    bool pins_content;          // the same: this operator pins S3 and HTTP sources too
};

struct sync_call {
    int64_t version;
    char *pod_uid;
    int64_t sequence; // above that of every call that this pod has accepted
    struct order order;
    char *seen;             // the revision of the caller's latest report
    int64_t hold;           // milliseconds for which the reply may wait while the revision is still `seen`
    int64_t progress_delay; // milliseconds to add to the 5 s between revisions for progress alone
};

// ---- The report: what is true.

// Something that keeps the helper from going on.
struct trouble {
    char *reason; // one of the REASON_ names below
    char *message;
    bool is_final; // otherwise the helper keeps trying
};

void trouble_set(struct trouble *trouble, const char *reason, const char *message, bool is_final);
void trouble_clear(struct trouble *trouble);

#define REASON_LOAD_FAILED "LoadFailed"               // code, data or a checkpoint cannot be had
#define REASON_RESULTS_UNWRITABLE "ResultsUnwritable" // found before training starts
#define REASON_STORE_FAILED "StoreFailed"
#define REASON_STORE_UNAVAILABLE "StoreUnavailable" // a server is down, and is being retried
#define REASON_PEER_UNRESOLVED "PeerUnresolved"     // a peer's name has not given its address for 10 s
#define REASON_HELPER_FAILED "HelperFailed"         // any other fault, and any reason that is not listed here

#define REASON_DATA_CHANGED "DataChanged" // a source no longer holds what the job began with

// What the user should know, though the job goes on. It stays in the reports until the next attempt is
// prepared.
struct job_warning {
    char *reason; // one of the names below
    char *message;
};

struct job_warnings {
    struct job_warning *items;
    size_t count;
};

// Replaces the message of that reason, or adds it. Returns whether anything changed.
bool warnings_set(struct job_warnings *warnings, const char *reason, const char *message);
struct job_warning *warnings_find(const struct job_warnings *warnings, const char *reason); // or NULL
void warnings_clear(struct job_warnings *warnings);

#define REASON_CHECKPOINT_BEHIND "CheckpointBehind"       // saves are not reaching the store
#define REASON_CHECKPOINT_LOST "CheckpointLost"           // one that was made never did
#define REASON_CHECKPOINT_ELSEWHERE "CheckpointElsewhere" // they seem to go to the working folder
#define REASON_RESULTS_CONFLICT "ResultsConflict"         // pods wrote different bytes to one path
#define REASON_RESULTS_INCOMPLETE "ResultsIncomplete"     // something could not be stored

// Defects: why a pod can run no further attempt, and must be replaced.
#define REASON_UNKILLABLE_PROCESS "UnkillableProcess" // also a warning, which names the processes
#define REASON_GPU_LOST "GPULost"                     // the container may no longer open its GPUs
#define REASON_CONTAINER_STUCK "ContainerStuck"       // the agent lives, but does not answer
#define REASON_DISK_FULL "DiskFull" // an input does not fit, and a final trouble has the sizes

// Whether a pod's command has been connected to another learner's, in any attempt.
enum contact {
    CONTACT_UNKNOWN, // or it need not have been yet
    CONTACT_NONE,
    CONTACT_MADE,
};

// What a pod knows of the job's checkpoints. A helper that keeps no generations leaves it all zero.
struct checkpoint_report {
    // The head of the newest commit that this pod made or found; `time` is 0 while that is no save.
    int64_t generation;
    int64_t time;
    int64_t step;
    int64_t bytes;

    // Of the latest preparation, once that is complete.
    bool has_restored;
    int64_t restored;
    bool is_on_trial; // it may be half of a save, and there is one to go back to

    // Of the attempt that followed it.
    bool has_progressed; // it has passed the restored step, or saved again
    bool is_pending;     // this pod has changes that no commit holds
};

struct transfer {
    char *what; // "data train from s3://datasets/fashion/"; empty when nothing is awaited
    int64_t done_bytes;
    int64_t total_bytes;
    int64_t bytes_per_second;
};

// How the command of an attempt ended.
struct ending {
    int64_t time;        // milliseconds, by the node's clock; 0 while it has not
    int64_t exit_code;   // 128 + signal; 127 if the command was not found; 126 if it could not be run
    int64_t signal;      // that ended it, or 0
    bool after_stop;     // it had been sent a stop signal, by an order or because its container was stopping
    bool container_died; // the agent died with it, and only the pod's status tells why
    bool out_of_memory;  // it failed, and the kernel killed a process of its container for memory meanwhile
    bool process_killed; // it, or a process below it, died of a signal as the attempt broke down
    bool only_by_stop;   // those that did had no handler for the stop signal
    char *log_tail;      // printable, and at most LOG_TAIL_LIMIT bytes
};

struct metric {
    char *name;
    char *value;
};

struct metrics {
    struct metric *items;
    size_t count;
};

struct report {
    int64_t version;
    char *pod_uid;
    // Changes at once with every field but transfer, quiet_for and those after it; with those, at most
    // every 5 s. It does not repeat after the helper restarts.
    char *revision;
    bool loaded;      // code and data are in place, the results can be written, and the agent answers
    char *defect;     // one of those reasons; then the pod is never `loaded` again
    char *public_key; // with which this helper signs its calls to the job's others
    int64_t receipt;  // the attempt for which an earlier pod in this place left a receipt, or 0
    char *prepared;   // the roster for which the preparation is complete
    struct pins pins; // what this helper has resolved for lack of a pin
    // For each step of spec.metrics.milestones that this attempt has reached, in decimal, the value there.
    struct metrics milestones;

    // The latest attempt that this pod was ordered to RUN or STOP, and what became of it.
    int64_t attempt;
    bool started;
    bool is_stopping; // the command still runs, but its container has been told to stop, and not by an order
    struct ending ending;
    bool stored; // the command has ended or will never start, and all that it left is in the store

    int64_t contact;
    struct checkpoint_report checkpoint;
    struct job_warnings warnings;
    struct trouble trouble;
    struct transfer transfer; // a load, restore or last upload; never the periodic ones
    int64_t quiet_for;        // milliseconds since the running command's last output or metric
    int64_t time;             // by the node's clock, as the reply was sent; 0 from a helper that does not say
    int64_t checkpoint_time;  // when $CHECKPOINT_DIR last changed in this attempt, or 0
    int64_t step;
    int64_t total_steps;
    int64_t seconds_left; // 0 if unknown
    struct metrics metrics;
};

extern const struct record_type pin_type, job_warning_type, checkpoint_report_type, order_type,
    sync_call_type, ending_type, report_type;

// A call is a POST of sync_call_type's JSON. The reply is 200 with report_type's; or 401 for a bad
// signature, 421 for another pod's UID, 400 for an unknown version, or 409 with {"sequence": N}, the
// last one accepted. A newer call makes the helper answer the one that it holds.

// Bounds every text and list, and makes the texts printable: a report comes from a pod that users control.
bool report_parse(struct report *empty_report, const char *text, size_t length, struct error *error);

// ---- Signatures. Keys and signatures are base64 of their raw Ed25519 form.

struct signer;

char *signing_key_generate(void);
struct signer *signer_create(const char *private_key, struct error *error);
void signer_free(struct signer *signer);
const char *signer_public_key(const struct signer *signer);
char *signer_sign(const struct signer *signer, const void *message, size_t length);
bool signature_is_valid(const char *public_key, const char *signature, const void *message, size_t length);

// ---- The pod. Its containers are the init container `ffdl-install` (`ffdl-agent install RUN_DIR`),
// `learner` (`AGENT_PATH run -- COMMAND...`, or `AGENT_PATH script TEXT`) and `ffdl-helper`.
// A load or store pod has only `ffdl-helper`.

#define RUN_DIR "/ffdl" // an emptyDir of all three: the agent, its socket and records, and launchers' files
#define AGENT_PATH RUN_DIR "/bin/ffdl-agent"
// A copy of the kubelet's /etc/hosts, in RUN_DIR. Where it is mounted as the learner's /etc/hosts, the helper
// adds the peers to it, and nothing waits for DNS.
#define HOSTS_FILE_NAME "hosts"
#define HELPER_STATE_DIR "/var/lib/ffdl" // an emptyDir of the helper alone
#define JOB_DIR "/job"                   // an emptyDir, or this job's folder in the workspace
#define MODEL_FOLDER "model-code"        // in it, for the code
#define HELPER_SETUP_VARIABLE "FFDL_SETUP"
#define HELPER_SETUP_VERSION 1 // also that of a setup with no `version`
// The helper also gets FFDL_POD_NAME, which ends with the pod's ordinal, and FFDL_POD_UID. The learner
// gets FFDL_GRACE_SECONDS and every variable that is the same for all pods and attempts. The helper works
// out the rest (LEARNER_ID, FFDL_RANK, FFDL_ATTEMPT, FFDL_METRICS_FILE, LOG_DIR and the launcher's), and
// the agent sets those that the container does not have already, and adds MODEL_DIR to PYTHONPATH.
