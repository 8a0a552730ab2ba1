// The sweeps of one scope. They are no part of readiness: without their CRD, or the right to list it, jobs
// run as usual, and sweeps start once it is there.
#pragma once

#include <ffdl/operator/controller.h>

struct sweeps;

struct sweeps *sweeps_start(struct scope *scope);                   // once the scope's jobs have been listed
void sweeps_note_job(struct sweeps *sweeps, const struct job *job); // that comes or goes; takes NULL sweeps
void sweeps_stop(struct sweeps *sweeps);                            // takes NULL; before the scope's caches

// Whether a finished job's TTL must wait for trials that are yet to be created. If so, its task is woken
// again.
bool sweeps_await(struct task *task, const struct job *job);
