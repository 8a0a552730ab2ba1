// Output is read by its shape alone; what an error means is for the operator's rules to say. Each process has
// at most one error, its last exception with those that it was raised from. So an error that was quoted, or
// caught and logged, gives way to a later one, and to output that shows that work went on. With no exception,
// the error is the command's last line.
#include "errors.h"

#include <ffdl/base/core/escape.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINE_LIMIT 400
#define MESSAGE_LINES 5 // NCCL names the cause on the fourth
#define ERROR_SIZE (ERRORS_LIMIT / 3)
#define PROCESSES_KEPT 16
#define LINES_OF_WORK 5         // after which an exception must have been caught
#define LINES_AFTER_UNCAUGHT 40 // the pod's other ranks may go on for a while
#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_." DIGITS
#define ABORTED "what():" // C++'s std::terminate, as in NCCL's watchdog

// They only say that a child has failed, or was stopped.
static const char *const launchers_exceptions[] = {"ChildFailedError",       "SignalException",
                                                   "ProcessExitedException", "ProcessRaisedException",
                                                   "CalledProcessError",     "KeyboardInterrupt"};

// What launchers and libraries add around any error.
static const char *const stock_texts[] = {"torch/distributed/elastic",
                                          "torch.distributed.elastic",
                                          "[launch.py:",
                                          "Traceback (most recent call",
                                          "terminate called",
                                          "Exception raised from",
                                          "frame #",
                                          "CUDA kernel errors might",
                                          "CUDA_LAUNCH_BLOCKING",
                                          "TORCH_USE_CUDA_DSA",
                                          "Search for `cuda",
                                          "destroy_process_group() was not",
                                          "NCCL INFO",
                                          "wandb: ",
                                          "*** ",
                                          "Aborted",
                                          "(core dumped)"};

struct process_error {
    char process[32]; // the prefix of its lines
    char text[ERROR_SIZE];
    int patience; // the lines of work that it survives
    bool has_traceback;
    size_t end; // of its message, in the output
};

struct reader {
    struct process_error errors[PROCESSES_KEPT]; // the earliest first
    size_t count;
    size_t position;                // of the end of the line that is read
    int message_lines;              // that may yet follow the latest exception
    char earlier_links[ERROR_SIZE]; // of that one's chain, which go below its message
    bool is_in_traceback, is_chained, is_ignored;
    char report_rule; // a launcher's report ends after this many rules of that character
    int report_rules;
    char last_line[LINE_LIMIT + 1];
};

void recent_output_append(struct recent_output *recent, const char *data, size_t length) {
    while (length > 0) {
        size_t at = recent->written % RECENT_OUTPUT_SIZE;
        size_t taken = LESSER(length, RECENT_OUTPUT_SIZE - at);
        memcpy(recent->bytes + at, data, taken);
        recent->written += taken;
        data += taken;
        length -= taken;
    }
}

static bool contains_any(const char *text, const char *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strstr(text, parts[i]))
            return true;
    return false;
}

// Of "[rank1]: ", torchrun's "[default0]:" and mpirun's "[1,0]<stderr>:", in any number. Open MPI 5 adds a
// space.
static size_t prefix_length(const char *line) {
    const char *rest = line;
    while (*rest == '[') {
        const char *end = rest + strcspn(rest, ": ");
        if (*end != ':' || (end[-1] != ']' && end[-1] != '>'))
            break;
        rest = end + 1 + (end[1] == ' ' && (end[-1] == '>' || text_starts_with(rest, "[rank")));
    }
    return (size_t)(rest - line);
}

// The name of the exception whose message begins on this line, or NULL.
static char *exception_name(const struct reader *reader, const char *line) {
    size_t length = strspn(line, NAME_CHARACTERS);
    if (length == 0 || (line[length] && line[length] != ':'))
        return NULL;
    const char *dot = memrchr(line, '.', length);
    const char *start = dot ? dot + 1 : line;
    autofree char *name = text_copy_bytes(start, (size_t)(line + length - start));
    bool is_named_so = isupper((unsigned char)*name) &&
                       (text_ends_with(name + 1, "Error") || text_ends_with(name + 1, "Exception"));
    return reader->is_in_traceback || is_named_so ? STEAL(name) : NULL;
}

static void add_line(char text[ERROR_SIZE], const char *line) {
    size_t length = strlen(text);
    snprintf(text + length, ERROR_SIZE - length, "%s%s", length && *line ? "\n" : "", line);
}

static void end_message(struct reader *reader) {
    if (reader->count > 0)
        add_line(reader->errors[reader->count - 1].text, reader->earlier_links);
    reader->message_lines = 0;
    *reader->earlier_links = '\0';
}

static void forget(struct reader *reader, size_t index) {
    if (index == reader->count - 1)
        end_message(reader);
    memmove(reader->errors + index, reader->errors + index + 1,
            (--reader->count - index) * sizeof *reader->errors);
}

static void note_exception(struct reader *reader, const char *process, const char *line) {
    end_message(reader);
    char earlier_links[ERROR_SIZE] = "";
    for (size_t i = reader->count; i-- > 0;) {
        bool is_same = text_equal(reader->errors[i].process, process);
        if (is_same && reader->is_chained)
            memcpy(earlier_links, reader->errors[i].text, ERROR_SIZE);
        if (!text_equal(process, ABORTED) && (is_same || !*reader->errors[i].process))
            forget(reader, i);
    }
    if (reader->count == PROCESSES_KEPT)
        return;
    // PyTorch gives a traceback its rank only if nothing caught it.
    bool is_uncaught = strstr(process, "[rank") || text_equal(process, ABORTED);
    struct process_error *error = &reader->errors[reader->count++];
    *error = (struct process_error){.patience = is_uncaught ? LINES_AFTER_UNCAUGHT : LINES_OF_WORK,
                                    .has_traceback = reader->is_in_traceback,
                                    .end = reader->position};
    snprintf(error->process, sizeof error->process, "%s", process);
    add_line(error->text, line);
    memcpy(reader->earlier_links, earlier_links, ERROR_SIZE);
    reader->message_lines = MESSAGE_LINES - 1;
}

