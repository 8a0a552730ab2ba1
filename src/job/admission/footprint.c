#include <ffdl/job/admission.h>

#include <string.h>

static const struct field footprint_fields[] = {
    {"queue", FIELD_TEXT, offsetof(struct footprint, queue)},
    {"gpus", FIELD_RECORD, offsetof(struct footprint, gpus), &gpu_status_type},
};
const struct record_type footprint_type = RECORD_TYPE(struct footprint, footprint_fields);

static void add(struct footprint *footprint, const struct queue_use *use, int64_t pods) {
    if (!use->queue || (footprint->queue && !text_equal(footprint->queue, use->queue)))
        return;
    gpus_add(&footprint->gpus, use->gpu_type, pods * use->gpus + (footprint->queue ? 0 : use->shared_gpus),
             0);
    if (!footprint->queue)
        footprint->queue = text_copy(use->queue);
}

static int64_t replicas_of(const struct child *set) {
    return set->meta.deletion_time ? 0 : GREATER(0, LESSER(set->replicas, POD_LIMIT));
}

static bool is_within_set(const struct observed *observed, const struct pod *pod) {
    const char *dash = strrchr(pod->meta.name, '-');
    int64_t ordinal;
    return dash && text_to_integer(dash + 1, &ordinal) &&
           LIST_ANY(set, observed->sets,
                    text_equal((*set)->meta.uid, pod->set_uid) && ordinal < replicas_of(*set));
}

// A set counts for all of its replicas, since it may make any of them at any time.
void footprint_read(struct footprint *footprint, const struct observed *observed) {
    FOR_EACH (set, observed->sets)
        if (replicas_of(*set) > 0)
            add(footprint, &(*set)->queue_use, replicas_of(*set));
    FOR_EACH (seen, observed->pods)
        if (!pod_is_gone(seen->pod) && !is_within_set(observed, seen->pod))
            add(footprint, &seen->pod->queue_use, 1);
}
