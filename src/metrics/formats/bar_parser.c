// Recognizes the bars of tqdm, Keras and Lightning, and `Epoch i/n`, in a line of output.
#include <ffdl/metrics/formats.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BAR_LINE_LIMIT (4 * KIB)
#define BAR_VALUES_LIMIT 32
#define COUNT "([0-9]{1,12}(?:\\.[0-9]{1,2})?[kMG]?)"
#define CLOCK "([0-9]{1,5}(?::[0-9]{2}){1,2})"

enum shape {
    SHAPE_EPOCH,
    SHAPE_LONE_EPOCH,
    SHAPE_TQDM,
    SHAPE_RICH,
    SHAPE_KERAS,
    SHAPE_IGNORED_NAME,
    SHAPE_IGNORED_RATE,
    SHAPE_TRAINING_NAME,
    SHAPE_PLAIN_NAME,
    SHAPE_VALUE,
    SHAPE_COUNT
};

static const char *const shapes[SHAPE_COUNT] = {
    [SHAPE_EPOCH] = "(?i)\\bepoch[ :]{0,3}[[(]? {0,6}([0-9]{1,9}) ?(?:/|of) ?([0-9]{1,9})\\b",
    // In a bar's name, whose last digits are those of its percentage.
    [SHAPE_LONE_EPOCH] = "(?i)\\bepoch[ :=]{0,3}[[(]? {0,6}([0-9]{1,9}+)[^0-9.]",
    // Epoch 2/9  ━━━━╸━━━━ 45/100 0:00:12 • 0:00:15 3.61it/s loss: 0.3
    // Both epochs count from 0, and the second is negative if there is no max_epochs.
    [SHAPE_RICH] =
        "^Epoch ([0-9]{1,9})(?:/(-?[0-9]{1,9}))? ++(?:━|╸|╺| )*+([0-9]{1,12})/([0-9]{1,12}) ++" CLOCK,
    // train:  45%|████▌     | 45/100 [00:12<00:15,  3.61it/s, loss=0.3]
    [SHAPE_TQDM] = "[0-9]%(?:\\|[^|]*+\\|)? " COUNT "/" COUNT " \\[" CLOCK "<(?:" CLOCK "|\\?)([^]]*+)\\]",
    //  5/32 [===>....] - ETA: 3s - loss: 0.3      5/32 ━━━━ 3s 9ms/step - loss: 0.3
    // 32/32 - 3s - loss: 0.3
    // Bars of downloads and of predict() look the same, but show no value.
    [SHAPE_KERAS] = "^ *+([0-9]{1,12})/([0-9]{1,12}) (?:\\[[=>.]++\\] -|(?:━)++|-) (?:ETA: )?"
                    "([0-9]{1,5}(?::[0-9]{2}){0,2})s?(?: [0-9a-z/]++)?(?: - [0-9a-z/]++)* - [^ :]++: ",
    [SHAPE_IGNORED_NAME] =
        "(?i)(?<![a-z])(?:(?:down|up)?load|fetch|extract|unzip|resolv|scan|cach|sav|writ|tokeniz|"
        "preprocess|generating|map|filter|val|valid|eval|evaluat|validat|test|predict|sanity)"
        "(?:e|ing|ion)?(?![a-z]|_|[ :=]*+[0-9]*+\\.[0-9])",
    [SHAPE_IGNORED_RATE] =
        "^, *+(?:[0-9.?]++ ?[kMGT]?(?:i?B|bytes?|examples|files)/s|[0-9.]++s/(?:i?B|files?)\\b)",
    [SHAPE_TRAINING_NAME] = "(?i)train|tun|fit|learn|optim|epoch|step|iter|batch|updat|episod|progress|loss",
    // Only plain words, since a launcher's prefix or a value says nothing of what the bar counts.
    [SHAPE_PLAIN_NAME] = "(?i)^[a-z][a-z ._-]*+: ++[0-9]*+$",
    // Lightning pads its values, as in nan.0.
    [SHAPE_VALUE] =
        "(?i)(?<![^ ,[])([a-z_][\\w/.@-]*+)(?:=|: ++)"
        "(-?(?:[0-9]++(?:\\.[0-9]*+)?+(?:e[-+]?[0-9]++)?+|nan|inf))(?:\\.0*+)?+(?![^] ,:]|:[0-9])",
};

struct bar_parser {
    pcre2_code *codes[SHAPE_COUNT];
    pcre2_match_data *match;
    const char *subject;
};

struct bar_parser *bar_parser_create(void) {
    struct bar_parser *parser = allocate(sizeof *parser);
    for (size_t i = 0; i < SHAPE_COUNT; i++) {
        int fault;
        PCRE2_SIZE offset;
        parser->codes[i] =
            pcre2_compile((PCRE2_SPTR)shapes[i], PCRE2_ZERO_TERMINATED, 0, &fault, &offset, NULL);
    }
    parser->match = pcre2_match_data_create(8, NULL);
    return parser;
}

void bar_parser_free(struct bar_parser *parser) {
    if (!parser)
        return;
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        pcre2_code_free(parser->codes[i]);
    pcre2_match_data_free(parser->match);
    free(parser);
}

