// The user's regular expressions, over a window of the output's last lines.
#include <ffdl/metrics/formats.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define PATTERN_LIMIT (4 * KIB)
#define WINDOW_LINES_LIMIT 32
#define WINDOW_LIMIT (16 * KIB)
#define MATCH_LIMIT 250000
#define MATCH_HEAP_LIMIT_KIB 4096
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

// The names are FfDL's.
static const char *const macros[][2] = {
    {"FLOAT", "[+-]?(?:(?:[0-9]+\\.?[0-9]*|\\.[0-9]+)(?:[Ee][+-]?[0-9]+)?|(?i:nan|inf(?:inity)?)\\b)"},
    {"INT", "[+-]?[0-9]+"},
    {"INT_ANY", "[+-]?(?:0[Xx][[:xdigit:]]+|[0-9]+)"},
    {"HEX", "[+-]?(?:0[Xx])?[[:xdigit:]]+"},
    {"GLOG_STAMP", "[IWEF][0-9]{4}\\s+[0-9]{2}:[0-9]{2}:[0-9]*\\.[0-9]+"},
    {"TIMESTAMP",
     "[0-9]{4}(?:-[0-9]{2}){2}[T\\x20][0-9]{2}(?::[0-9]{2}){2}(?:[.,][0-9]+)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?"},
};

static const char *macro_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(macros); i++)
        if (strlen(macros[i][0]) == length && strncmp(macros[i][0], name, length) == 0)
            return macros[i][1];
    return NULL;
}

static bool expand_macros(struct buffer *expanded, const char *text, struct error *error) {
    for (const char *at; (at = strstr(text, "%{"));) {
        const char *name = at + 2;
        int length = (int)strspn(name, WORD_CHARACTERS);
        if (strspn(name, "0123456789,") > 0) { // `%{2}` is two percent signs
            buffer_append(expanded, text, (size_t)(name - text));
            text = name;
            continue;
        }
        const char *capture = name + length + (name[length] == ':');
        int capture_length = (int)strspn(capture, WORD_CHARACTERS);
        const char *macro = macro_named(name, (size_t)length);
        if (!macro || capture[capture_length] != '}')
            return error_set(
                error,
                "%.*s is not a macro; write %%{NAME} or %%{NAME:capture}, where NAME is FLOAT, INT, "
                "INT_ANY, HEX, TIMESTAMP or GLOG_STAMP, and the capture has only letters, digits and _",
                (int)LESSER(strcspn(at, "}") + 1, 60), at);
        buffer_append(expanded, text, (size_t)(at - text));
        if (capture_length > 0)
            buffer_printf(expanded, "(?<%.*s>%s)", capture_length, capture, macro);
        else
            buffer_printf(expanded, "(?:%s)", macro);
        text = capture + capture_length + 1;
    }
    buffer_append_text(expanded, text);
    return true;
}

static pcre2_code *compile(const char *text, uint32_t options, struct error *error) {
    int fault;
    PCRE2_SIZE offset;
    options |= PCRE2_MULTILINE | PCRE2_DOTALL | PCRE2_DUPNAMES;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &fault, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR cause[200];
        pcre2_get_error_message(fault, cause, sizeof cause);
        size_t shown = LESSER(offset, 24);
        autofree char *before = text_printable(text + offset - shown, shown, 80);
        error_set(error, "%s, after `%s`", (const char *)cause, before);
    }
    return code;
}

static pcre2_code *compile_search(const char *text, struct error *error) {
    if (text_is_empty(text) || strlen(text) > PATTERN_LIMIT) {
        error_set(error, "it must have 1 to %zu bytes", PATTERN_LIMIT);
        return NULL;
    }
    autobuffer expanded = {0};
    pcre2_code *alone = expand_macros(&expanded, text, error) ? compile(expanded.data, 0, error) : NULL;
    if (!alone)
        return NULL;
    pcre2_code_free(alone);
    // PCRE2 counts the match limit anew at each starting offset, so the search is made part of one match.
    // The ending closes the group even after \Q or a comment.
    autofree char *search = text_format(".*?(?:%s\\E(?x)\n)", expanded.data);
    return compile(search, PCRE2_ANCHORED, error);
}

static size_t capture_count(const struct pattern *pattern) {
    uint32_t count;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMECOUNT, &count);
    return count;
}

static const char *capture_name(const struct pattern *pattern, size_t index) {
    uint32_t entry_size;
    const char *table;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMETABLE, (void *)&table);
    return table + index * entry_size + 2; // after the group's number
}

