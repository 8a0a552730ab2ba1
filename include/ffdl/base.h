// What every module uses: memory, errors, text, files, time, logging, JSON, YAML and records.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

// ---- Memory. Allocation failure ends the process, so no caller checks for it.

#define RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))
RETURNS_MEMORY void *allocate(size_t size); // zeroed
RETURNS_MEMORY void *reallocate(void *memory, size_t count, size_t size);
void free_pointer(void *pointer_to_pointer);
void close_descriptor(int *descriptor); // and sets it to -1

#define autofree CLEANUP(free_pointer)
#define autoclose CLEANUP(close_descriptor)

// Hands over what a cleanup variable owns.
#define STEAL(pointer) \
    ({ \
        __typeof__(pointer) stolen_ = (pointer); \
        (pointer) = NULL; \
        stolen_; \
    })

// A growable array. Appending moves the items, and gives a pointer to a new zeroed one.
#define LIST_OF(type) \
    struct { \
        __typeof__(type) *items; \
        size_t count; \
    }
#define LIST_APPEND(list) \
    ((list).items = list_grow((list).items, (list).count, sizeof(*(list).items)), \
     &(list).items[(list).count++])
#define FOR_EACH(item, list) \
    for (__typeof__(*(list).items) *(item) = (list).items; (item) && (item) < (list).items + (list).count; \
         (item)++)
RETURNS_MEMORY void *list_grow(void *items, size_t count, size_t size);

// ---- Errors. A function that can fail returns false or NULL, and fills in its last parameter.

struct error {
    int code;           // an errno value or an HTTP status, where the function says so; otherwise 0
    char message[1024]; // names the bad value and, where there is one, the remedy
};

// Each returns false, so that `return error_set(...)` ends a function.
PRINTF_LIKE(2) bool error_set(struct error *error, const char *format, ...);
PRINTF_LIKE(2) bool error_from_errno(struct error *error, const char *format, ...); // "<text>: <strerror>"
PRINTF_LIKE(2) bool error_wrap(struct error *error, const char *format, ...);       // "<text>: <message>"

// ---- Buffers. Zero is an empty buffer; data ends with a NUL once anything is appended.

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_append_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_drop_front(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);
const char *buffer_text(const struct buffer *buffer); // never NULL
RETURNS_MEMORY char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
#define autobuffer CLEANUP(buffer_free) struct buffer

// ---- Text. NULL counts as the empty text wherever one is read.

char *text_copy(const char *text); // NULL stays NULL
RETURNS_MEMORY char *text_copy_bytes(const void *bytes, size_t length);
RETURNS_MEMORY PRINTF_LIKE(1) char *text_format(const char *format, ...);
RETURNS_MEMORY __attribute__((format(printf, 1, 0))) char *text_vformat(const char *format, va_list values);
RETURNS_MEMORY char *text_join(const char *first, char separator,
                               const char *second); // quicker than a format
void text_replace(char **slot, const char *text);   // frees the old text and stores a copy
bool text_is_empty(const char *text);
const char *text_or(const char *text, const char *fallback); // the fallback where text is empty
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_contains(const char *text, const char *part);
char *text_trim(char *text); // in place: removes a UTF-8 BOM, and white space at both ends
bool text_to_integer(const char *text, int64_t *number);
// Valid UTF-8 of at most `limit` bytes: invalid bytes and controls other than \n and \t become U+FFFD.
RETURNS_MEMORY char *text_printable(const void *bytes, size_t length, size_t limit);
RETURNS_MEMORY char *text_from_bytes_count(int64_t bytes); // "1.5 GiB"
// Percent-encodes all but the unreserved characters and those in `also_kept`.
RETURNS_MEMORY char *text_url_encode(const char *text, const char *also_kept);

struct texts {
    char **items;
    size_t count;
};

void texts_append(struct texts *texts, const char *text);
bool texts_contain(const struct texts *texts, const char *text);
void texts_free(struct texts *texts);
#define autotexts CLEANUP(texts_free) struct texts

// ---- Encodings

#define SHA256_HEX_SIZE 65
void hex_encode(char *text, const void *bytes, size_t length); // writes 2 * length + 1 characters
void sha256_hex(char text[SHA256_HEX_SIZE], const void *bytes, size_t length);
RETURNS_MEMORY char *base64_encode(const void *bytes, size_t length);
bool base64_decode(struct buffer *bytes, const char *text); // skips white space

enum encoding { ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG };

enum encoding encoding_detect(const uint8_t *start_of_file, size_t length); // by a BOM or a NUL in two bytes
// Gives the size of the first character, or 0 if under two bytes are left. Half of a pair is given as it is.
size_t utf16_take(uint32_t *point, const uint8_t *bytes, size_t length, enum encoding encoding);
void buffer_append_utf8(struct buffer *buffer, uint32_t point);

// ---- Paths, as text. Empty and "." components count for nothing, and ".." is a name like any other.

RETURNS_MEMORY char *path_join(const char *head, const char *tail); // absolute if the head is
RETURNS_MEMORY char *path_parent(const char *path);                 // all before the last slash, or ""
bool path_is_within(const char *path, const char *folder);          // the folder itself counts
char *path_trim_slashes(char *path);                                // in place, at its end
bool is_log_name(const char *path);     // by its last component: a file that is kept open, and only grows
bool is_nfs_leftover(const char *name); // what an NFS client makes of a file that is deleted while open

// ---- Files. error->code is errno.

