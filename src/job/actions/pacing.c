// Lets a large StatefulSet grow in steps. Its controller would ask for hundreds of pods at once, and every
// other set in the cluster would wait behind those for the controller's few requests a second.
#include <ffdl/job/actions.h>

#define FIRST_STEP 32
#define LEAST_STEP 8

int64_t paced_replicas(const struct view *view, const struct group *group, int64_t wanted) {
    const struct child *set = find_set(view, group);
    if (wanted <= GREATER(FIRST_STEP, set ? set->replicas : 0))
        return wanted;
    int64_t made = 0, newest = 0, recent = 0;
    FOR_EACH (seen, view->observed->pods) {
        made += ordinal_in(group, seen->pod->meta.name) >= 0;
        newest = GREATER(newest, seen->pod->meta.created);
    }
    if (!set)
        return made > 0 ? wanted : FIRST_STEP; // a smaller set would adopt those pods, and delete them
    if (made < set->replicas)
        return set->replicas;
    // A step is what the controller makes in about a second. Its pods' times are whole seconds.
    FOR_EACH (seen, view->observed->pods)
        recent += seen->pod->meta.created >= newest - SECONDS(1);
    return LESSER(wanted, GREATER(FIRST_STEP, set->replicas + GREATER(LEAST_STEP, recent * 2 / 3)));
}
