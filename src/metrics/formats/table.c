// Logs with a row for each step or epoch, as Lightning's and Keras's CSV loggers write them. A cell is empty
// where its step has no such value.
#include <ffdl/metrics/formats.h>

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define COLUMN_LIMIT 1000
#define TITLE_LINES_LIMIT 32
#define DIGITS "0123456789"

// The first that a table has gives its steps.
static const char *const step_names[] = {"step", "global_step", "steps", "iteration", "iter", "epoch"};

static void split(struct texts *cells, const char *line, char separator) {
    autobuffer cell = {0};
    bool is_quoted = false;
    for (const char *at = line; cells->count < COLUMN_LIMIT; at++) {
        if (!*at || (*at == separator && !is_quoted)) {
            *LIST_APPEND(*cells) = text_trim(buffer_take(&cell));
            if (!*at)
                return;
        } else if (*at == '"' && !(is_quoted && at[1] == '"')) {
            is_quoted = !is_quoted;
        } else {
            buffer_append(&cell, at += *at == '"', 1);
        }
    }
}

struct columns {
    struct texts names;
    char separator;
    char **step; // NULL if there is none
};

static void columns_clear(struct columns *columns) {
    texts_free(&columns->names);
}

#define autocolumns CLEANUP(columns_clear) struct columns

// The separator is the one that sets a name of steps apart.
static struct columns columns_of(const char *header) {
    struct columns columns = {0};
    for (const char *separator = ",;\t|"; *separator && !columns.step; separator++) {
        texts_free(&columns.names);
        split(&columns.names, header, columns.separator = *separator);
        for (size_t i = 0; i < COUNT_OF(step_names) && !columns.step; i++)
            columns.step = LIST_FIND(name, columns.names, strcasecmp(*name, step_names[i]) == 0);
    }
    return columns;
}

static bool is_number(const char *text) {
    char *end;
    strtod(text, &end);
    return end > text && !*end;
}

bool table_is_header(const char *line) {
    if (!strcasestr(line, "step") && !strcasestr(line, "iter") && !strcasestr(line, "epoch"))
        return false;
    autocolumns columns = columns_of(line);
    return columns.step && !LIST_ANY(name, columns.names, is_number(*name));
}

char *table_find_header(const uint8_t *start_of_file, size_t length) {
    enum encoding encoding = encoding_of_bom(start_of_file, length);
    autobuffer line = {0};
    bool has_end = true;
    for (size_t at = 0, count = 0; has_end && count < TITLE_LINES_LIMIT; count++) {
        at += line_take(&line, &has_end, start_of_file + at, length - at, encoding);
        if (has_end && table_is_header(line.data))
            return buffer_take(&line);
    }
    return NULL;
}

bool table_has_a_loss(const char *header) {
    autocolumns columns = columns_of(header);
    return LIST_ANY(name, columns.names, names_a_loss(*name) || strcasestr(*name, "accuracy"));
}

// Where semicolons part the cells, a comma is a decimal point. Elsewhere 1,234 may be a thousand: false then.
static bool mend_decimal_comma(char *cell, char separator) {
    char *whole = cell + (*cell == '-'), *comma = whole + strspn(whole, DIGITS);
    if (*comma != ',' || comma == whole)
        return true;
    bool may_part_thousands = separator != ';' && *whole != '0' && comma - whole <= 3 &&
                              strspn(comma + 1, DIGITS) == 3 && comma[4] != 'e' && comma[4] != 'E';
    *comma = '.';
    if (!is_number(cell))
        *comma = ',';
    return !may_part_thousands;
}

// Returns why a cell that is not empty cannot be read, or NULL.
static const char *read_cell(struct sample *sample, const struct columns *columns, size_t column,
                             char *cell) {
    if (column >= columns->names.count)
        return "skipped a row that has more cells than the header";
    if (!mend_decimal_comma(cell, columns->separator))
        return "skipped a row with a number such as 1,234; write 1234 or 1.234";
    const char *name = columns->names.items[column];
    bool is_step = &columns->names.items[column] == columns->step;
    double number = strtod(cell, NULL);
    if (is_step && sample->origin == SAMPLE_LOGGED && number > floor(number))
        return "skipped a row whose step is no whole number; write 1234, not 1.234";
    // A word such as n/a stands for no value, and costs the row nothing.
    if (text_ends_with(name, "loss") && !is_number(cell) && strpbrk(cell, DIGITS))
        return "skipped a row whose loss is not a plain number such as -1234.5";
    sample_add_field(sample, is_step ? "step" : name, value_from_text(cell));
    return NULL;
}

void table_row_read(struct recorder *recorder, const char *path, const char *header, const char *row) {
    autocolumns columns = columns_of(header);
    if (!columns.step || *row == '#')
        return;
    autotexts cells = {0};
    split(&cells, row, columns.separator);
    bool is_by_epoch = strcasecmp(*columns.step, "epoch") == 0;
    autosample sample = {.source = "csv", .origin = is_by_epoch ? SAMPLE_BY_EPOCH : SAMPLE_LOGGED};
    const char *fault = NULL;
    for (size_t i = 0; i < cells.count && !fault; i++)
        fault = *cells.items[i] ? read_cell(&sample, &columns, i, cells.items[i]) : NULL;
    if (!fault && sample.values && !sample.has_step)
        fault = "skipped a row that has no number for its step";
    if (fault)
        recorder_warn(recorder, path, fault, row);
    else if (sample.has_step)
        recorder_add_logged(recorder, &sample);
}
