#include "teardown.h"

#include "helper/checkpoints/attempt.h"

#include <ffdl/helper/storage/session.h>

#include <stdlib.h>

void storage_close(struct storage *storage) {
    object_store_close(&storage->results);
    free(storage->member);
    free(storage);
}

void checkpoints_close(struct checkpoints *self) {
    forget_attempt(self);
    tracker_free(&self->tracker);
    history_clear(&self->history);
    object_store_close(&self->history.store);
    close_descriptor(&self->history.scratch);
    folders_free(&self->folders);
    free(self->acceptance.confirmed_by);
    free(self->roster);
    free(self);
}
