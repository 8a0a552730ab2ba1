// What the agent and a helper of another user must agree on, to open files to each other. It needs libc
// alone.
#pragma once

#include <ffdl/base.h>

#include <sys/stat.h>

#define EXCLUDE_FILE_NAME ".ffdl-exclude" // in JOB_DIR, from the helper: results.exclude, if the job has it
#define NESTED_LINK_LIMIT 4               // links into the scratch, each in what the one before leads to

// Without results.exclude, the working folder is stored less these, and less environments and caches.
#define DEFAULT_EXCLUDE \
    ".*/\n__pycache__/\n*.pyc\n*.egg-info/\nnode_modules/\nsite-packages/\ncache/\n*_cache/\n*-cache/\n"
bool is_environment_or_cache(int parent, const char *name);

// Gives one user those of S_IRWXO by an ACL, and records the mode in MODE_ATTRIBUTE, since its group bits
// then show the ACL's mask. Changes nothing if the user has them. False where there are no ACLs.
bool let_user_in(int descriptor, uid_t user, mode_t access);
