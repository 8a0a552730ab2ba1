// Downloads a model or dataset from the Hugging Face Hub.
#pragma once

#include <ffdl/store/web/repository.h>

// Files land through temp_files. One that is there with the right size is kept, so give each commit its own
// root.
bool hub_download(const struct repository *repository, struct error *error);
