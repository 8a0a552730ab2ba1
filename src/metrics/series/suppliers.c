// One loss may be printed, drawn beside a bar and logged in two files. It is taken from one of them.
#include <ffdl/metrics/series/recorder.h>

#include <json-c/json.h>
#include <string.h>

#define SUPPLIERS_LIMIT 128 // and as many again for losses and accuracies

static const struct field supplier_fields[] = {
    FIELD_OF(supplier, TEXT, key),
    FIELD_OF(supplier, TEXT, name),
    FIELD_OF(supplier, TEXT, source),
    FIELD_OF(supplier, INTEGER, origin),
};
const struct record_type supplier_type = RECORD_TYPE(struct supplier, supplier_fields);

static const char *below(const char *name, const char *group) {
    return group && text_starts_with(name, group) && name[strlen(group)] == '/' ? name + strlen(group) + 1
                                                                                : name;
}

// Hugging Face's Trainer prints loss and eval_loss, and logs them as train/loss and eval/loss.
static char *key_of(const char *name, const char *group) {
    if (group && !strcasestr(group, "val") && !strcasestr(group, "test"))
        name = below(name, group);
    char *key = text_copy(below(name, "train"));
    for (char *slash = key; (slash = strchr(slash, '/'));)
        *slash = '_';
    return key;
}

// A better source takes over, but not under another name or with epochs for steps: that would break the
// curve.
static bool is_taken(struct recorder *recorder, const struct sample *sample, const char *name) {
    autofree char *key = key_of(name, sample->group);
    struct supplier *known = LIST_FIND(each, recorder->suppliers, text_equal(each->key, key));
    if (!known) {
        if (recorder->suppliers.count < (size_t)SUPPLIERS_LIMIT << is_telling_metric(name))
            *LIST_APPEND(recorder->suppliers) =
                (struct supplier){STEAL(key), text_copy(name), text_copy(sample->source), sample->origin};
        return true;
    }
    if (sample->origin == known->origin && text_equal(sample->source, known->source))
        return true;
    if (!text_equal(name, known->name))
        return sample->origin == SAMPLE_STATED || known->origin == SAMPLE_STATED ||
               text_equal(name, recorder->tracked) || texts_contain(&recorder->shown, name);
    if (sample->origin >= known->origin ||
        (known->origin == SAMPLE_BY_EPOCH && sample->origin == SAMPLE_DRAWN))
        return sample->origin == SAMPLE_STATED;
    text_replace(&known->source, sample->source);
    known->origin = sample->origin;
    return true;
}

void suppliers_sift(struct recorder *recorder, const struct sample *sample) {
    autotexts repeated = {0};
    json_object_object_foreach (sample->values, name, value)
        if (value && !is_taken(recorder, sample, name))
            texts_append(&repeated, name);
    FOR_EACH (each, repeated)
        json_object_object_del(sample->values, *each);
}
