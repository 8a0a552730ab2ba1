// A TensorBoard event. The checksums around it would keep a fuzzer out, so they are tried apart.
#include <ffdl/metrics/formats.h>

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct tally tally = {.now = 1};
    if (size >= EVENT_HEADER_SIZE && event_record_size(data) == size)
        event_record_read(&tally, "", data, size);
    event_read(&tally, "train", data, size);
    autojson *record = json_parse_text(tally.series.data);
    if (tally.series.length > 0 && !json_member(record, "values"))
        abort();
    tally_clear(&tally);
    return 0;
}
