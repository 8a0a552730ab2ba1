// Paths: opening them safely, and telling kinds of files apart.
#pragma once

#include <ffdl/checkpoint.h>
#include <ffdl/export/result_list.h>

#define STAGING_FOLDER METADATA_FOLDER "/staging/" // then "<member>/<attempt>/"

// For objects on their way to their names. It is emptied after the attempt.
RETURNS_MEMORY char *staging_folder(const char *member, int64_t attempt);

// Follows no symlink in the absolute `path`, because training code can plant one that leads to the keys.
int open_folder_safely(const char *path, bool create, struct error *error);
bool is_readable(const struct tree_entry *entry); // sets errno
bool is_temp_file(const char *name);
bool is_text_log(const char *path); // by its ending
void set_widened_mode(int file, mode_t own, bool is_folder, bool is_executable, bool is_for_other_user);
