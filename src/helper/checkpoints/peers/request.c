// The JSON of a request for files.
#include <ffdl/helper/checkpoints/peers.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ID_DIGITS 16

uint64_t peer_file_id(const struct entry *entry) {
    uint64_t of_path = hash_bytes((uint64_t)entry->size, entry->path, strlen(entry->path));
    return hash_bytes(of_path, entry->checksum, strlen(entry->checksum));
}

json_object *peer_request_write(const struct peer_request *request) {
    json_object *files = JSON_ARRAY(NULL);
    for (size_t i = 0; i < request->count; i++) {
        autofree char *id = text_format("%0*" PRIx64, ID_DIGITS, request->files[i]);
        json_append(files, json_text(id));
    }
    return JSON_OBJECT({"roster", json_text(request->roster)}, {"waits", json_flag(request->waits)},
                       {"offset", json_integer(request->offset)}, {"copy", json_integer(request->copy)},
                       {"files", files});
}

bool peer_request_read(struct peer_request *empty_request, json_object *json) {
    json_object *files = json_at(json, "files");
    *empty_request = (struct peer_request){json_text_at(json, "roster"), json_flag_at(json, "waits"),
                                           json_integer_at(json, "offset"), json_integer_at(json, "copy")};
    if (!empty_request->roster || empty_request->offset < 0 || json_count(files) > PEER_REQUEST_FILES)
        return false;
    for (; empty_request->count < json_count(files); empty_request->count++) {
        const char *id = text_or(json_text_at(json_item(files, empty_request->count), ""), "");
        if (!text_is_hexadecimal(id, ID_DIGITS))
            return false;
        empty_request->files[empty_request->count] = strtoull(id, NULL, 16);
    }
    return true;
}
