// What the pods report of their ranks' stacks.
#include <ffdl/job/findings.h>
#include <ffdl/stacks.h>

static char *summarize(const struct view *view, const struct member **odd) {
    static const struct places none;
    autofree struct pod_places *pods = allocate((view->members.count + 1) * sizeof *pods);
    FOR_EACH (member, view->members) {
        const struct report *report = bound_report(view, member);
        pods[member - view->members.items] = (struct pod_places){member->group->role, member->rank + 1,
                                                                 report ? &report->stacks.places : &none};
    }
    const struct pod_places *odd_pod;
    char *text = places_describe(pods, view->members.count, &odd_pod);
    *odd = odd_pod ? &view->members.items[odd_pod - pods] : NULL;
    return text;
}

char *describe_stacks(const struct view *view, const struct member **odd) {
    autofree char *text = summarize(view, odd);
    const struct pod *pod = *odd ? (*odd)->pod : NULL;
    if (!pod || !pod->node)
        return text_format("%s%s", *text ? " " : "", text);
    return text_format(" %s The first is in pod %s, on node %s.", text, (*odd)->name, pod->node);
}
