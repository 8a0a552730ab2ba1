// With no store, the folders are only watched, so that their loss can be told.
#include <ffdl/helper/checkpoints/backends.h>

static bool prepare_in_pod(struct checkpoints *self, const struct order *order, struct error *error) {
    autotexts none = {0};
    return self->host->seed(self->host->context, self, order->attempt, &none, error) &&
           take_baseline(self, NULL, error);
}

static bool finish_in_pod(struct checkpoints *self, const struct part *ending, struct error *error) {
    return take_final_cut(self, &(struct part){.rank = ending->rank}, error);
}

const struct backend nowhere = {.prepare = prepare_in_pod, .scan = scan_directly, .finish = finish_in_pod};
