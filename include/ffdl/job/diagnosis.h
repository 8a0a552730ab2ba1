// From what was observed to findings. Nothing here acts, or changes the status.
#pragma once

#include <ffdl/job/diagnosis/checks.h>
#include <ffdl/job/findings.h>

// ---- Before a job has pods

struct finding diagnose_dependency(const struct view *view, const char *job);
struct finding diagnose_dependencies(const struct view *view); // those that are not pinned
struct finding diagnose_code(const struct view *view);         // until code.upload has come
struct finding diagnose_claims(const struct view *view);       // nothing found: those of DRA can be counted
struct finding diagnose_admission(const struct view *view);    // nothing found: it is granted
struct finding diagnose_eviction(const struct view *view);     // by Kueue, of a job that was admitted
struct finding diagnose_short_grant(const struct view *view);  // why it has fewer pods than it wants
bool knows_workload(const struct view *view);
bool workload_is_outdated(const struct view *view, const struct workload *workload);
bool has_pods_or_sets(const struct observed *observed);

// ---- Pods that are not ready

// Adds what keeps each from it to `all`, and returns the finding to show.
struct finding diagnose_wait(const struct view *view, const struct members *members, struct findings *all);
struct finding diagnose_initializing(const struct view *view, const struct members *members); // no obstacle
struct finding diagnose_refusal(const struct view *view); // of one of the operator's own requests
// The member's last pod, if its node ended it before it had a part in an attempt.
const struct pod *evicted_before_start(const struct view *view, const struct member *member);
bool was_evicted_for_disk(const struct pod *pod); // by a node that is low on it

// Whether a node is coming for the pods that have none; nothing found if that is not known.
struct finding expect_node(const struct view *view, const struct members *members);
bool promises_node(const struct finding *arrival);
bool replaces_lost_pods(const struct members *members); // some of them have been in an attempt

// ---- Helpers and nodes

struct finding diagnose_helper(const struct view *view, const struct member *member);
// As diagnose_helper, or that its last upload hangs.
struct finding diagnose_upload(const struct view *view, const struct member *member);
bool last_upload_hangs(const struct view *view, const struct sync_state *sync);
// Since when the helper of a pod that has once had an address cannot be called; or 0.
int64_t unreachable_since(const struct view *view, const struct pod *pod, const struct sync_state *sync);
bool helper_is_lost(const struct view *view, const struct member *member);
bool node_is_lost(const struct view *view, const struct pod *pod, const struct sync_state *sync);
int64_t node_loss_time(const struct view *view, const struct pod *pod);
bool is_evicted_for_taint(const struct pod *pod);

// Of a pod that waits for the namespace's results claim.
struct finding diagnose_claim_wait(const struct view *view, const struct member *member);
struct finding
diagnose_claim_obstacle(const struct view *view); // nothing found: its server may only be starting

// ---- Attempts

// Why the attempt must end. A transient finding says that it is in trouble, but not yet whose.
struct finding diagnose_attempt(const struct view *view);
struct finding diagnose_ending(const struct view *view, const struct member *member); // of its command
struct finding
diagnose_blamed(const struct view *view); // the same, if the latest attempt ended for its failure
struct finding
diagnose_late_cause(const struct view *view); // a better one, that came to light as the pods stopped
struct finding diagnose_divergence(const struct view *view); // of a job that is to fail for it
bool anyone_decisive_trains(const struct view *view);
struct finding diagnose_workspace(const struct view *view); // that its claim was deleted