static void note_own_line(struct reader *reader, const char *process, const char *line) {
    struct process_error *latest = reader->message_lines > 0 ? &reader->errors[reader->count - 1] : NULL;
    if (latest && text_equal(text_equal(latest->process, ABORTED) ? "" : latest->process, process)) {
        add_line(latest->text, line);
        latest->end = reader->position;
        reader->message_lines--;
    }
    snprintf(reader->last_line, sizeof reader->last_line, "%s", line);
    // Progress has numbers, and the prose of a long message seldom does.
    for (size_t i = strpbrk(line, DIGITS) ? reader->count : 0; i-- > 0;)
        if (--reader->errors[i].patience < 0)
            forget(reader, i);
}

static void begin_report(struct reader *reader, char rule, int rules) {
    reader->report_rule = rule;
    reader->report_rules = rules;
}

// A line with no indent.
static void read_statement(struct reader *reader, const char *process, const char *line) {
    autofree char *name = exception_name(reader, line);
    if (name) {
        if (text_equal(name, "ChildFailedError"))
            begin_report(reader, '=', 2);
        if (!reader->is_ignored && !contains_any(name, launchers_exceptions, COUNT_OF(launchers_exceptions)))
            note_exception(reader, process, line);
        reader->is_chained = reader->is_ignored = false;
    } else if (strstr(line, "he above exception")) {
        reader->is_chained = true;
    } else if (text_starts_with(line, "Exception ignored ") || text_starts_with(line, "Error in atexit")) {
        reader->is_ignored = true;
    } else if (text_starts_with(line, "Primary job ") || text_starts_with(line, "mpirun ") ||
               text_starts_with(line, "prterun ")) {
        begin_report(reader, '-', 1);
    } else if (!line[strspn(line, "=-")]) {
        reader->report_rules -= reader->report_rules > 0 && *line == reader->report_rule;
    } else if (!reader->report_rules && !contains_any(line, stock_texts, COUNT_OF(stock_texts))) {
        note_own_line(reader, process, line);
    }
    reader->is_in_traceback = false;
}

static void read_line(struct reader *reader, const char *whole) {
    size_t length = prefix_length(whole);
    char process[sizeof reader->errors->process];
    snprintf(process, sizeof process, "%.*s", (int)length, whole);
    const char *line = whole + length;
    const char *words = line + strspn(line, " \t");
    if (!*words) {
        end_message(reader);
    } else if (words == line) {
        read_statement(reader, process, line);
    } else if (text_starts_with(words, ABORTED)) {
        words += strlen(ABORTED);
        if (words[strspn(words, " ")])
            note_exception(reader, ABORTED, words + strspn(words, " "));
    } else {
        reader->is_in_traceback |= text_starts_with(words, "File \"");
    }
}

// As a terminal would show them.
static void read_lines(struct reader *reader, const struct recent_output *recent) {
    char line[LINE_LIMIT + 1];
    size_t length = 0;
    bool after_return = false;
    enum escape escape = ESCAPE_NONE;
    for (size_t at = recent->written - LESSER(recent->written, RECENT_OUTPUT_SIZE); at < recent->written;
         at++) {
        char byte = recent->bytes[at % RECENT_OUTPUT_SIZE];
        reader->position = at + 1;
        if (escape_take(&escape, byte) || byte == '\0')
            continue;
        if (byte == '\n') {
            line[length] = '\0';
            read_line(reader, line);
            length = 0;
        } else if (byte != '\r') {
            length = after_return ? 0 : length;
            if (length < LINE_LIMIT)
                line[length++] = byte;
        }
        after_return = byte == '\r';
    }
    line[length] = '\0';
    read_line(reader, line);
    end_message(reader);
}

// Ranks that fail alike differ only in their numbers.
static bool are_alike(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (!*a || *a != *b)
            return *a == *b;
    }
}

static void copy_printable(char text[ERRORS_LIMIT + 1], const char *found, size_t length) {
    autofree char *printable = text_printable(found, length, ERRORS_LIMIT);
    memcpy(text, printable, strlen(printable) + 1);
}

size_t find_errors(const struct recent_output *recent, char text[ERRORS_LIMIT + 1]) {
    autofree struct reader *reader = allocate(sizeof *reader);
    read_lines(reader, recent);
    autobuffer all = {0};
    for (size_t i = 0; i < reader->count; i++) {
        size_t first_alike = 0;
        while (!are_alike(reader->errors[first_alike].text, reader->errors[i].text))
            first_alike++;
        if (first_alike == i)
            buffer_printf(&all, "%s%s", all.length ? "\n\n" : "", reader->errors[i].text);
    }
    const char *found = text_or(all.data, reader->last_line);
    copy_printable(text, found, strlen(found));
    return reader->count > 0 ? reader->errors->end : recent->written;
}

void find_last_traceback(const struct recent_output *recent, char text[ERRORS_LIMIT + 1]) {
    autofree struct reader *reader = allocate(sizeof *reader);
    read_lines(reader, recent);
    const char *found = "";
    for (size_t i = 0; i < reader->count; i++)
        found = reader->errors[i].has_traceback ? reader->errors[i].text : found;
    copy_printable(text, found, strcspn(found, "\n"));
}
