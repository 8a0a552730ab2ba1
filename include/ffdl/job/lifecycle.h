// Decides a job's course. Nothing in src/job does I/O, reads a clock or keeps state.
//
//   Starting ──► Running ──► Stopping ──► Storing ──► Completed or Failed
//      ▲                        │
//      └── restart or suspend ──┘
//
// A stage that finds its work done enters the next, which runs in the same plan.
#pragma once

#include <ffdl/job/actions/plan.h>
#include <ffdl/job/admission.h>
#include <ffdl/job/diagnosis/checks.h>

void plan_job(struct plan *empty_plan, const struct config *config, const struct job *job,
              const struct observed *observed, int64_t now);
// For what a job that is gone has left. `gone_job` has its UID, and as deletion_time when it was first
// missed.
void plan_orphans(struct plan *empty_plan, const struct config *config, const struct object_meta *gone_job,
                  const struct observed *observed, int64_t now);
