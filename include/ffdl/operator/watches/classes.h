// The cluster-wide objects that admission depends on: priority classes, and Kueue's flavors. They are few,
// and are watched only where needed.
#pragma once

#include <ffdl/operator/watches/lookups.h>

struct classes *classes_start(struct kube_client *kube, const struct config *config,
                              void (*on_change)(void *context), void *context);
void classes_stop(struct classes *classes); // once every asker is forgotten
struct listing classes_priority_listing(const struct classes *classes);
struct priority classes_priority(const struct classes *classes, const struct job *job);
// The asker is woken when a class changes, for as long as its job waits for Kueue.
void classes_observe(struct classes *classes, struct asker *asker, const struct job *job,
                     struct observed *observed);
void classes_forget(struct classes *classes, struct asker *asker);
