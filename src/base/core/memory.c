#include <ffdl/base/core/text.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *allocate(size_t size) {
    return checked(calloc(1, size ? size : 1));
}

void *reallocate(void *memory, size_t count, size_t size) {
    return checked(reallocarray(memory, count ? count : 1, size));
}

void free_pointer(void *pointer_to_pointer) {
    free(*(void **)pointer_to_pointer);
}

void close_descriptor(int *descriptor) {
    int saved = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = saved;
}

// The capacity is not stored: it is the next power of two.
void *list_grow(void *items, size_t count, size_t size) {
    if ((count & (count - 1)) == 0)
        items = reallocate(items, count * 2, size);
    memset((char *)items + count * size, 0, size);
    return items;
}
