#pragma once

#include <ffdl/agent/files.h>

bool files_perform(struct file_call *call); // whichever the request names
bool files_find_writers(struct file_call *call);
bool files_adopt(struct file_call *call);

bool snapshots_check_request(struct file_call *call); // which must pass before any of the rest
bool files_link(struct file_call *call);
bool files_copy(struct file_call *call);
bool files_set_aside(struct file_call *call);
bool files_bring_back(struct file_call *call);
bool files_discard(struct file_call *call);
