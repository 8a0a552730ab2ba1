// Downloads a commit from a git remote, over HTTP.
#pragma once

#include <ffdl/store/web/repository.h>

// Writes the commit's files, with those of its submodules and of Git LFS, and no .git. Runs git as a child.
// Unlike the other calls, it does not wait for a server that is down, but fails with STORE_UNAVAILABLE.
bool git_download(const struct repository *repository, struct error *error);
