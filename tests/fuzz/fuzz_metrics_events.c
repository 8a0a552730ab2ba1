// A TensorBoard event. The checksums around it would keep a fuzzer out, so they are tried apart.
#include <ffdl/metrics/formats.h>

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct recorder recorder = {.now = 1};
    if (size >= EVENT_HEADER_SIZE && event_record_size(data) == size)
        event_record_read(&recorder, "", data, size);
    event_read(&recorder, "train", data, size);
    autojson *record = json_parse_text(recorder.series.data);
    if (recorder.series.length > 0 && !json_member(record, "values"))
        abort();
    recorder_clear(&recorder);
    return 0;
}
