// The parts of plan_job. A job goes through these stages, kept in status.controller.stage:
//
//   Starting ──► Running ──► Stopping ──► Storing ──► Completed or Failed
//      ▲                        │
//      └── restart or suspend ──┘
//
// A stage that finds its work done enters the next, which runs in the same plan.
#pragma once

#include "reasons.h"

#include <ffdl/job/lifecycle.h>

// The place of one pod in the job.
struct member {
    const struct group *group;
    const struct child *set; // NULL if missing
    char name[64];
    const struct pod *pod;                 // whichever has that name now; NULL if none
    const struct sync_state *sync;         // of that pod; never NULL
    const struct observed_event *scale_up; // as in its observed_pod
    bool decides;                          // the job is complete when all who decide have finished
    bool is_bound;                         // the pod is the one that the attempt was given
    bool has_finished;
};

struct members {
    struct member *items;
    size_t count;
};

struct planner {
    const struct config *config;
    const struct job *job;
    const struct observed *observed;
    int64_t now;
    struct plan *plan;
    struct job_status *status;           // the plan's
    struct controller_state *controller; // that status's
    const struct object_meta *job_meta;  // all that plan_orphans has of the job
    struct members members;              // learners and roles
    bool has_idle_pods;                  // something has kept them from starting for a while
    bool has_moved;                      // to a stage that is yet to be planned
};

// Why a job waits, or why an attempt ends. It has no reason if there is none.
struct cause {
    const char *reason;
    char message[1024];
    enum {
        CAUSE_PASSING,    // the job waits
        CAUSE_PAUSE,      // the attempt ends, and nothing is counted
        CAUSE_DISRUPTION, // the attempt ends, through no fault of the job
        CAUSE_FAILURE,    // the attempt ends, and backoffLimit decides
        CAUSE_FATAL,      // the job ends
    } weight;
    const struct member *member;
    int64_t exit_code;
    const char *log_tail;
};

#define NO_CAUSE ((struct cause){0})
PRINTF_LIKE(3) struct cause cause_of(int weight, const char *reason, const char *format, ...);

// plan.c
void show(struct planner *planner, const char *phase, const char *reason, const char *message);
void act(struct planner *planner, enum action_kind kind, const struct group *group,
         const struct object_meta *target);
// Adds the action, and returns its patch for the caller to add operations to.
json_object *patch_pod(struct planner *planner, enum action_kind kind, const struct pod *pod);
bool is_due(struct planner *planner, int64_t time); // if not, the plan wakes then
void ask_again_after(struct planner *planner, int64_t time);
void enter_stage(struct planner *planner, const char *stage);

// members.c
int64_t ordinal_in(const struct group *group, const char *pod_name); // negative if it has no place there
void members_add(struct members *members, const struct planner *planner, const struct group *group);
void members_free(struct members *members);
#define automembers CLEANUP(members_free) struct members
void members_call(struct planner *planner, const struct members *members);
void members_note_finished(struct planner *planner);
bool members_have_finished(const struct planner *planner); // those who decide
bool member_is_current(const struct member *member);       // its pod is of its set, and is staying
const struct report *report_on_attempt(const struct planner *planner, const struct sync_state *sync);
bool ended_well(const struct report *report);
bool member_is_training(const struct planner *planner, const struct member *member); // for all that is known
bool pod_is_gone(const struct pod *pod);
bool moves_files(struct planner *planner, const struct sync_state *sync);
bool last_upload_hangs(struct planner *planner, const struct sync_state *sync);

// children.c
const struct child *find_set(const struct planner *planner, const struct group *group);
bool set_is_outdated(const struct planner *planner, const struct child *set);
bool keep_surroundings(struct planner *planner); // the Service, policy and claim; true once all exist
void keep_set(struct planner *planner, const struct group *group);
void remove_set(struct planner *planner, const struct child *set, bool may_return);
void keep_training_sets(struct planner *planner);
bool remove_sets_but(struct planner *planner, const struct group *kept); // true once their pods are gone
void remove_child(struct planner *planner, enum action_kind kind, const struct child *child);
void remove_if_abandoned(struct planner *planner, const struct pod *pod, int64_t unwanted_since);

// lost_pods.c
#define EVICTION_FOR_TAINT "DeletionByTaintManager"
bool node_is_lost(struct planner *planner, const struct pod *pod, const struct sync_state *sync);
void force_if_lost(struct planner *planner, const struct observed_pod *seen);
void remove_lost_pods(struct planner *planner);

// protection.c
bool obstacle_has_persisted(struct planner *planner, const struct cause *obstacle);
void tend_load_protection(struct planner *planner, const struct member *load, const struct cause *obstacle);
void tend_protections(struct planner *planner); // after the stages

// silence.c
// Since when the helper of a pod that has once had an address cannot be called; or 0.
int64_t unreachable_since(const struct planner *planner, const struct pod *pod,
                          const struct sync_state *sync);
int64_t silent_peer_patience(const struct planner *planner);
bool helper_is_lost(struct planner *planner, const struct member *member);
struct cause find_stall(struct planner *planner);
struct cause find_lost_helper(struct planner *planner);

// node_arrival.c
// What is known of a node for the pods that have none.
struct arrival {
    enum { ARRIVAL_UNKNOWN, ARRIVAL_PROMISED, ARRIVAL_REFUSED } outlook;
    struct cause cause; // what is waited for; of a refusal, only the message
};
struct arrival expect_node(struct planner *planner, const struct members *members);
bool replaces_lost_pods(const struct members *members); // some of them have been in an attempt

