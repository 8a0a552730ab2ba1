// The saved listing of an input, which training code can write.
#include "helper/inputs/catalog.c" // NOLINT(bugprone-suspicious-include): fuzz targets link no program

#include <ffdl/store/s3.h>

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error;
    autocatalog catalog = {.file = tmpfile()};
    if (!catalog.file || !catalog_append_bytes(&catalog, data, size, &error) ||
        !catalog_seal(&catalog, &error))
        return 0;
    int64_t count = 0;
    for (const struct s3_object *object = catalog_first(&catalog); object; object = catalog_next(&catalog))
        count += object->size >= 0;
    if (count != catalog.objects || !catalog_was_read(&catalog, &error))
        abort();
    return 0;
}
