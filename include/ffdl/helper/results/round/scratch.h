// The job's scratch, and the working folder in it.
#pragma once

#include <ffdl/helper/results/round.h>

enum link_end { LINK_ELSEWHERE, LINK_IN_RESULTS, LINK_IN_SCRATCH };

// Where the link at `path`, as the command sees it, leads in the end. `end` is below that folder.
enum link_end link_resolve(const struct round *round, const char *path, const char *target,
                           char end[PATH_MAX], bool *crosses_scratch);
bool is_private_scratch(const struct round *round, const char *path); // it holds no data and no keys
bool is_our_log(const char *path);
bool is_excluded(const struct round *round, enum result_origin origin, const char *path,
                 const struct tree_entry *entry);
bool code_record(struct round *round, struct error *error); // once for each copy of the code
bool code_forget(struct round *round, struct error *error); // so that all that is there is recorded as code
void code_load(struct round *round);
bool is_loaded_code(const struct round *round, const char *path, const struct stat *status);
void warn_of_stray_checkpoints(struct round *round);
bool inherit_logs_on_volume(struct round *round, struct error *error);
bool restore_logs(struct round *round, struct error *error); // of the working folder
