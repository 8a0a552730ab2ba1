// The file is HEADER and then "<state> <version> <etag> <path>\0" for each path. A record is changed in
// place.
#include "storage_ledger.h"

#include "path_table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEADER "ffdl-uploads 1\n"
#define HEADER_SIZE ((int64_t)sizeof HEADER - 1)
#define DIGITS 16
#define VERSION_AT 2
#define ETAG_AT (VERSION_AT + DIGITS + 1)
#define PATH_AT (ETAG_AT + DIGITS + 1)
#define WASTE_ALLOWED 1000 // forgotten records

struct ledger {
    int file;
    int64_t end;
    struct path_table offsets;
    size_t forgotten;
};

static bool stays_below(const char *path) {
    return *path && *path != '/' && !path_is_within(path, "..") && !text_contains(path, "/../") &&
           !text_ends_with(path, "/..");
}

static bool parse_number(const char *text, uint64_t *number) {
    *number = strtoull(text, NULL, 16);
    return strspn(text, "0123456789abcdef") == DIGITS && text[DIGITS] == ' ';
}

// Gives the record's length, or 0 if there is no sound record.
static int64_t read_record(const struct ledger *ledger, int64_t offset, struct ledger_entry *entry) {
    char record[PATH_AT + PATH_MAX];
    ssize_t length = pread(ledger->file, record, sizeof record, offset);
    const char *end = length > 0 ? memchr(record, '\0', (size_t)length) : NULL;
    if (!end || end - record <= PATH_AT || !strchr("PSF", record[0]) || !stays_below(record + PATH_AT) ||
        !parse_number(record + VERSION_AT, &entry->version) || !parse_number(record + ETAG_AT, &entry->etag))
        return 0;
    entry->state = (enum ledger_state)record[0];
    memcpy(entry->path, record + PATH_AT, (size_t)(end + 1 - record - PATH_AT));
    return end + 1 - record;
}

static bool write_failed(struct error *error) {
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    error_from_errno(error, "cannot write the list of uploaded files");
    error->code = is_full ? STORE_DISK_FULL : STORE_FILE_ERROR;
    return false;
}

static bool write_at(int file, int64_t offset, const void *data, size_t length, struct error *error) {
    return (lseek(file, offset, SEEK_SET) == offset && file_write_all(file, data, length)) ||
           write_failed(error);
}

static bool start(struct ledger *ledger, struct error *error) {
    ledger->end = HEADER_SIZE;
    return write_at(ledger->file, 0, HEADER, HEADER_SIZE, error);
}

static bool load(struct ledger *ledger, struct error *error) {
    char header[sizeof HEADER] = "";
    if (pread(ledger->file, header, HEADER_SIZE, 0) == HEADER_SIZE && text_equal(header, HEADER)) {
        struct ledger_entry entry;
        ledger->end = HEADER_SIZE;
        for (int64_t length; (length = read_record(ledger, ledger->end, &entry)) > 0; ledger->end += length) {
            path_table_add(&ledger->offsets, entry.path)->value = (uint64_t)ledger->end;
            ledger->forgotten += entry.state == LEDGER_FORGOTTEN;
        }
    } else if (!start(ledger, error)) {
        return false;
    }
    return ftruncate(ledger->file, ledger->end) == 0 || write_failed(error);
}

static bool compact(struct ledger *ledger, int folder, const char *name, struct error *error) {
    autodraft draft = {0};
    if (!tree_draft_open(&draft, folder, name, 0666, error))
        return false;
    autoledger *fresh = allocate(sizeof *fresh);
    fresh->file = fcntl(draft.descriptor, F_DUPFD_CLOEXEC, 0);
    if (!start(fresh, error))
        return false;
    struct ledger_entry entry;
    for (int64_t cursor = 0; ledger_next(ledger, &cursor, &entry);)
        if (!ledger_put(fresh, entry.path, entry.state, entry.version, entry.etag, error))
            return false;
    if (!tree_draft_commit(&draft, 0, error))
        return false;
    struct ledger old = *ledger;
    *ledger = *fresh;
    *fresh = old;
    return true;
}

struct ledger *ledger_open(int folder, const char *name, struct error *error) {
    autoledger *ledger = allocate(sizeof *ledger);
    ledger->file = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (ledger->file < 0) {
        write_failed(error);
        return NULL;
    }
    if (!load(ledger, error))
        return NULL;
    bool is_wasteful = ledger->forgotten > GREATER(WASTE_ALLOWED, ledger->offsets.count / 2);
    return !is_wasteful || compact(ledger, folder, name, error) ? STEAL(ledger) : NULL;
}

void ledger_close(struct ledger **ledger) {
    if (!*ledger)
        return;
    close_descriptor(&(*ledger)->file);
    path_table_free(&(*ledger)->offsets);
    free(STEAL(*ledger));
}

bool ledger_find(struct ledger *ledger, const char *path, struct ledger_entry *entry) {
    const struct path_slot *slot = path_table_find(&ledger->offsets, path);
    entry->is_marked = slot && slot->is_marked;
    return slot && read_record(ledger, (int64_t)slot->value, entry) > 0 && entry->state != LEDGER_FORGOTTEN;
}

bool ledger_is_stored(struct ledger *ledger, const char *path, const struct stat *status) {
    struct ledger_entry entry;
    return ledger_find(ledger, path, &entry) && entry.state == LEDGER_STORED &&
           entry.version == fingerprint_file(status);
}

bool ledger_put(struct ledger *ledger, const char *path, enum ledger_state state, uint64_t version,
                uint64_t etag, struct error *error) {
    if (!stays_below(path) || strlen(path) >= PATH_MAX)
        return store_fail(error, STORE_INVALID, "the path is too long, or leads out of its folder: %s", path);
    autofree char *record = text_format("%c %016" PRIx64 " %016" PRIx64 " %s", state, version, etag, path);
    const struct path_slot *known = path_table_find(&ledger->offsets, path);
    if (known)
        return write_at(ledger->file, (int64_t)known->value, record, PATH_AT, error);
    size_t length = strlen(record) + 1;
    if (!write_at(ledger->file, ledger->end, record, length, error))
        return false;
    path_table_add(&ledger->offsets, path)->value = (uint64_t)ledger->end;
    ledger->end += (int64_t)length;
    return true;
}

void ledger_mark(struct ledger *ledger, const char *path) {
    struct path_slot *slot = path_table_find(&ledger->offsets, path);
    if (slot)
        slot->is_marked = true;
}

bool ledger_next(struct ledger *ledger, int64_t *cursor, struct ledger_entry *entry) {
    *cursor = GREATER(*cursor, HEADER_SIZE);
    for (int64_t length; *cursor < ledger->end && (length = read_record(ledger, *cursor, entry)) > 0;) {
        *cursor += length;
        const struct path_slot *slot = path_table_find(&ledger->offsets, entry->path);
        entry->is_marked = slot && slot->is_marked;
        if (entry->state != LEDGER_FORGOTTEN)
            return true;
    }
    return false;
}
