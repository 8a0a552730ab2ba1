// What the learner's container provides: programs, limits, devices and memory.
#pragma once

#include <ffdl/base.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

char *find_program(const char *name, const char *skipped_folder); // on the PATH, or in a usual place; or NULL
char *find_shell(void);

void container_raise_limits(void);
bool container_is_denied_gpus(void);
bool container_overrides_modes(void);
int64_t oom_kill_count(void); // in this container so far; 0 if the kernel does not say
void shared_memory_empty(void);