bool file_read(struct buffer *content, const char *path, size_t limit, struct error *error);
bool file_write_all(int descriptor, const void *data, size_t length); // sets errno
// Readers see the old content or the new, never a part.
bool file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *error);
bool folder_create(const char *path, mode_t mode, struct error *error); // with its parents
bool is_mount_point(int parent, const char *name);                      // follows no symlink
// From the usual soft limit of 1,024 to the hard one.
void raise_descriptor_limit(void);

// ---- Time, in milliseconds. Wall-clock times count from 1970, and 0 means "never".

#define SECONDS(count) (1000 * (int64_t)(count))
int64_t time_now(void);
int64_t time_monotonic(void);
// A program can give a file any time, so this stays within 1901 to 2106, where differences cannot overflow.
int64_t time_in_nanoseconds(struct timespec time);

struct timestamp {
    char text[40];
};

struct timestamp time_format(int64_t time);       // RFC 3339, whole seconds
struct timestamp time_format_micro(int64_t time); // with the six digits of a Kubernetes MicroTime
int64_t time_parse(const char *text);             // RFC 3339; 0 if it is not

// ---- Kubernetes quantities

bool quantity_parse(const char *text, double *value); // "500m", "2", "0.5", "32Gi", "1e3"

// ---- Logging: one JSON line on stderr, as in log_info("job admitted", "job", key, "queue", name).

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

bool log_set_level(const char *name);
void log_line(enum log_level level, const char *const *texts, size_t count);
#define LOG_AT(level, ...) \
    log_line(level, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))
#define log_debug(...) LOG_AT(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) LOG_AT(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__)

// ---- JSON, on json-c. A path is keys joined by dots, and "" is the value itself.
// Readers take NULL and values of the wrong type, and then give NULL, 0 or false.

typedef struct json_object json_object;

#define JSON_DEPTH_LIMIT 100
void json_release(json_object **json);
#define autojson CLEANUP(json_release) json_object

json_object *json_parse(const char *text, size_t length, struct error *error);
json_object *json_parse_text(const char *text); // for text that we rendered ourselves; NULL if empty
const char *json_render(json_object *json);     // compact; lives until json is changed or rendered again
json_object *json_clone(json_object *json);

json_object *json_at(json_object *json, const char *path);
json_object *json_member(json_object *json, const char *key); // for keys that may hold dots
const char *json_text_at(json_object *json, const char *path);
int64_t json_integer_at(json_object *json, const char *path);
bool json_flag_at(json_object *json, const char *path);
size_t json_count(json_object *array);
json_object *json_item(json_object *array, size_t index);
json_object *json_find(json_object *array, const char *key, const char *value); // first with that member

#define JSON_FOR_EACH(item, array) \
    for (size_t item##_index = 0; item##_index < json_count(array); item##_index++) \
        for (json_object * (item) = json_item(array, item##_index); (item); (item) = NULL)

// Builders take over the values that they are given, and leave out those that are NULL.
struct json_pair {
    const char *key;
    json_object *value;
};

json_object *json_text(const char *text); // NULL for NULL
json_object *json_integer(int64_t number);
json_object *json_flag(bool flag);
json_object *json_from_pairs(const struct json_pair *pairs);
json_object *json_from_items(json_object *const *items);
void json_set(json_object *object, const char *path, json_object *value); // makes the objects on the way
void json_set_member(json_object *object, const char *key, json_object *value);
void json_append(json_object *array, json_object *value);

// Each ends its list with a marker rather than counting it, which would expand nested uses twice a level.
extern char json_end_marker;
#define JSON_OBJECT(...) json_from_pairs((struct json_pair[]){__VA_ARGS__, {NULL, NULL}})
#define JSON_ARRAY(...) json_from_items((json_object *[]){__VA_ARGS__, (json_object *)&json_end_marker})

// ---- YAML, read as JSON. UTF-8 or UTF-16, with anchors and merge keys.

#define YAML_SIZE_LIMIT (4 * MIB)
#define YAML_NODE_LIMIT 200000 // after aliases are expanded; a mapping counts as 8

// An array of the documents that are not empty. A number keeps its spelling: json-c renders 2.10 as 2.10.
json_object *yaml_parse_documents(const char *text, size_t length, struct error *error);
// The file's one document, or an empty object if it has none. Errors name the file.
json_object *yaml_read_file(const char *path, struct error *error);

// ---- Records: structs whose fields are listed once, and then read, written, copied and compared.

enum field_kind {
    FIELD_TEXT,    // char *
    FIELD_INTEGER, // int64_t
    FIELD_FLAG,    // bool
    FIELD_TIME,    // int64_t, as RFC 3339 in whole seconds
    FIELD_JSON,    // char *: any value, kept as compact text
    FIELD_TEXTS,   // struct texts
    FIELD_RECORD,  // a struct of the type `of`
    FIELD_RECORDS, // a LIST_OF that type
};

struct field {
    const char *path;
    enum field_kind kind;
    size_t offset;
    const struct record_type *of;
    bool keep_zero; // zero, false and empty values are otherwise left out of the JSON
};

struct record_type {
    size_t size;
    const struct field *fields;
    size_t field_count;
};

#define RECORD_TYPE(type, fields) \
    { sizeof(type), fields, COUNT_OF(fields) }

// Fields that the JSON lacks keep their values, so set defaults first.
void record_read(const struct record_type *type, void *record, json_object *json);
json_object *record_write(const struct record_type *type, const void *record);
void record_copy(const struct record_type *type, void *empty_target, const void *source);
bool record_equal(const struct record_type *type, const void *a, const void *b);
void record_clear(const struct record_type *type, void *record); // frees what it holds, and zeroes it
