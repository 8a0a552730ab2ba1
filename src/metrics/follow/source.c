// Reads the next piece of a file that may be growing, half written, cut short or replaced.
#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_SIZE MIB // and so the longest line
#define EVENT_LIMIT (16 * MIB)
#define BARS_BACKLOG_LIMIT (8 * MIB)
#define HEADER_LIMIT (64 * KIB)
#define MARK_SIZE 256
#define TURN_MILLISECONDS 20

// One turn of reading a source.
struct turn {
    struct metrics_reader *reader;
    struct source *source;
    int file;
    int64_t size; // of the file
    int64_t deadline;
    bool is_settled; // the file is as it was a round ago
    uint8_t *piece;  // from source->offset on
    size_t length;
};

static size_t read_at(int file, uint8_t *bytes, size_t length, int64_t offset) {
    ssize_t got = TEMP_FAILURE_RETRY(pread(file, bytes, length, offset));
    return got > 0 ? (size_t)got : 0;
}

// An inode does not tell: a file can be rewritten in place, or replaced by a longer copy of itself.
static int64_t mark_of(int file, int64_t offset) {
    uint8_t bytes[2 * MARK_SIZE];
    size_t each = (size_t)LESSER(offset, MARK_SIZE);
    size_t length = read_at(file, bytes, each, 0);
    length += read_at(file, bytes + length, each, offset - (int64_t)each);
    return (int64_t)masked_crc32c(bytes, length) + 1;
}

void source_skip_to_end(struct source *source) {
    autoclose int file = open_regular_file(source->path, O_RDONLY);
    struct stat found;
    bool exists = file >= 0 ? fstat(file, &found) == 0 : errno == EACCES && lstat(source->path, &found) == 0;
    source->offset = exists ? found.st_size : 0;
    source->is_inherited = source->offset > 0;
    source->mark = file >= 0 ? mark_of(file, source->offset) : 0;
}

static void load_piece(struct turn *turn, size_t limit) {
    size_t wanted = (size_t)LESSER(turn->size - turn->source->offset, (int64_t)limit);
    turn->piece = reallocate(turn->piece, wanted, 1);
    turn->length = read_at(turn->file, turn->piece, wanted, turn->source->offset);
}

static bool is_over(const struct turn *turn) {
    return time_monotonic() > turn->deadline;
}

static void warn(const struct turn *turn, const char *cause) {
    recorder_warn(&turn->reader->recorder, turn->source->path, cause, NULL);
}

char *table_header_of(int file) {
    autofree uint8_t *start = reallocate(NULL, HEADER_LIMIT, 1);
    return table_find_header(start, read_at(file, start, HEADER_LIMIT, 0));
}

// A script that resumes may append its header again. Before the first, there may be a title.
static void take_row(struct turn *turn, const char *row) {
    struct source *source = turn->source;
    if (table_is_header(row))
        text_replace(&source->header, row);
    else if (*row && source->header && ++source->lines > source->known_lines)
        table_row_read(&turn->reader->recorder, source->path, source->header, row);
}

// A bar is not followed by anything until it is drawn again, which can take hours.
static bool offer_output(struct metrics_reader *reader, struct buffer *line, bool may_grow) {
    struct bar_line parsed = bar_parse(reader->bar_parser, line);
    parsed = reader->reads_bars ? parsed : (struct bar_line){0};
    bars_note(&reader->bars, &parsed);
    bool is_whole = !may_grow || parsed.bar.total > 0;
    if (is_whole && reader->reads_printed)
        printed_note(&reader->printed, &reader->recorder, reader->bar_parser, &reader->bars, &parsed,
                     line->data);
    return is_whole;
}

// Returns whether the line is dealt with. One that may grow is otherwise offered again.
static bool offer_line(struct turn *turn, struct buffer *line, bool may_grow) {
    struct metrics_reader *reader = turn->reader;
    if (turn->source->kind == SOURCE_JSON_LINES)
        return json_line_read(&reader->recorder, turn->source->path, line->data, may_grow);
    if (turn->source->kind == SOURCE_BARS)
        return offer_output(reader, line, may_grow);
    if (turn->source->kind == SOURCE_TABLE) {
        if (!may_grow)
            take_row(turn, line->data);
        return !may_grow;
    }
    line_remove_controls(line);
    for (size_t i = 0; !may_grow && line->length > 0 && i < reader->patterns.count; i++)
        pattern_read(&reader->patterns.items[i], &reader->windows.items[i], &reader->recorder, line->data);
    return !may_grow;
}

// Each reader of a piece moves the offset, and returns whether the file has more to give now.
static bool read_lines(struct turn *turn) {
    struct source *source = turn->source;
    // Only the latest bars matter, so a flood of output is not worked through for them.
    if (source->kind == SOURCE_BARS && turn->size - source->offset > (int64_t)BARS_BACKLOG_LIMIT) {
        source->offset = turn->size - (int64_t)PIECE_SIZE / 4;
        source->is_skipping = true;
    }
    uint8_t start[2];
    if (source->kind == SOURCE_TABLE && !source->header && source->offset > 0)
        source->header = table_header_of(turn->file);
    bool is_text_file = source->kind == SOURCE_JSON_LINES || source->kind == SOURCE_TABLE;
    size_t known = is_text_file ? read_at(turn->file, start, sizeof start, 0) : 0;
    if (known == sizeof start && !start[0] != !start[1]) { // two NULs are a hole, which is passed over
        warn(turn, "not read, because it is not text, or is UTF-16 without a byte order mark; write UTF-8");
        return false;
    }
    enum encoding encoding = encoding_of_bom(start, known);
    load_piece(turn, PIECE_SIZE);
    bool is_full = turn->length == PIECE_SIZE, has_ended = turn->reader->has_ended;
    autobuffer line = {0};
    for (size_t at = 0; at < turn->length;) {
        bool has_end;
        size_t taken = line_take(&line, &has_end, turn->piece + at, turn->length - at, encoding);
        if (taken == PIECE_SIZE && !has_end && !source->is_skipping) {
            source->is_skipping = true;
            if (source->kind != SOURCE_BARS)
                warn(turn, "skipped a line that is longer than 1 MiB");
        }
        // A dictionary waits for the step of the next bar, but only until this turn ends.
        bool is_due = turn->is_settled || has_ended || turn->reader->printed.dictionary.values;
        if (source->is_skipping)
            source->is_skipping = !has_end;
        else if (has_end)
            offer_line(turn, &line, false);
        else if (is_full || !is_due || !offer_line(turn, &line, !has_ended))
            break;
        at += taken;
        source->offset += (int64_t)taken;
        if (taken == 0)
            break;
        if (is_over(turn))
            return true;
    }
    return is_full;
}

