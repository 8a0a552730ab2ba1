// A peer's request for files, and the answer of a pod that has a part of the first.
// NOLINTBEGIN(bugprone-suspicious-include): fuzz targets link no program
#include "helper/checkpoints/peers/offers.c"
#include "helper/checkpoints/peers/request.c"
// NOLINTEND(bugprone-suspicious-include)
#include "require.h"

#include <sys/mman.h>

static char *locate(const void *context, const char *name) {
    (void)context;
    return path_join("/nonexistent", name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error;
    struct peer_request request;
    autojson *json = json_parse((const char *)data, size, &error);
    if (!peer_request_read(&request, json))
        return 0;
    struct entry entry = {"a", .size = 100, .mode = S_IFREG};
    struct offers *offers = offers_create();
    autoclose int part = memfd_create("part", MFD_CLOEXEC);
    offers_note_start(offers, request.roster);
    offers_list(offers, &(struct listing){&entry, 1}, (struct locator){locate});
    offers_note_part(offers, &entry, part, 50);
    request.files[0] = peer_file_id(&entry);
    CLEANUP(offered_bytes_free) struct offered_bytes bytes;
    offers_read(offers, &request, true, 0, &bytes);
    REQUIRE(bytes.file < 0 || (bytes.length > 0 && request.offset + bytes.length == 50));
    offers_free(offers);
    return 0;
}
