// The variables that differ between pods or attempts, and those that each framework's launcher expects.
#pragma once

#include <ffdl/helper/pod.h>

// Appends "NAME=value" for each.
bool launch_variables(struct texts *variables, const struct own_pod *pod, const struct order *order,
                      struct error *error);

bool launch_includes(const struct own_pod *pod, const char *role); // whether its launcher connects such pods

// MPI's two hostfiles, in RUN_DIR.
#define HOSTFILE_NAME "hostfile"             // for Open MPI and Horovod
#define HYDRA_HOSTFILE_NAME "hostfile.hydra" // for MPICH and Intel MPI
char *launch_hostfile(const struct own_pod *pod, const struct order *order, bool is_for_hydra);
