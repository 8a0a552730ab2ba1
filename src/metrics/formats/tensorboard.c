// TensorBoard's event files: records with checksums, each holding an Event in protocol buffer encoding.
#include <ffdl/metrics/formats.h>

#include <ctype.h>
#include <string.h>

#define VALUE_LIMIT 50000               // of one event
#define LATEST_WALL_TIME 253402300800.0 // the year 10000

// Field numbers of event.proto, summary.proto, tensor.proto and tensor_shape.proto.
enum { EVENT_WALL_TIME = 1, EVENT_STEP = 2, EVENT_SUMMARY = 5, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SIMPLE = 2, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1, SHAPE_DIMENSION = 2 };
enum { TENSOR_TYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4, TENSOR_FLOATS = 5, TENSOR_DOUBLES = 6 };
enum { TYPE_FLOAT = 1, TYPE_DOUBLE = 2 };
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

struct bytes {
    const uint8_t *data; // NULL for a field that is absent
    size_t length;
};

static uint64_t little_endian(const uint8_t *bytes, size_t length) {
    uint64_t number = 0;
    while (length-- > 0)
        number = number << 8 | bytes[length];
    return number;
}

static uint32_t crc_table[256];

__attribute__((constructor)) static void fill_crc_table(void) {
    for (uint32_t byte = 0; byte < COUNT_OF(crc_table); byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
        crc_table[byte] = crc;
    }
}

uint32_t masked_crc32c(const uint8_t *bytes, size_t length) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < length; i++)
        crc = crc >> 8 ^ crc_table[(crc ^ bytes[i]) & 0xFF];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}

static bool take_varint(struct bytes *rest, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64 && rest->length > 0; shift += 7) {
        uint8_t byte = *rest->data++;
        rest->length--;
        *number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

// A field's content is the same bytes whether a repeated number is packed or not.
static bool take_field(struct bytes *rest, uint64_t *field, struct bytes *content) {
    uint64_t key, length;
    if (!take_varint(rest, &key))
        return false;
    *field = key >> 3;
    struct bytes after = *rest;
    switch (key & 7) {
    case WIRE_VARINT:
        if (!take_varint(&after, &length))
            return false;
        length = rest->length - after.length;
        break;
    case WIRE_BYTES:
        if (!take_varint(rest, &length))
            return false;
        break;
    case WIRE_64_BITS:
        length = 8;
        break;
    case WIRE_32_BITS:
        length = 4;
        break;
    default:
        return false;
    }
    if (length > rest->length)
        return false;
    *content = (struct bytes){rest->data, length};
    *rest = (struct bytes){rest->data + length, rest->length - length};
    return true;
}

static struct bytes field_of(struct bytes message, uint64_t wanted) {
    uint64_t field;
    for (struct bytes content; take_field(&message, &field, &content);)
        if (field == wanted)
            return content;
    return (struct bytes){0};
}

static uint64_t integer_of(struct bytes content) {
    uint64_t number;
    return take_varint(&content, &number) ? number : 0;
}

static double double_of(struct bytes content) {
    union {
        uint64_t bits;
        double number;
    } value = {content.length == sizeof(double) ? little_endian(content.data, sizeof(double)) : 0};
    return value.number;
}

static json_object *float_value(struct bytes content) {
    if (content.length != sizeof(float))
        return NULL;
    union {
        uint32_t bits;
        float number;
    } value = {(uint32_t)little_endian(content.data, sizeof(float))};
    return value_from_float(value.number);
}

static json_object *tensor_value(struct bytes tensor) {
    uint64_t type = integer_of(field_of(tensor, TENSOR_TYPE));
    if (field_of(field_of(tensor, TENSOR_SHAPE), SHAPE_DIMENSION).data)
        return NULL;
    struct bytes content = field_of(tensor, TENSOR_CONTENT);
    if (content.length == 0)
        content = field_of(tensor, type == TYPE_FLOAT ? TENSOR_FLOATS : TENSOR_DOUBLES);
    if (type == TYPE_DOUBLE && content.length == sizeof(double))
        return metrics_number(double_of(content));
    return type == TYPE_FLOAT ? float_value(content) : NULL;
}

// Only a tag's first value need name its plugin, so a lone number without one is a scalar too.
static json_object *scalar_of(struct bytes value) {
    struct bytes simple = field_of(value, VALUE_SIMPLE);
    if (simple.data)
        return float_value(simple);
    struct bytes plugin = field_of(field_of(field_of(value, VALUE_METADATA), METADATA_PLUGIN), PLUGIN_NAME);
    bool is_scalars =
        plugin.length == strlen("scalars") && memcmp(plugin.data, "scalars", plugin.length) == 0;
    return plugin.length > 0 && !is_scalars ? NULL : tensor_value(field_of(value, VALUE_TENSOR));
}

// A folder such as `train` tells values apart. One named for the time or a count differs in each attempt.
static const char *group_of(const char *run) {
    const char *slash = strrchr(run, '/');
    const char *folder = slash ? slash + 1 : run;
    size_t digits = 0;
    for (const char *at = folder; *at; at++)
        digits += isdigit((unsigned char)*at) != 0;
    return digits >= 8 || text_starts_with(folder, "version_") ? NULL : folder;
}

bool event_read(struct recorder *recorder, const char *run, const uint8_t *event, size_t size) {
    struct bytes message = {event, size};
    autosample sample = {
        .source = "tensorboard", .group = group_of(run), .has_step = true, .origin = SAMPLE_LOGGED};
    struct bytes summary = field_of(message, EVENT_SUMMARY), value;
    uint64_t field;
    for (size_t count = 0; summary.length > 0 && count < VALUE_LIMIT; count++) {
        if (!take_field(&summary, &field, &value))
            return false;
        struct bytes tag = field_of(value, VALUE_TAG);
        autofree char *name = text_copy_bytes(tag.data, LESSER(tag.length, KIB));
        sample_add_value(&sample, name, field == SUMMARY_VALUE ? scalar_of(value) : NULL);
    }
    if (!sample.values)
        return true;
    double wall_time = double_of(field_of(message, EVENT_WALL_TIME));
    sample.time = wall_time > 0 && wall_time < LATEST_WALL_TIME ? (int64_t)(wall_time * 1000) : 0;
    sample.steps.done = (int64_t)integer_of(field_of(message, EVENT_STEP));
    sample_add_label(&sample, "run", run);
    recorder_add_logged(recorder, &sample);
    return true;
}

uint64_t event_record_size(const uint8_t header[EVENT_HEADER_SIZE]) {
    uint64_t length = little_endian(header, 8);
    if (length >> 40 || masked_crc32c(header, 8) != little_endian(header + 8, 4))
        return 0;
    return EVENT_HEADER_SIZE + length + EVENT_FOOTER_SIZE;
}

bool event_record_read(struct recorder *recorder, const char *run, const uint8_t *record, size_t size) {
    const uint8_t *event = record + EVENT_HEADER_SIZE;
    size_t length = size - EVENT_HEADER_SIZE - EVENT_FOOTER_SIZE;
    return masked_crc32c(event, length) == little_endian(event + length, EVENT_FOOTER_SIZE) &&
           event_read(recorder, run, event, length);
}