// give_back.c
bool waits_for_a_node(const struct cause *obstacle);
// Each may give the job's pods and its place back.
bool gives_back_partial_placement(struct planner *planner, const struct cause *obstacle);
void give_back_idle_pods(struct planner *planner, const struct cause *obstacle);
void give_back_lost_load_pod(struct planner *planner, const struct member *load,
                             const struct cause *obstacle);

// workspace.c
enum binding workspace_binding(struct planner *planner);
void note_workspace(struct planner *planner); // once it holds files
struct cause warn_of_deleted_workspace(const struct planner *planner);
bool give_up_deleted_workspace(struct planner *planner, const char *phase); // true while there is one
struct cause find_lost_results(const struct planner *planner, const struct member *store);

// attempts.c
struct attempt_record *current_attempt(const struct planner *planner);
void begin_attempt(struct planner *planner);
void end_attempt(struct planner *planner, const struct cause *cause); // no cause: it succeeded
void settle_attempt(struct planner *planner);                         // once its pods have stopped and stored
void record_cause(struct planner *planner, const struct cause *cause);
void conclude(struct planner *planner, const struct cause *cause); // fixes the outcome; no cause: Completed

// checkpoints.c
void note_restoration(struct planner *planner);                             // as an attempt begins
void note_checkpoint(struct planner *planner, const struct report *report); // one on the attempt
bool defer_failure(struct planner *planner);     // true if the generation may be to blame
bool reject_generation(struct planner *planner); // true if it is
void note_reinstatement(struct planner *planner);
void note_last_head(struct planner *planner); // when no attempt follows

// defects.c
struct cause blame_defect(const struct member *member, const struct ending *ending); // one that failed
bool waits_for_stuck_container(struct planner *planner, const struct sync_state *sync);
struct cause replace_defective_pods(struct planner *planner, const struct members *members);

// departures.c
void warn_of_replacement(struct planner *planner, const struct member *member); // between attempts
void note_departures(struct planner *planner);
void note_kills(struct planner *planner); // once the pods have settled
void warn_of_unstored_results(struct planner *planner);

// warnings.c
PRINTF_LIKE(3) void warn(struct planner *planner, const char *reason, const char *format, ...);
void note_warnings(struct planner *planner); // those that helpers report

// blame.c. A passing cause means that the attempt is in trouble, but that it is too early to say whose.
struct cause blame_removal(const struct pod *pod);
bool deciders_have_succeeded(const struct planner *planner);
bool member_matters(const struct member *member, bool deciders_succeeded);
struct cause find_attempt_fault(struct planner *planner);
struct cause blame_ending(struct planner *planner, const struct member *member);

// cause_*.c
struct cause explain_wait(struct planner *planner, const struct members *members);
struct cause explain_helper(struct planner *planner, const struct member *member);
struct cause explain_upload(struct planner *planner,
                            const struct member *member); // the same, or that it hangs
struct cause explain_refusal(const struct planner *planner);
struct cause explain_missing_pod(struct planner *planner, const struct member *member);
struct cause explain_unplaced_pod(struct planner *planner, const struct member *member);
struct cause explain_unstarted_pod(struct planner *planner, const struct member *member);
struct cause explain_initializing(struct planner *planner, const struct members *members); // no obstacle
const struct observed_event *warning_about(struct planner *planner, const struct object_meta *object);

// progress.c
void note_progress(struct planner *planner);
bool show_transfers(struct planner *planner, const struct members *members, const char *phase);

// traces.c
void note_helper_image(struct planner *planner); // on admission
void note_nodes(struct planner *planner);        // as an attempt begins
void note_log_tails(struct planner *planner);    // once its commands are gone

// presentation.c
void present_status(struct planner *planner);

// dependencies.c
struct cause await_dependencies(struct planner *planner);

// commits.c
void pin_commits(struct planner *planner);   // the first that any pod has resolved
void order_commits(struct planner *planner); // after the stages: no helper loads before it has the pin

// place.c: the right to have pods, from a queue of the chart or from Kueue.
struct cause await_place(struct planner *planner); // with no message while the answer is on its way
void take_place(struct planner *planner);
bool keeps_place(struct planner *planner); // releases one that no longer holds
void release_place(struct planner *planner);
// `section` is the chart's for that scheduler, and `trouble` is as in `observed`.
struct cause explain_unread_kind(struct planner *planner, const char *section, struct listing listing);
struct cause explain_missing_crd(const char *section);

// kueue.c
struct cause await_kueue(struct planner *planner);
struct cause find_eviction(const struct planner *planner); // of a job that holds a place
void tend_workload(struct planner *planner);               // after the stages

// kueue_status.c
char *workload_words(const struct workload *workload, const char *type); // NULL if it has none
char *workload_pending_checks(const struct workload *workload);
json_object *patch_pods_ready(const struct workload *workload, const char *reason, int64_t now);
json_object *patch_released(const struct workload *workload, int64_t now);
json_object *patch_finished(const struct workload *workload, const struct job_status *status, int64_t now);

// gang.c
bool keep_pod_group(struct planner *planner); // true once it exists, or if the job needs none
struct cause explain_pod_group(struct planner *planner);
void remove_idle_pod_group(struct planner *planner); // after the stages

// The stages.
void plan_starting(struct planner *planner);
void plan_running(struct planner *planner);
void plan_stopping(struct planner *planner);
void plan_storing(struct planner *planner);
void plan_finished(struct planner *planner);
