// Each line is an object whose "event" names a call of the sink, or is "done" or "failed".
#include <ffdl/export.h>

#include <errno.h>
#include <string.h>

#define LINE_LIMIT (256 * KIB)

static bool send_bytes(int descriptor, const void *data, size_t length, struct error *error) {
    return file_write_all(descriptor, data, length) ||
           store_fail(error, STORE_FILE_ERROR, "cannot write: %s", strerror(errno));
}

static bool send_event(int descriptor, const char *name, json_object *members, struct error *error) {
    autojson *event = members;
    json_set_member(event, "event", json_text(name));
    autofree char *line = text_format("%s\n", json_render(event));
    return send_bytes(descriptor, line, strlen(line), error);
}

static bool encode_total(void *context, int64_t files, int64_t bytes, struct error *error) {
    return send_event(*(int *)context, "total",
                      JSON_OBJECT({"files", json_integer(files)}, {"bytes", json_integer(bytes)}), error);
}

static bool encode_begin(void *context, const struct export_file *file, struct error *error) {
    return send_event(*(int *)context, "begin",
                      JSON_OBJECT({"path", json_text(file->path)}, {"size", json_integer(file->size)},
                                  {"modified", json_integer(file->modified)},
                                  {"executable", json_flag(S_ISREG(file->mode) && (file->mode & 0111))},
                                  {"mode", json_integer(file->mode)}, {"link", json_text(file->link)},
                                  {"offset", file->offset ? json_integer(file->offset) : NULL}),
                      error);
}

static bool encode_data(void *context, const void *data, size_t length, struct error *error) {
    return send_event(*(int *)context, "data", JSON_OBJECT({"bytes", json_integer((int64_t)length)}),
                      error) &&
           send_bytes(*(int *)context, data, length, error);
}

static bool encode_end(void *context, struct error *error) {
    return send_event(*(int *)context, "end", JSON_OBJECT({NULL, NULL}), error);
}

static bool encode_skip(void *context, const char *path, const char *cause, struct error *error) {
    return send_event(*(int *)context, "skip",
                      JSON_OBJECT({"path", json_text(path)}, {"cause", json_text(cause)}), error);
}

struct export_sink export_encoder(int *descriptor) {
    return (struct export_sink){encode_total, encode_begin, encode_data, encode_end, encode_skip, descriptor};
}

bool export_encode_verdict(int descriptor, const struct error *failure_or_null) {
    struct error ignored;
    return send_event(descriptor, failure_or_null ? "failed" : "done",
                      JSON_OBJECT({"cause", json_text(failure_or_null ? failure_or_null->message : NULL)}),
                      &ignored);
}

static int64_t count_at(json_object *event, const char *key) {
    return GREATER(json_integer_at(event, key), 0);
}

static bool decode_line(struct export_decoder *decoder, struct error *error) {
    const struct export_sink *sink = decoder->sink;
    autojson *event = json_parse(decoder->line.data, decoder->line.length, error);
    const char *name = decoder->is_whole ? NULL : json_text_at(event, "event");
    const char *path = json_text_at(event, "path");
    const char *cause = text_or(json_text_at(event, "cause"), "no cause is given");
    bool was_in_file = decoder->is_in_file;
    decoder->is_in_file = text_equal(name, "begin") || text_equal(name, "data");
    if (text_equal(name, "total") && !was_in_file)
        return EXPORT_TELL(sink, on_total, count_at(event, "files"), count_at(event, "bytes"), error);
    if (text_equal(name, "begin") && !was_in_file && path) {
        // An earlier helper sends no mode.
        mode_t mode = (mode_t)count_at(event, "mode")
                          ?: json_flag_at(event, "executable") ? S_IFREG | 0777
                                                               : 0;
        struct export_file file = {path, count_at(event, "size"),     count_at(event, "modified"),
                                   mode, json_text_at(event, "link"), .offset = count_at(event, "offset")};
        return EXPORT_TELL(sink, on_begin, &file, error);
    }
    if (text_equal(name, "data") && was_in_file) {
        decoder->awaited = count_at(event, "bytes");
        return true;
    }
    if (text_equal(name, "end") && was_in_file)
        return EXPORT_TELL(sink, on_end, error);
    if (text_equal(name, "skip") && path)
        return EXPORT_TELL(sink, on_skip, path, cause, error);
    if (text_equal(name, "failed"))
        return error_set(error, "%s", cause);
    if (text_equal(name, "done") && !was_in_file)
        return decoder->is_whole = true;
    return store_fail(
        error, STORE_INVALID,
        "the pod sent what `ffdl-helper export` does not; use the operator's version of the plugin");
}

bool export_decode(struct export_decoder *decoder, const char *data, size_t length, struct error *error) {
    for (size_t taken; length > 0; data += taken, length -= taken) {
        if (decoder->awaited > 0) {
            taken = LESSER(length, (size_t)decoder->awaited);
            decoder->awaited -= (int64_t)taken;
            if (!EXPORT_TELL(decoder->sink, on_data, data, taken, error))
                return false;
            continue;
        }
        const char *line_end = memchr(data, '\n', length);
        taken = line_end ? (size_t)(line_end - data) + 1 : length;
        if (decoder->line.length + taken > LINE_LIMIT)
            return store_fail(error, STORE_INVALID, "the pod sent a line of over 256 KiB");
        buffer_append(&decoder->line, data, taken);
        if (line_end && !decode_line(decoder, error))
            return false;
        if (line_end)
            buffer_clear(&decoder->line);
    }
    return true;
}

void export_decoder_clear(struct export_decoder *decoder) {
    buffer_free(&decoder->line);
}
