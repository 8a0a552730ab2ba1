#include <ffdl/plugin/code.h>

#include <ffdl/files.h>

#include <stdlib.h>
#include <sys/mman.h>

bool code_begin(struct packed_code *empty_code, const char *name, struct error *error) {
    *empty_code = (struct packed_code){text_copy(text_or(name, "")), memfd_create("code", MFD_CLOEXEC)};
    return empty_code->descriptor >= 0 || error_from_errno(error, "cannot keep the code in memory");
}

// Packing adds headers, and a little to what is packed already.
bool code_append(struct packed_code *code, const void *data, size_t length, struct error *error) {
    code->size += (int64_t)length;
    if (code->size > 2 * CODE_LIMIT)
        return error_set(error, "the code is over the limit of 256 MiB");
    return file_write_all(code->descriptor, data, length) ||
           error_from_errno(error, "cannot keep the code in memory");
}

bool code_finish(struct packed_code *code, struct error *error) {
    if (code->size == 0)
        return error_set(error, "%s is missing or empty", code->name);
    void *bytes = mmap(NULL, (size_t)code->size, PROT_READ, MAP_SHARED, code->descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_from_errno(error, "cannot read the packed code");
    sha256_hex(code->sha256, bytes, (size_t)code->size);
    munmap(bytes, (size_t)code->size);
    return true;
}

void code_clear(struct packed_code *code) {
    if (code->name)
        close_descriptor(&code->descriptor);
    free(code->name);
    *code = (struct packed_code){0};
}

json_object *code_config_map(const struct packed_code *code, struct error *error) {
    autofree char *bytes = allocate((size_t)code->size);
    if (!tree_read_at(code->descriptor, bytes, (size_t)code->size, 0, error))
        return NULL;
    autofree char *encoded = base64_encode(bytes, (size_t)code->size);
    return JSON_OBJECT({"apiVersion", json_text("v1")}, {"kind", json_text("ConfigMap")},
                       {"metadata", JSON_OBJECT({NULL, NULL})},
                       {"binaryData", JSON_OBJECT({code->name, json_text(encoded)})});
}
