// The rules that need no view.
#pragma once

#include <ffdl/job/spec.h>

typedef const struct job *job_finder(const void *context, const char *name); // NULL if there is none
// "a -> b -> a" if the job waits for itself through others; or NULL.
char *find_cycle(const struct job *job, job_finder *find, const void *context);

// Of the API server's answer to a create. A policy or a webhook may change its mind; a schema does not.
bool refusal_is_final(const char *refusal);
