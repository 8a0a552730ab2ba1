#include "successor.h"

#include <ffdl/job/spec/sources.h>

#include <inttypes.h>
#include <string.h>

#define STEM_LIMIT 240 // of a name's 253 characters
#define NUMBER_LIMIT 1000000

static const char *annotation(json_object *object, const char *key) {
    return json_text_at(json_member(json_at(object, "metadata.annotations"), key), "");
}

// With those, a sweep or a deployment tool would take the new job for its own, and might delete it.
static bool is_owners_label(const char *key) {
    return text_starts_with(key, "ffdl.dev/") || text_equal(key, "app.kubernetes.io/instance") ||
           text_equal(key, "app.kubernetes.io/managed-by") || text_contains(key, "argoproj.io/") ||
           text_contains(key, "fluxcd.io/") || text_starts_with(key, "applyset.kubernetes.io/");
}

static json_object *own_labels(json_object *object) {
    json_object *labels = json_at(object, "metadata.labels"), *kept = NULL;
    JSON_FOR_EACH_KEY (key, labels) {
        if (is_owners_label(key))
            continue;
        kept = kept ?: json_object_new_object();
        json_set_member(kept, key, json_clone(json_member(labels, key)));
    }
    return kept;
}

// The new job reads what the old one read, even if the job that made it is gone.
static void name_by_id(json_object *source, const struct job *old) {
    const char *name = json_text_at(source, "job.name");
    const struct pinned_source *pinned =
        LIST_FIND(each, old->status.controller.sources, name && text_equal(each->job, name));
    autojson *results = pinned ? json_parse_text(pinned->source) : NULL;
    autofree char *id = source_form(results)->path ? source_step_up(results) : NULL;
    if (id)
        json_set(source, "job.trainingID", json_text(id));
}

static void settle_dependencies(json_object *spec, const struct job *old) {
    name_by_id(json_member(spec, "code"), old);
    JSON_FOR_EACH (data, json_member(spec, "data"))
        name_by_id(data, old);
    name_by_id(json_at(spec, "checkpoint.from"), old);
    autojson *after = json_clone(json_member(spec, "after"));
    json_object_object_del(spec, "after");
    JSON_FOR_EACH (earlier, after)
        if (!status_has_source(&old->status, json_text_at(earlier, "name")))
            json_append(list_in(spec, "after"), json_clone(earlier));
}

json_object *successor_of(json_object *object, const struct job *old, struct succession how) {
    json_object *spec = json_clone(json_member(object, "spec"));
    json_object_object_del(spec, "suspend");
    settle_dependencies(spec, old);
    autojson *first_seed = annotation(object, ANNOTATION_RERUN_OF)
                               ? json_parse_text(annotation(object, ANNOTATION_FIRST_SEED))
                               : json_clone(json_at(spec, "checkpoint.from"));
    if (how.is_fresh && json_at(spec, "checkpoint.from")) {
        json_object_object_del(json_member(spec, "checkpoint"), "from");
        json_set_member(json_member(spec, "checkpoint"), "from", json_clone(first_seed));
    } else if (!how.is_fresh && (how.generation || how.has_checkpoint)) {
        json_object *job =
            JSON_OBJECT({"name", json_text(old->meta.name)}, {"trainingID", json_text(old->training_id)},
                        {"generation", how.generation ? json_integer(how.generation) : NULL});
        json_set(spec, "checkpoint.from", JSON_OBJECT({"job", job}));
    }
    json_object *annotations =
        JSON_OBJECT({ANNOTATION_RERUN_OF, json_text(old->meta.name)},
                    {ANNOTATION_RERUN_OF_ID, json_text(old->training_id)},
                    {ANNOTATION_FIRST_SEED, first_seed ? json_text(json_render(first_seed)) : NULL});
    return JSON_OBJECT(
        {"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(JOB_KIND)},
        {"metadata", JSON_OBJECT({"namespace", json_text(old->meta.namespace)},
                                 {"labels", own_labels(object)}, {"annotations", annotations})},
        {"spec", spec});
}

char *successor_name(json_object *object, int64_t tries_before) {
    const char *name = text_or(json_text_at(object, "metadata.name"), "job"), *dash = strrchr(name, '-');
    int64_t number = 0;
    bool is_numbered = annotation(object, ANNOTATION_RERUN_OF) && dash && dash[1] != '0' &&
                       text_to_integer(dash + 1, &number) && number < NUMBER_LIMIT;
    size_t length = LESSER(is_numbered ? (size_t)(dash - name) : strlen(name), STEM_LIMIT);
    while (length > 1 && name[length - 1] == '.')
        length--;
    return text_format("%.*s-%" PRId64, (int)length, name, (is_numbered ? number : 1) + 1 + tries_before);
}
