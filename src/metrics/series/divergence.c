// Tells a run that has diverged from one whose numbers overflow now and then, as mixed precision has them do.
#include <ffdl/metrics/series/recorder.h>

#include <ctype.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define VITALS_LIMIT 16
#define NAME_LIMIT 128 // as in a report
#define LASTING_VALUES 3
#define LASTING_STEPS 10
// A loss scale may start at 2^32, and halves with each step that overflows.
#define SETTLING_STEPS 50

static const struct field vital_fields[] = {
    FIELD_OF(vital, TEXT, name),           FIELD_OF(vital, TEXT, value),
    FIELD_OF(vital, INTEGER, position),    FIELD_OF(vital, INTEGER, interval),
    FIELD_OF(vital, INTEGER, streak),      FIELD_OF(vital, INTEGER, streak_position),
    FIELD_OF(vital, INTEGER, streak_step), FIELD_OF(vital, FLAG, was_finite),
};
const struct record_type vital_type = RECORD_TYPE(struct vital, vital_fields);

// With nothing but a capital or a separator to tell it from its neighbours: "val_loss" and "valLoss".
static bool has_word(const char *name, const char *word) {
    for (const char *at = name; (at = strcasestr(at, word)); at++)
        if ((at == name || !isalpha((unsigned char)at[-1]) || isupper((unsigned char)*at)) &&
            !islower((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

// Settings and records, which may well be infinite: max_grad_norm, best_loss, loss_scale.
static bool names_a_bound(const char *name) {
    static const char *const words[] = {"best",  "min",    "max",       "clip",
                                        "scale", "scaler", "threshold", "target"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (has_word(name, words[i]))
            return true;
    return false;
}

bool names_a_loss(const char *name) {
    return (has_word(name, "loss") || has_word(name, "losses")) && !names_a_bound(name);
}

static bool names_a_norm(const char *name) {
    const char *gradient = strcasestr(name, "grad");
    return ((gradient && strcasestr(gradient, "norm")) || has_word(name, "gnorm") ||
            text_equal(name, "weight_norm")) &&
           !names_a_bound(name);
}

// A norm for each of many layers must not crowd out the loss.
static struct vital *vital_named(struct recorder *recorder, const char *whole_name) {
    bool is_loss = names_a_loss(whole_name);
    if (!is_loss && !names_a_norm(whole_name))
        return NULL;
    autofree char *name = text_printable(whole_name, strlen(whole_name), NAME_LIMIT);
    size_t of_its_kind = 0;
    FOR_EACH (vital, recorder->vitals) {
        if (text_equal(vital->name, name))
            return vital;
        of_its_kind += names_a_loss(vital->name) == is_loss;
    }
    if (of_its_kind >= VITALS_LIMIT)
        return NULL;
    struct vital *vital = LIST_APPEND(recorder->vitals);
    vital->name = STEAL(name);
    return vital;
}

static bool spells_no_finite_number(const char *text) {
    return text_equal(text, "NaN") || text_equal(text, "Infinity") || text_equal(text, "-Infinity");
}

// It has no word that makes it a part of that loss, or an evaluation's.
static bool names_the_training_loss(const char *name) {
    static const char *const words[] = {"loss", "training", "train", "total", "step", "batch", "epoch"};
    for (const char *at = name; *at;) {
        size_t length = !isalpha((unsigned char)*at);
        for (size_t i = 0; !length && i < COUNT_OF(words); i++)
            length = strncasecmp(at, words[i], strlen(words[i])) == 0 ? strlen(words[i]) : 0;
        if (!length)
            return false;
        at += length;
    }
    return names_a_loss(name);
}

// A mean over nothing is NaN too, as of an empty validation set or a term that is turned off. A model that
// had diverged would not go on to a finite training loss; but one that comes only once is the run's mean.
static bool is_suspect(const struct recorder *recorder, const struct vital *vital) {
    if (vital->streak == 0)
        return false;
    return vital->was_finite || !names_a_loss(vital->name) || names_the_training_loss(vital->name) ||
           !LIST_ANY(other, recorder->vitals,
                     other->streak == 0 && other->interval > 0 && other->position > vital->streak_position &&
                         names_the_training_loss(other->name) &&
                         strtod(text_or(other->value, ""), NULL) != 0);
}

static bool is_lasting(const struct vital *vital) {
    int64_t steps = vital->was_finite || names_a_loss(vital->name) ? LASTING_STEPS : SETTLING_STEPS;
    return vital->streak >= LASTING_VALUES &&
           GREATER(vital->position - vital->streak_position + 1, vital->streak) >= steps;
}

static void declare(struct recorder *recorder, const struct vital *vital) {
    struct divergence *divergence = &recorder->summary.divergence;
    if (divergence->metric && divergence->step <= vital->streak_step)
        return;
    text_replace(&divergence->metric, vital->name);
    text_replace(&divergence->value, vital->value);
    divergence->step = vital->streak_step;
}

// A value that a bar draws again is taken for a new one once as many steps have passed as the last one stood.
static bool is_repeat(const struct vital *vital, const struct sample *sample, const char *text) {
    int64_t passed = sample->steps.done - vital->position;
    return sample->origin == SAMPLE_DRAWN && text_equal(vital->value, text) &&
           (vital->streak == 0 || (passed >= 0 && passed < GREATER(vital->interval, 1)));
}

static void note_finite(struct recorder *recorder, struct vital *vital, const struct sample *sample,
                        double number) {
    struct metrics_summary *summary = &recorder->summary;
    vital->streak = 0;
    vital->was_finite = true;
    if (text_equal(summary->divergence.metric, vital->name))
        record_clear(&divergence_type, &summary->divergence);
    // Hugging Face's Trainer logs a loss that is NaN as 0.
    if (number == 0)
        return;
    if (!texts_contain(&summary->sound_metrics, vital->name))
        texts_append(&summary->sound_metrics, vital->name);
    recorder->finite_time = GREATER(recorder->finite_time, sample->time ? sample->time : recorder->now);
}

static void note_value(struct recorder *recorder, struct vital *vital, const struct sample *sample,
                       json_object *value) {
    const char *text = json_object_get_string(value);
    bool is_finite =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    if ((!is_finite && !spells_no_finite_number(text)) || is_repeat(vital, sample, text))
        return;
    int64_t position =
        sample->has_step ? LESSER(GREATER(sample->steps.done, 0), STEP_LIMIT) : vital->position + 1;
    vital->interval = vital->value ? position - vital->position : 0;
    vital->position = position;
    text_replace(&vital->value, text);
    if (is_finite) {
        note_finite(recorder, vital, sample, json_object_get_double(value));
    } else if (vital->streak++ == 0) {
        vital->streak_position = position;
        vital->streak_step = sample->has_step ? position : 0;
    }
}

void divergence_note(struct recorder *recorder, const struct sample *sample) {
    json_object_object_foreach (sample->values, name, value) {
        struct vital *vital = vital_named(recorder, name);
        if (vital)
            note_value(recorder, vital, sample, value);
    }
    recorder->summary.is_doubted = false;
    FOR_EACH (vital, recorder->vitals) {
        if (!is_suspect(recorder, vital))
            continue;
        recorder->summary.is_doubted = true;
        if (is_lasting(vital))
            declare(recorder, vital);
    }
}

bool divergence_is_pending(const struct recorder *recorder) {
    return !recorder->summary.divergence.metric &&
           LIST_ANY(vital, recorder->vitals, vital->streak > 0 && !names_a_loss(vital->name));
}

// Values may have lain in a buffer, so a finite one proves nothing if it came together with one that is not.
void divergence_settle(struct recorder *recorder, int64_t since) {
    struct metrics_summary *summary = &recorder->summary;
    if (!summary->is_doubted)
        summary->sound_time = GREATER(summary->sound_time, LESSER(recorder->finite_time, since));
    recorder->finite_time = 0;
}

// A command that fails may have been cut off just after an overflow, and any run may end on one.
void divergence_conclude(struct recorder *recorder, bool has_succeeded) {
    FOR_EACH (vital, recorder->vitals) {
        bool is_overflow = vital->streak == 1 && vital->was_finite && !text_equal(vital->value, "NaN");
        if (is_suspect(recorder, vital) && (names_a_loss(vital->name) || (has_succeeded && !is_overflow)))
            declare(recorder, vital);
    }
}
