// Names and values, as they are spelled in the status and the series.
#include <ffdl/metrics/series/recorder.h>

#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NAME_LIMIT 512
#define TEXT_LIMIT 128

static json_object *shortest_number(double number, bool is_float) {
    if (!isfinite(number))
        return json_text(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    char text[32];
    for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (is_float ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
            break;
    }
    return json_object_new_double_s(number, text);
}

json_object *metrics_number(double number) {
    return shortest_number(number, false);
}

json_object *value_from_float(float number) {
    return shortest_number(number, true);
}

static json_object *printable_text(const char *text) {
    autofree char *printable = text_printable(text, strlen(text), TEXT_LIMIT);
    return json_text(printable);
}

json_object *value_from_text(const char *text) {
    autofree char *trimmed = text_trim(text_copy(text));
    if (text_is_empty(trimmed))
        return NULL;
    int64_t integer;
    if (text_to_integer(trimmed, &integer))
        return json_integer(integer);
    char *end;
    double number = strtod(trimmed, &end);
    return *end ? printable_text(trimmed) : metrics_number(number);
}

static void put(json_object **object, const char *group, const char *name, json_object *value) {
    if (!value || text_is_empty(name)) {
        json_object_put(value);
        return;
    }
    autofree char *whole = text_is_empty(group) ? text_copy(name) : text_format("%s/%s", group, name);
    autofree char *key = text_printable(whole, strlen(whole), NAME_LIMIT);
    *object = *object ? *object : json_object_new_object();
    json_set_member(*object, key, value);
}

void sample_add_value(struct sample *sample, const char *name, json_object *value) {
    put(&sample->values, sample->group, name, value);
}

void sample_add_label(struct sample *sample, const char *name, const char *text) {
    put(&sample->labels, NULL, name, text_is_empty(text) ? NULL : printable_text(text));
}

static bool is_count(json_object *value) {
    if (!json_object_is_type(value, json_type_int) && !json_object_is_type(value, json_type_double))
        return false;
    return json_object_get_double(value) >= 0 && json_object_get_double(value) <= (double)STEP_LIMIT;
}

void sample_add_field(struct sample *sample, const char *name, json_object *value) {
    bool is_step = strcasecmp(name, "step") == 0;
    bool is_total = strcasecmp(name, "totalSteps") == 0 || strcasecmp(name, "total_steps") == 0;
    if (!(is_step || is_total) || !is_count(value)) {
        sample_add_value(sample, name, value);
        return;
    }
    sample->has_step |= is_step;
    *(is_step ? &sample->steps.done : &sample->steps.total) = json_object_get_int64(value);
    json_object_put(value);
}

void sample_clear(struct sample *sample) {
    json_release(&sample->labels);
    json_release(&sample->values);
}
