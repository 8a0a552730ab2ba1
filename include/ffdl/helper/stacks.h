// Looks at the command's stacks while the operator asks for them, on a thread of its own, and leaves them
// with the logs.
#pragma once

#include <ffdl/helper/pod.h>

#include <uv.h>

struct stack_watcher;

// ---- On the loop

struct stack_watcher *stack_watcher_create(const struct own_pod *pod, uv_async_t *news); // which it wakes
void stack_watcher_follow(struct stack_watcher *self, int64_t attempt, int64_t learner,
                          int64_t interval); // 0: it forgets all
void stack_watcher_describe(struct stack_watcher *self, struct stack_report *empty_report);

// ---- On any other thread

bool stacks_fetch(struct buffer *dump, const char *run_dir, bool wants_flight_records, struct error *error);
// `ffdl-helper stacks`: writes a dump as the one file of an export's stream.
int stacks_main(const char *run_dir);
