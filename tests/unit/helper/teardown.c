#include "teardown.h"

#include "helper/checkpoints/attempt.h"

#include <ffdl/helper/storage/session.h>

#include <stdlib.h>

void storage_close(struct storage *storage) {
    object_store_close(&storage->results);
    free(storage->pod);
    free(storage->member);
    free(storage);
}

void checkpoints_close(struct checkpoints *self) {
    forget_attempt(self);
    tracker_free(&self->tracker);
    history_clear(&self->history);
    object_store_close(&self->history.store);
    close_descriptor(&self->history.scratch);
    FOR_EACH (root, self->folders.roots) {
        free(root->name);
        free(root->path);
    }
    free(self->folders.roots.items);
    texts_free(&self->folders.path_names);
    free(self->folders.obstacle);
    free(self->acceptance.confirmed_by);
    free(self->roster);
    free(self);
}
