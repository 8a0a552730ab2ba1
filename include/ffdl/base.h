// What every module uses: logging and encodings, with the headers of the folders below.
#pragma once

#include <ffdl/base/core/system.h>
#include <ffdl/base/json.h>

// ---- Encodings

#define SHA256_HEX_SIZE 65
void hex_encode(char *text, const void *bytes, size_t length); // writes 2 * length + 1 characters
void sha256_hex(char text[SHA256_HEX_SIZE], const void *bytes, size_t length);
RETURNS_MEMORY char *base64_encode(const void *bytes, size_t length);
bool base64_decode(struct buffer *bytes, const char *text); // skips white space

// ---- Logging: one JSON line on stderr, as in log_info("job admitted", "job", key, "queue", name).

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

bool log_set_level(const char *name);
bool log_shows(enum log_level level); // for a line that costs something to make
void log_line(enum log_level level, const char *const *texts, size_t count);
#define LOG_AT(level, ...) \
    log_line(level, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))
#define log_debug(...) LOG_AT(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) LOG_AT(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) LOG_AT(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) LOG_AT(LOG_LEVEL_ERROR, __VA_ARGS__)
