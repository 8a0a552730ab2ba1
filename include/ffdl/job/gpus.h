// How many GPUs a job has, and waits for.
#pragma once

#include <ffdl/job/view.h>

// Of the claims that exist. The revision is left at 0.
void count_claims(struct claim_count *empty_count, const struct view *view);

// Sets status.queue and status.gpus, in a status that is written anyway.
void update_gpus(struct job_status *planned, const struct view *view);
// The stored counts have been wrong for as long as progress may be, and no other write has come.
bool gpus_are_outdated(const struct view *view);
