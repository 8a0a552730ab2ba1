// Errors that carry an enum store_failure, and the observer's heartbeat.
#pragma once

#include <ffdl/store.h>

#define store_fail_errno(error, ...) (error_from_errno(error, __VA_ARGS__), store_classify_errno(error))

static inline bool store_classify(struct error *error, enum store_failure failure) {
    error->code = (int)failure;
    return false;
}

enum store_failure store_failure_of_errno(int number);

static inline bool store_classify_errno(struct error *error) {
    return store_classify(error, store_failure_of_errno(error->code));
}

// Whether the failure is of one object or file, and says nothing of the next.
bool store_failure_is_local(const struct error *error);

// Tells the observer how far the call is. Fails if it cancels.
bool store_report(const struct store_observer *observer, int64_t bytes, struct error *error);
