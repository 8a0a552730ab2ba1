// The JSON of commits, and of the parts that they are made from.
#include <ffdl/checkpoint/generations.h>

#include <inttypes.h>

#define NUMBER_LIMIT ((int64_t)1 << 52)

static const struct field soundness_fields[] = {
    {"until", FIELD_INTEGER, offsetof(struct soundness, until)},
    {"doubted", FIELD_FLAG, offsetof(struct soundness, is_doubted)},
    {"diverged", FIELD_FLAG, offsetof(struct soundness, has_diverged)},
};
const struct record_type soundness_type = RECORD_TYPE(struct soundness, soundness_fields);

#define AT(member) offsetof(struct generation, member)
static const struct field generation_fields[] = {
    {"generation", FIELD_INTEGER, AT(number), .keep_zero = true},
    {"attempt", FIELD_INTEGER, AT(attempt)},
    {"time", FIELD_TIME, AT(time)},
    {"elapsed", FIELD_INTEGER, AT(elapsed)},
    {"step", FIELD_INTEGER, AT(step)},
    {"totalSteps", FIELD_INTEGER, AT(total_steps)},
    {"files", FIELD_INTEGER, AT(files)},
    {"bytes", FIELD_INTEGER, AT(bytes)},
    {"savedBytes", FIELD_INTEGER, AT(saved_bytes)},
    {"confirmedBy", FIELD_TEXT, AT(confirmed_by)},
    {"cutShort", FIELD_FLAG, AT(is_cut_short)},
    {"doubted", FIELD_FLAG, AT(is_doubted)},
    {"listing", FIELD_TEXT, AT(listing)},
    {"listingSize", FIELD_INTEGER, AT(listing_size)},
};
const struct record_type generation_type = RECORD_TYPE(struct generation, generation_fields);
#undef AT

#define AT(member) offsetof(struct commit, member)
static const struct field commit_fields[] = {
    {"version", FIELD_INTEGER, AT(version)},
    {"attempt", FIELD_INTEGER, AT(attempt)},
    {"sequence", FIELD_INTEGER, AT(sequence)},
    {"roster", FIELD_TEXT, AT(roster)},
    {"pods", FIELD_INTEGER, AT(pods)},
    {"deciders", FIELD_INTEGER, AT(deciders)},
    {"rejected", FIELD_INTEGER, AT(rejected)},
    {"saveGap", FIELD_INTEGER, AT(save_gap)},
    {"usualSave.files", FIELD_INTEGER, AT(usual_save.size.files)},
    {"usualSave.bytes", FIELD_INTEGER, AT(usual_save.size.bytes)},
    {"usualSave.names", FIELD_INTEGER, AT(usual_save.size.names)},
    {"usualSave.pods", FIELD_INTEGER, AT(usual_save.pods)},
    {"usualSave.pause", FIELD_INTEGER, AT(usual_save.pause)},
    {"usualSave.rest", FIELD_INTEGER, AT(usual_save.rest)},
    {"goingBack", FIELD_FLAG, AT(is_going_back)},
    {"setAside", FIELD_INTEGER, AT(set_aside)},
    {"restored", FIELD_INTEGER, AT(restored)},
    {"head", FIELD_INTEGER, AT(head)},
    {"cut", FIELD_INTEGER, AT(cut)},
    {"sealed", FIELD_FLAG, AT(is_sealed)},
    {"hasLosses", FIELD_FLAG, AT(has_losses)},
    {"diverged", FIELD_FLAG, AT(has_diverged)},
    {"sound", FIELD_INTEGER, AT(sound)},
    {"generations", FIELD_RECORDS, AT(generations), &generation_type},
};
const struct record_type commit_type = RECORD_TYPE(struct commit, commit_fields);
#undef AT

#define AT(member) offsetof(struct part, member)
static const struct field part_fields[] = {
    {"roster", FIELD_TEXT, AT(roster)},
    {"rank", FIELD_INTEGER, AT(rank)},
    {"step", FIELD_INTEGER, AT(step)},
    {"totalSteps", FIELD_INTEGER, AT(total_steps)},
    {"confirmedBy", FIELD_TEXT, AT(confirmed_by)},
    {"elapsed", FIELD_INTEGER, AT(elapsed)},
    {"soundness", FIELD_RECORD, AT(soundness), &soundness_type},
    {"succeeded", FIELD_FLAG, AT(has_succeeded)},
    {"killed", FIELD_FLAG, AT(was_killed)},
    {"evicted", FIELD_FLAG, AT(was_evicted)},
    {"handled", FIELD_FLAG, AT(has_handled)},
    {"accepted", FIELD_INTEGER, AT(accepted)},
    {"stored", FIELD_INTEGER, AT(stored)},
    {"marker", FIELD_INTEGER, AT(marker)},
};
const struct record_type part_type = RECORD_TYPE(struct part, part_fields);

static bool has_sane_numbers(const struct record_type *type, const void *record) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count; field++) {
        const void *slot = (const char *)record + field->offset;
        if (field->kind == FIELD_INTEGER &&
            (*(const int64_t *)slot < 0 || *(const int64_t *)slot > NUMBER_LIMIT))
            return false;
    }
    return true;
}

bool commit_parse(struct commit *empty_commit, const char *text, size_t length, struct error *error) {
    autojson *json = json_parse(text, length, error);
    int64_t version = json_integer_at(json, "version");
    if (version > COMMIT_VERSION)
        return store_fail(error, STORE_INVALID,
                          "it has format version %" PRId64
                          ", and this program reads version %d; use a newer one",
                          version, COMMIT_VERSION);
    record_read(&commit_type, empty_commit, json);
    bool is_sound = version == COMMIT_VERSION && has_sane_numbers(&commit_type, empty_commit) &&
                    commit_find(empty_commit, empty_commit->head);
    FOR_EACH (generation, empty_commit->generations)
        is_sound &= has_sane_numbers(&generation_type, generation);
    if (!is_sound)
        commit_clear(empty_commit);
    return is_sound || store_fail(error, STORE_INVALID, "it is damaged");
}

void commit_clear(struct commit *commit) {
    record_clear(&commit_type, commit);
}

const struct generation *commit_find(const struct commit *commit, int64_t number) {
    FOR_EACH (generation, commit->generations)
        if (generation->number == number)
            return generation;
    return NULL;
}
