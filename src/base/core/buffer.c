#include <ffdl/base/core/text.h>

#include <stdlib.h>
#include <string.h>

void buffer_append(struct buffer *buffer, const void *data, size_t length) {
    size_t needed = buffer->length + length + 1;
    if (needed > buffer->capacity) {
        buffer->capacity = GREATER(needed, buffer->capacity * 2);
        buffer->data = reallocate(buffer->data, buffer->capacity, 1);
    }
    if (length > 0)
        memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, text ? strlen(text) : 0);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *text = text_vformat(format, values);
    va_end(values);
    buffer_append_text(buffer, text);
}

void buffer_drop_front(struct buffer *buffer, size_t length) {
    length = LESSER(length, buffer->length);
    if (length == 0)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

void buffer_clear(struct buffer *buffer) {
    buffer_drop_front(buffer, buffer->length);
}

const char *buffer_text(const struct buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer) {
    char *text = buffer->data ? buffer->data : allocate(1);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
