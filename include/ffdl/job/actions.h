// Makes a plan: which objects to create, change and delete, and which pods to call.
#pragma once

#include <ffdl/job/actions/plan.h>
#include <ffdl/job/admission.h>
#include <ffdl/job/diagnosis.h>

struct planner {
    struct view *view;
    const struct config *config; // these five are the view's
    const struct job *job;
    const struct observed *observed;
    int64_t now;
    struct members members;
    struct plan *plan;
    struct job_status *status;           // the plan's
    struct controller_state *controller; // that status's
    bool has_idle_pods;                  // something has kept them from starting for a while
    bool has_moved;                      // to a stage that is yet to be planned
};

struct planner start_plan(struct plan *plan, struct view *view);
void enter_stage(struct planner *planner, const char *stage);
void note_finding(struct planner *planner, const struct finding *finding);
void act(struct planner *planner, enum action_kind kind, const struct group *group,
         const struct object_meta *target);
// Adds the action, and returns its patch for the caller to add operations to.
json_object *patch_pod(struct planner *planner, enum action_kind kind, const struct pod *pod);
void call_members(struct planner *planner, const struct members *members);

bool keep_shared_objects(struct planner *planner);  // the Service, policy and claim; true once all exist
bool keep_claim_templates(struct planner *planner); // of resources.gpuClass; true unless one is missing
bool keep_pod_group(struct planner *planner);       // true once it exists, or if the job needs none
// The replicas that the group's set may have now, on its way to `wanted`.
int64_t paced_replicas(const struct view *view, const struct group *group, int64_t wanted);
void create_set(struct planner *planner, const struct group *group);
void keep_set(struct planner *planner, const struct group *group);
void scale_learners(struct planner *planner, int64_t pods);
void keep_training_sets(struct planner *planner);
bool remove_sets_but(struct planner *planner, const struct group *kept); // true once their pods are gone
void remove_set(struct planner *planner, const struct child *set, bool may_return);
void remove_child(struct planner *planner, enum action_kind kind, const struct child *child);
void remove_if_abandoned(struct planner *planner, const struct pod *pod, int64_t unwanted_since);
void force_if_lost(struct planner *planner, const struct observed_pod *seen);
// Diagnoses the wait, cuts Kubernetes' back-offs short, and returns the finding to show.
struct finding retry_waiting_pods(struct planner *planner, const struct members *members);
void set_protection(struct planner *planner, const struct pod *pod, bool is_on); // from consolidation

// After the stages.
void remove_lost_pods(struct planner *planner);
void reconcile_protections(struct planner *planner);
void reconcile_workload(struct planner *planner);
void remove_idle_pod_group(struct planner *planner);
