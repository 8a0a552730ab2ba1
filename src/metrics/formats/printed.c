// Stock scripts write no metrics file, but their frameworks show values:
//   {'loss': '0.31', 'grad_norm': 'nan', 'epoch': '0.5'}                     Hugging Face's Trainer
//   Epoch 3:  45%|####     | 45/100 [00:12<00:15,  3.61it/s, loss=0.310]    Lightning, and tqdm at large
//   45/100 [====>....] - ETA: 3s - loss: 0.3100                              Keras
#include <ffdl/metrics/formats.h>

#include <json-c/json.h>
#include <string.h>

#define DICTIONARY_LIMIT (4 * KIB)
#define DRAWN_VALUES_LIMIT 64

static void record(struct recorder *recorder, struct sample *sample) {
    if (sample->values)
        recorder_add(recorder, sample);
    sample_clear(sample);
    *sample = (struct sample){0};
}

// A program prints other dictionaries too, such as its settings.
static bool has_a_loss(const struct sample *sample) {
    if (!sample->values)
        return false;
    json_object_object_foreach (sample->values, name, value) {
        const char *text = json_text_at(value, "");
        bool is_number = text ? text_equal(text, "NaN") || text_equal(text, "Infinity")
                              : !json_object_is_type(value, json_type_boolean);
        if (is_number && text_ends_with(name, "loss") && names_a_loss(name))
            return true;
    }
    return false;
}

// It may follow a launcher's prefix, or a bar that went to the other stream.
static bool read_dictionary(struct sample *sample, const char *line) {
    const char *start = strchr(line, '{');
    return start && strnlen(start, DICTIONARY_LIMIT) < DICTIONARY_LIMIT && strstr(start, "loss") &&
           json_object_read(sample, start) && has_a_loss(sample);
}

// A step that the script states goes before the bars'.
static void guess_step(struct sample *sample, const struct recorder *recorder, int64_t drawn) {
    int64_t step = recorder->stated.done > 0 ? recorder->stated.done
                   : drawn > 0               ? drawn
                                             : recorder->logged_step;
    sample->steps = (struct steps){step};
    sample->has_step = step > 0;
}

static void note_drawn(struct printed *printed, struct recorder *recorder, struct bar_parser *parser,
                       int64_t step, const char *line) {
    struct sample *drawn = &printed->drawn;
    autosample shown = {0};
    bar_parse_values(parser, line, &shown);
    if (!shown.values)
        return;
    json_object_object_foreach (shown.values, name, value)
        sample_add_value(drawn, name, json_object_get(value));
    drawn->source = "output";
    drawn->origin = SAMPLE_DRAWN;
    drawn->has_step = true;
    drawn->steps.done = step;
    if (json_object_object_length(drawn->values) >= DRAWN_VALUES_LIMIT)
        record(recorder, drawn);
}

void printed_note(struct printed *printed, struct recorder *recorder, struct bar_parser *parser,
                  const struct bars *bars, const struct bar_line *parsed, const char *line) {
    int64_t step = bars_progress(bars).done;
    autosample next = {.source = "output", .origin = SAMPLE_PRINTED};
    if (read_dictionary(&next, line)) {
        record(recorder, &printed->dictionary);
        bool has_own_step = next.has_step;
        if (!has_own_step)
            guess_step(&next, recorder, step);
        printed->dictionary = next;
        next = (struct sample){0};
        if (has_own_step)
            record(recorder, &printed->dictionary);
    } else if (parsed->bar.total > 0) {
        guess_step(&printed->dictionary, recorder, step);
        record(recorder, &printed->dictionary);
        note_drawn(printed, recorder, parser, step, line);
    }
}

void printed_flush(struct printed *printed, struct recorder *recorder) {
    record(recorder, &printed->dictionary);
    record(recorder, &printed->drawn);
}