static bool read_events(struct turn *turn) {
    struct source *source = turn->source;
    load_piece(turn, PIECE_SIZE);
    bool is_full = turn->length == PIECE_SIZE;
    for (size_t at = 0; turn->length - at >= EVENT_HEADER_SIZE;) {
        uint64_t size = event_record_size(turn->piece + at);
        if (size > (uint64_t)(turn->size - source->offset))
            return false;
        if (size > EVENT_LIMIT) {
            warn(turn, "skipped an event that is larger than 16 MiB");
            source->offset += (int64_t)size;
            return true;
        }
        if (size > turn->length - at) {
            load_piece(turn, size);
            at = 0;
            is_full = true;
            if (turn->length < size)
                return false;
        }
        bool is_sound = size > 0 && event_record_read(&turn->reader->recorder, text_or(source->run, ""),
                                                      turn->piece + at, size);
        if (!is_sound && !source->is_skipping)
            warn(turn, "skipped bytes that are not a TensorBoard event");
        source->is_skipping = !is_sound;
        // Without a header, the next record may start at any byte.
        at += GREATER(size, 1);
        source->offset += (int64_t)GREATER(size, 1);
        if (size > 0 && is_over(turn))
            return true;
    }
    return is_full;
}

// How many bytes at the file's start are those that have been read from the other.
static int64_t common_length(const struct turn *turn, const struct source *other) {
    if (other->offset <= turn->size)
        return mark_of(turn->file, other->offset) == other->mark ? other->offset : 0;
    autoclose int file = open_regular_file(other->path, O_RDONLY);
    return file >= 0 && mark_of(file, turn->size) == mark_of(turn->file, turn->size) ? turn->size : 0;
}

// Scripts copy or move their logs to the results, or into each checkpoint. Returns whether to wait for an
// original that has more to give.
static bool skip_copied(const struct turn *turn) {
    struct source *source = turn->source;
    bool is_found = source->kind == SOURCE_EVENTS || source->kind == SOURCE_TABLE;
    if (!is_found || (source->offset > 0 && !source->is_copy) || source->offset == turn->size)
        return false;
    source->is_copy = false;
    for (const struct source *other = turn->reader->sources.items; other < source; other++) {
        if (other->kind != source->kind || other->is_inherited || other->offset == 0 ||
            (source->kind == SOURCE_EVENTS && !text_ends_with(other->path, strrchr(source->path, '/'))))
            continue;
        int64_t length = common_length(turn, other);
        if (length == 0 || length < source->offset)
            continue;
        source->offset = length;
        source->is_copy = true;
        if (other->seen_size < 0 || length == turn->size)
            return length < turn->size;
    }
    return false;
}

// Another user's file may become readable later, so that counts only at the end.
static void explain_refusal(const struct turn *turn) {
    if (errno == ELOOP || errno == ENOTDIR || errno == EINVAL)
        warn(turn, "not read, because it is not a regular file or its path has a symlink");
    else if (errno != ENOENT && turn->reader->has_ended)
        warn(turn, errno == EACCES ? FORBIDDEN : strerror(errno));
}

bool source_read(struct metrics_reader *reader, struct source *source) {
    autoclose int file = open_regular_file(source->path, O_RDONLY);
    struct turn turn = {reader, source, file, .deadline = time_monotonic() + TURN_MILLISECONDS};
    struct stat found;
    if (file < 0 || fstat(file, &found) != 0) {
        explain_refusal(&turn);
        return false;
    }
    int64_t change = (int64_t)((uint64_t)found.st_ctim.tv_sec * 1000000000 + (uint64_t)found.st_ctim.tv_nsec);
    turn.size = found.st_size;
    turn.is_settled = source->seen_size == turn.size && source->seen_change == change;
    int64_t offset = source->offset;
    if (turn.size < offset || (source->mark != 0 && source->mark != mark_of(file, offset))) {
        source->known_lines = GREATER(source->known_lines, source->lines);
        source->offset = source->lines = 0;
        source->is_skipping = false;
        text_replace(&source->header, NULL);
        reader->has_changed = true;
    } else if (turn.is_settled && source->is_settled && !reader->has_ended) {
        return false;
    }
    bool has_more =
        skip_copied(&turn) || (source->kind == SOURCE_EVENTS ? read_events(&turn) : read_lines(&turn));
    printed_flush(&reader->printed, &reader->recorder);
    free_pointer(&turn.piece);
    source->mark = mark_of(file, source->offset);
    source->seen_size = has_more ? -1 : turn.size;
    source->seen_change = change;
    source->is_settled = turn.is_settled && !has_more;
    reader->has_changed |= source->offset != offset;
    return has_more;
}