static bool check_references(const struct pattern *pattern, const char *map, struct error *error) {
    json_object *entries = json_member(pattern->spec, map);
    if (entries && !json_object_is_type(entries, json_type_object))
        return error_set(error, "%s.%s must map names to texts such as $loss", pattern->field, map);
    if (!entries)
        return true;
    json_object_object_foreach (entries, name, entry) {
        const char *text = json_object_get_string(entry);
        if (text_starts_with(text, "$") &&
            pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)text + 1) == PCRE2_ERROR_NOSUBSTRING)
            return error_set(error, "%s.%s.%s is %s, but the pattern has no capture of that name",
                             pattern->field, map, name, text);
    }
    return true;
}

bool pattern_compile(struct pattern *pattern, json_object *spec, size_t index, struct error *error) {
    pattern->field = text_format("spec.metrics.regex[%zu]", index);
    pattern->spec = json_object_get(spec);
    int64_t lines = json_integer_at(spec, "lines");
    if (lines < 0 || lines > WINDOW_LINES_LIMIT)
        return error_set(error, "%s.lines must be from 1 to %d", pattern->field, WINDOW_LINES_LIMIT);
    pattern->code = compile_search(json_text_at(spec, "pattern"), error);
    if (!pattern->code)
        return error_wrap(error, "%s.pattern cannot be used", pattern->field);
    if (capture_count(pattern) == 0 && !json_member(spec, "values"))
        return error_set(error, "%s.pattern captures nothing; name a value, as in `loss=%%{FLOAT:loss}`",
                         pattern->field);
    pattern->match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(pattern->limits, MATCH_LIMIT);
    pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_LIMIT_KIB);
    return check_references(pattern, "values", error) && check_references(pattern, "labels", error);
}

static char *captured(const struct pattern *pattern, const char *name) {
    PCRE2_UCHAR *text;
    PCRE2_SIZE length;
    if (pcre2_substring_get_byname(pattern->match, (PCRE2_SPTR)name, &text, &length) != 0)
        return NULL;
    char *copy = text_copy_bytes(text, length);
    pcre2_substring_free(text);
    return copy;
}

static void add_entries(struct sample *sample, const struct pattern *pattern, const char *map) {
    json_object *entries = json_member(pattern->spec, map);
    if (!entries)
        return;
    json_object_object_foreach (entries, name, entry) {
        const char *source = json_object_get_string(entry);
        autofree char *text =
            text_starts_with(source, "$") ? captured(pattern, source + 1) : text_copy(source);
        if (text_equal(map, "labels"))
            sample_add_label(sample, name, text);
        else
            sample_add_field(sample, name, value_from_text(text));
    }
}

static void record_match(const struct pattern *pattern, struct recorder *recorder) {
    autosample sample = {.source = "regex", .group = json_text_at(pattern->spec, "group")};
    for (size_t i = 0; !json_member(pattern->spec, "values") && i < capture_count(pattern); i++) {
        autofree char *text = captured(pattern, capture_name(pattern, i));
        sample_add_field(&sample, capture_name(pattern, i), value_from_text(text));
    }
    add_entries(&sample, pattern, "values");
    add_entries(&sample, pattern, "labels");
    recorder_add_stated(recorder, &sample);
}

// The end of `text` that holds at most `lines` lines and WINDOW_LIMIT bytes.
static const char *last_lines(const char *text, int64_t lines) {
    const char *end = text + strlen(text), *start = end;
    for (; lines > 0 && start > text; lines--) {
        const char *newline = memrchr(text, '\n', (size_t)(start - 1 - text));
        const char *earlier = newline ? newline + 1 : text;
        if ((size_t)(end - earlier) > WINDOW_LIMIT)
            break;
        start = earlier;
    }
    return start;
}

void pattern_read(const struct pattern *pattern, char **window, struct recorder *recorder, const char *line) {
    int64_t lines = GREATER(json_integer_at(pattern->spec, "lines"), 1);
    autofree char *joined = text_format("%s%s\n", text_or(*window, ""), line);
    const char *subject = last_lines(joined, lines);
    if (!*subject)
        recorder_warn(recorder, pattern->field, "skipped a line of output that is longer than 16 KiB", NULL);
    int result = *subject ? pcre2_match(pattern->code, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0,
                                        pattern->match, pattern->limits)
                          : PCRE2_ERROR_NOMATCH;
    if (result > 0)
        record_match(pattern, recorder);
    else if (result != PCRE2_ERROR_NOMATCH)
        recorder_warn(recorder, pattern->field,
                      "gave up on a line at the match limit; remove nested repetitions and needless `.*`",
                      line);
    text_replace(window, result > 0 ? NULL : last_lines(subject, lines - 1));
}

void pattern_clear(struct pattern *pattern) {
    free(pattern->field);
    json_release(&pattern->spec);
    pcre2_code_free(pattern->code);
    pcre2_match_data_free(pattern->match);
    pcre2_match_context_free(pattern->limits);
}
