// The command's working folder, where that is on the results' volume or is not $MODEL_DIR.
#pragma once

#include <ffdl/base/core/ignore.h>
#include <ffdl/protocol/agent.h>

bool link_work_dir(const struct share_request *request, struct error *error);
// For a job with WORK_DIR_VARIABLE, before and after each attempt. The first gives the folder.
const char *own_folder_prepare(const char *folder, const struct share_request *request, struct error *error);
bool own_folder_hand_over(const struct share_request *request, struct error *error);

// What results.exclude, or its default, leaves out of the working folder. The helper judges alike.
struct exclusion {
    struct ignore_rules rules;
    bool is_own; // the job's, rather than the default
};

struct exclusion exclusion_read(const char *job_dir);
// `name` is its path within the working folder.
bool is_excluded_from_work_dir(const struct exclusion *exclusion, const char *path, const char *name,
                               bool is_folder);
void exclusion_free(struct exclusion *exclusion);
