// How a long call on files or stores fails, and how its caller watches it.
#pragma once

#include <ffdl/base.h>

// ---- Failures. Every function of files and store leaves one in error->code, and names the bucket and key,
// URL or path.

enum store_failure {
    STORE_INVALID = 1, // a bad setting, key, archive or reply
    STORE_DENIED,      // wrong or missing keys, or no permission in the store
    STORE_NO_BUCKET,
    STORE_NOT_FOUND, // no such object, URL or file
    STORE_BAD_CERTIFICATE,
    STORE_WRONG_CHECKSUM,
    STORE_DISK_FULL,        // here or in the store
    STORE_FILE_ERROR,       // a local path cannot be used: no permission, read-only, a symlink in the way
    STORE_CANCELLED,        // by the observer
    STORE_UNAVAILABLE,      // passing: the store failed in a way that only a new call can get past
    STORE_CHANGED,          // passing: the source changed or vanished while it was read
    STORE_OUTAGE,           // the store was down for longer than the observer's patience
    STORE_CONDITION_FAILED, // the key holds something else than a write was made to depend on
    STORE_DATA_CHANGED,     // a source no longer has what a job is pinned to
};

PRINTF_LIKE(3)
void store_failure_set(struct error *error, enum store_failure failure, const char *format, ...);
#define store_fail(...) (store_failure_set(__VA_ARGS__), false)
bool store_failure_passes(const struct error *error); // the same call may well work later

#define store_fail_errno(error, ...) (error_from_errno(error, __VA_ARGS__), store_classify_errno(error))

static inline bool store_classify(struct error *error, enum store_failure failure) {
    error->code = (int)failure;
    return false;
}

enum store_failure store_failure_of_errno(int number);

static inline bool store_classify_errno(struct error *error) {
    return store_classify(error, store_failure_of_errno(error->code));
}

// ---- Watching a call. The observer and each of its members are optional.

struct store_observer {
    // Called at least five times a second, with the bytes of file content that this call has moved so far.
    // Returning false cancels the call.
    bool (*progress)(void *context, int64_t bytes);
    // Called with the cause before each retry, and with NULL once a retried request has worked.
    void (*retrying)(void *context, const char *cause);
    void *context;
    int64_t
        patience;  // milliseconds for which a request may keep failing without progress; 0: until cancelled
    int64_t stall; // milliseconds of silence after which a connection is given up; 0: 30 s
    // Asked before a download from the web or a repository whose size is known. Returning false fails it.
    bool (*has_room)(void *context, int folder, int64_t bytes, struct error *error);
};

// Tells the observer how far the call is. Fails if it cancels.
bool store_report(const struct store_observer *observer, int64_t bytes, struct error *error);