static bool matches(struct bar_parser *parser, enum shape shape, const char *text, size_t length) {
    parser->subject = text;
    return pcre2_match(parser->codes[shape], (PCRE2_SPTR)text, length, 0, 0, parser->match, NULL) > 0;
}

// The text from a group's start to the end of the line.
static const char *from_group(struct bar_parser *parser, size_t group) {
    PCRE2_SIZE start = pcre2_get_ovector_pointer(parser->match)[2 * group];
    return start == PCRE2_UNSET ? "" : parser->subject + start;
}

static int64_t count_of(const char *text) {
    autofree char *digits = text_copy_bytes(text, strspn(text, "0123456789."));
    char unit = text[strlen(digits)];
    double count = strtod(digits, NULL) * (unit == 'k' ? 1e3 : unit == 'M' ? 1e6 : unit == 'G' ? 1e9 : 1);
    return (int64_t)LESSER(count + 0.5, (double)STEP_LIMIT);
}

static int64_t seconds_of(const char *clock) {
    char *rest;
    int64_t seconds = strtoll(clock, &rest, 10);
    for (int part = 0; part < 2 && *rest == ':' && strspn(rest + 1, "0123456789") == 2; part++)
        seconds = seconds * 60 + strtoll(rest + 1, &rest, 10);
    return seconds;
}

static struct steps matched_steps(struct bar_parser *parser, size_t group) {
    struct steps steps = {count_of(from_group(parser, group)), count_of(from_group(parser, group + 1))};
    return steps.done <= steps.total ? steps : (struct steps){0};
}

static void read_tqdm(struct bar_parser *parser, const char *text, struct bar_line *line) {
    struct steps steps = matched_steps(parser, 1);
    line->elapsed = seconds_of(from_group(parser, 3));
    line->remaining = seconds_of(from_group(parser, 4));
    size_t name_length = (size_t)(from_group(parser, 0) - text);
    const char *rate = from_group(parser, 5);
    if (matches(parser, SHAPE_IGNORED_RATE, rate, strlen(rate)) ||
        matches(parser, SHAPE_IGNORED_NAME, text, name_length))
        return;
    line->bar = steps;
    line->is_named_training = matches(parser, SHAPE_TRAINING_NAME, text, name_length);
    line->is_chore = !line->is_named_training && !strpbrk(rate, "=:") &&
                     matches(parser, SHAPE_PLAIN_NAME, text, name_length);
    if (line->epoch.total == 0 && matches(parser, SHAPE_LONE_EPOCH, text, name_length))
        line->lone_epoch = count_of(from_group(parser, 1)) + 1;
}

static void read_rich(struct bar_parser *parser, struct bar_line *line) {
    struct steps epoch = matched_steps(parser, 1);
    bool has_last = isdigit((unsigned char)*from_group(parser, 2));
    line->epoch = has_last ? (struct steps){epoch.done + 1, epoch.total + 1} : (struct steps){0};
    line->lone_epoch = has_last ? 0 : count_of(from_group(parser, 1)) + 1;
    line->bar = matched_steps(parser, 3);
    line->elapsed = seconds_of(from_group(parser, 5));
    line->is_lightnings = true;
}

// Keras shows the time left, and at the end the time taken.
static void read_keras(struct bar_parser *parser, struct bar_line *line) {
    line->bar = matched_steps(parser, 1);
    *(line->bar.done < line->bar.total ? &line->remaining : &line->elapsed) =
        seconds_of(from_group(parser, 3));
}

struct bar_line bar_parse(struct bar_parser *parser, struct buffer *raw_line) {
    struct bar_line line = {.is_nested = line_remove_controls(raw_line)};
    const char *text = buffer_text(raw_line);
    size_t length = LESSER(raw_line->length, BAR_LINE_LIMIT);
    if (matches(parser, SHAPE_EPOCH, text, length))
        line.epoch = matched_steps(parser, 1);
    if (memchr(text, '%', length) && matches(parser, SHAPE_TQDM, text, length))
        read_tqdm(parser, text, &line);
    else if (matches(parser, SHAPE_KERAS, text, length))
        read_keras(parser, &line);
    else if (matches(parser, SHAPE_RICH, text, length))
        read_rich(parser, &line);
    else // its tqdm bar begins with no total
        line.is_lightnings = text_starts_with(text, "Training: |") || text_starts_with(text, "Training: 0it");
    line.has_loss = line.bar.total > 0 || line.epoch.total > 0 ? strcasestr(text, "loss") != NULL
                                                               : strstr(text, "{'loss': ") != NULL;
    return line;
}

static char *copy_group(struct bar_parser *parser, size_t group) {
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(parser->match) + 2 * group;
    return text_copy_bytes(parser->subject + ends[0], ends[1] - ends[0]);
}

void bar_parse_values(struct bar_parser *parser, const char *line, struct sample *sample) {
    const char *end = line + strnlen(line, BAR_LINE_LIMIT);
    for (int count = 0; count < BAR_VALUES_LIMIT && matches(parser, SHAPE_VALUE, line, (size_t)(end - line));
         count++) {
        autofree char *name = copy_group(parser, 1), *value = copy_group(parser, 2);
        if (!text_equal(name, "v_num")) // the number of Lightning's log folder
            sample_add_value(sample, name, value_from_text(value));
        line += pcre2_get_ovector_pointer(parser->match)[1];
    }
}
