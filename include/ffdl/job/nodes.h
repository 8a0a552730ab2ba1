// What the evidence says of a job's nodes: who is to blame, and where its pods should not be. As all
// diagnosis, it changes nothing.
#pragma once

#include <ffdl/job/findings.h>

// ---- Error texts

struct classified_error {
    enum error_class class;
    const char *line; // within the errors, up to a newline; NULL if there are none
};

// The most telling of a command's `ending.errors`.
struct classified_error classify_errors(const struct config *config, const char *errors);
int error_rank(enum error_class class); // the higher, the likelier a cause
bool may_be_echo(enum error_class class);

// ---- Blame

// That the member's node or device says that it is unhealthy or leaving.
struct finding diagnose_node(const struct view *view, const struct member *member);
struct finding diagnose_exclusion(const struct view *view); // of a node on which a command runs
// The failure, or the fault of its node that its error stands for.
struct finding blame_node_for_text(const struct view *view, struct finding failure);
// For a failure that was charged: that its node keeps being the first to fail, or that it has followed.
struct finding diagnose_repetition(const struct view *view, const struct finding *failure);
int64_t longest_recent_failure(const struct view *view); // of the attempts that are the evidence for that
bool attempt_proves_guesses(const struct view *view);    // it has outlasted what they were made for

// ---- Avoidance

bool is_guess(const char *reason); // of an avoided node: it rests on the job's failures alone
bool is_barring_guess(const struct avoided_node *avoided); // and the node has not been rebooted since
const struct avoided_node *find_avoided_node(const struct job_status *status, const char *node);
bool keeps_off_guesses(const struct job_status *status);
// Why the member's pod must not begin an attempt where it is.
struct finding diagnose_misplacement(const struct view *view, const struct member *member);
void list_barred_nodes(struct texts *empty_nodes, const struct view *view, const struct members *members);
void list_shunned_nodes(struct texts *empty_nodes, const struct view *view, const struct texts *barred);
