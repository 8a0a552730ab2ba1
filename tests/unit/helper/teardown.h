// A helper keeps its storage and checkpoints until it exits. Tests open many, and look for leaks.
#pragma once

#include <ffdl/helper/storage.h>

void storage_close(struct storage *storage);
void checkpoints_close(struct checkpoints *self);
