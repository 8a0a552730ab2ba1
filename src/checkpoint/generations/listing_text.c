// Listings as text. An entry is "<mode> <size> <time> <attempt> <cut> <rank> <version> <checksum> <path>
// [<link>]", with the last two percent-encoded, since a name may hold any byte.
#include <ffdl/checkpoint/generations/listing.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_LIMIT (8 * PATH_MAX)
#define CHUNK_SIZE (64 * KIB)

static void append_entry(struct buffer *text, const struct entry *entry) {
    autofree char *path = text_url_encode(entry->path, "/");
    autofree char *link = text_url_encode(entry->link, "/");
    buffer_printf(text, "%o %" PRId64 " %" PRId64 " %d %d %d %016" PRIx64 " %s %s%s%s\n", entry->mode,
                  entry->size, entry->modified, entry->attempt, entry->cut, entry->rank, entry->version,
                  text_or(entry->checksum, "-"), path, entry->link ? " " : "", link);
}

static bool flush_text(int descriptor, struct buffer *text, uint64_t *hash, struct error *error) {
    *hash = hash_bytes(*hash, text->data, text->length);
    if (!file_write_all(descriptor, text->data, text->length))
        return store_fail(error, STORE_DISK_FULL, "cannot write a listing: %s", strerror(errno));
    buffer_clear(text);
    return true;
}

bool listing_write(int descriptor, json_object *header, const struct listing *const *listings, uint64_t *hash,
                   struct error *error) {
    autobuffer text = {0};
    buffer_printf(&text, "%s\n", json_render(header));
    *hash = 0;
    for (; *listings; listings++) {
        FOR_EACH (entry, **listings) {
            append_entry(&text, entry);
            if (text.length >= CHUNK_SIZE && !flush_text(descriptor, &text, hash, error))
                return false;
        }
    }
    return flush_text(descriptor, &text, hash, error);
}

// In place. False if it would hold a NUL.
static bool decode(char *text) {
    char *end = text;
    for (const char *at = text; *at; at++) {
        if (*at != '%') {
            *end++ = *at;
            continue;
        }
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            return false;
        if (!(*end++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16)))
            return false;
        at += 2;
    }
    *end = '\0';
    return end > text && end - text < PATH_MAX;
}

static bool take_number(char **line, int base, int64_t lowest, int64_t highest, int64_t *number) {
    char *word = strsep(line, " "), *end = NULL;
    errno = 0;
    *number = word ? strtoll(word, &end, base) : 0;
    return word && end != word && !*end && errno == 0 && *number >= lowest && *number <= highest;
}

static bool parse_entry(char *line, struct entry *entry) {
    int64_t mode, attempt, cut, rank;
    if (!take_number(&line, 8, 0, UINT16_MAX, &mode) ||
        !take_number(&line, 10, 0, (int64_t)1 << 43, &entry->size) ||
        !take_number(&line, 10, INT64_MIN, INT64_MAX, &entry->modified) ||
        !take_number(&line, 10, 0, INT32_MAX, &attempt) || !take_number(&line, 10, 0, FINAL_CUT, &cut) ||
        !take_number(&line, 10, 0, UINT16_MAX, &rank))
        return false;
    const char *version = strsep(&line, " "), *checksum = strsep(&line, " ");
    entry->path = strsep(&line, " ");
    entry->link = line;
    if (!entry->path || strlen(checksum) >= sizeof entry->checksum || !decode(entry->path) ||
        !path_is_clean(entry->path) || (entry->link && !decode(entry->link)))
        return false;
    entry->mode = (uint16_t)mode;
    entry->attempt = (int32_t)attempt;
    entry->cut = (int32_t)cut;
    entry->rank = (int32_t)rank;
    entry->version = strtoull(version, NULL, 16);
    if (!text_equal(checksum, "-"))
        memcpy(entry->checksum, checksum, strlen(checksum));
    return S_ISLNK(mode) ? entry->link != NULL
                         : !entry->link && (mode == 0 || S_ISREG(mode) || S_ISDIR(mode));
}

static bool take_line(struct listing_reader *reader, struct error *error) {
    struct buffer *line = &reader->line;
    line->data[--line->length] = '\0';
    if (!reader->header) {
        reader->header = json_parse(line->data, line->length, error);
        return reader->header || store_fail(error, STORE_INVALID, "the listing has no header");
    }
    struct entry entry = {0};
    if (!parse_entry(line->data, &entry))
        return store_fail(error, STORE_INVALID, "the listing is damaged after %zu entries",
                          reader->listing->count);
    if (!listing_check_count(reader->listing->count + 1, error))
        return false;
    listing_add(reader->listing, &entry);
    return true;
}

bool listing_reader_take(void *context, const void *bytes, size_t length, struct error *error) {
    struct listing_reader *reader = context;
    for (const char *data = bytes, *end = data + length; data < end;) {
        const char *line_end = memchr(data, '\n', (size_t)(end - data));
        size_t taken = (size_t)((line_end ? line_end + 1 : end) - data);
        if (reader->line.length + taken > LINE_LIMIT)
            return store_fail(error, STORE_INVALID, "the listing has a line of over %d bytes", LINE_LIMIT);
        buffer_append(&reader->line, data, taken);
        data += taken;
        if (line_end && !take_line(reader, error))
            return false;
        if (line_end)
            buffer_clear(&reader->line);
    }
    return true;
}

bool listing_reader_end(const struct listing_reader *reader, struct error *error) {
    return (reader->header && reader->line.length == 0) ||
           store_fail(error, STORE_INVALID, "the listing is cut short");
}

void listing_reader_free(struct listing_reader *reader) {
    buffer_free(&reader->line);
    json_release(&reader->header);
}

bool listing_read(int descriptor, json_object **header, struct listing *listing, struct error *error) {
    CLEANUP(listing_reader_free) struct listing_reader reader = {listing};
    autofree char *chunk = reallocate(NULL, CHUNK_SIZE, 1);
    for (ssize_t length; (length = read(descriptor, chunk, CHUNK_SIZE)) != 0;) {
        if (length < 0)
            return store_fail(error, STORE_FILE_ERROR, "cannot read a listing: %s", strerror(errno));
        if (!listing_reader_take(&reader, chunk, (size_t)length, error))
            return false;
    }
    if (!listing_reader_end(&reader, error))
        return false;
    *header = STEAL(reader.header);
    return true;
}
