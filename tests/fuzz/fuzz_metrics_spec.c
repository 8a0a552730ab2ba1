// spec.metrics, and then the text as a pattern that is matched against itself.
#include <ffdl/metrics/follow.h>
#include <ffdl/metrics/formats.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    log_set_level("error");
    autofree char *text = text_copy_bytes(data, size);
    struct error error;
    metrics_check(text, &error);

    autojson *spec = JSON_OBJECT({"pattern", json_text(text)}, {"lines", json_integer(2)});
    struct pattern pattern = {0};
    struct recorder recorder = {.now = 1};
    autofree char *window = NULL;
    if (pattern_compile(&pattern, spec, 0, &error)) {
        pattern_read(&pattern, &window, &recorder, "step 12 loss=0.5");
        pattern_read(&pattern, &window, &recorder, text);
    }
    pattern_clear(&pattern);
    recorder_clear(&recorder);
    return 0;
}
