// Memory, lists and errors. All of base/core needs only libc, so the static agent can use it.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
// The first item that meets the condition, or NULL: LIST_FIND(pod, pods, pod->is_ready).
#define LIST_FIND(item, list, condition) \
    ({ \
        __typeof__(*(list).items) *item##_found = NULL; \
        FOR_EACH (item, list) \
            if (condition) { \
                item##_found = (item); \
                break; \
            } \
        item##_found; \
    })
#define LIST_ANY(item, list, condition) (LIST_FIND(item, list, condition) != NULL)
#define LIST_ALL(item, list, condition) (LIST_FIND(item, list, !(condition)) == NULL)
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
