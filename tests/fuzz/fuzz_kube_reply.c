// Lists and watches: the objects must not depend on where the bytes are cut.
#include "kube/informer/splitter.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

static void look_into(struct span object) {
    static const char *const unread[] = {"a", "b.a", NULL};
    json_object_put(span_parse(object, unread));
    free(span_text(span_at(object, "b.b")));
}

static void on_object(void *objects, struct span object) {
    look_into(object);
    buffer_append(objects, object.data, object.length);
}

static void split(struct buffer *objects, enum split_kind kind, const char *data, size_t length, size_t cut) {
    struct splitter splitter = {kind, on_object, objects};
    if (splitter_feed(&splitter, data, cut))
        splitter_feed(&splitter, data + cut, length - cut);
    splitter_reset(&splitter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    look_into((struct span){(const char *)data, length});
    for (enum split_kind kind = SPLIT_EVENTS; kind <= SPLIT_ITEMS; kind++) {
        autobuffer whole = {0};
        autobuffer cut = {0};
        split(&whole, kind, (const char *)data, length, length);
        split(&cut, kind, (const char *)data, length, length / 2);
        if (whole.length != cut.length || memcmp(buffer_text(&whole), buffer_text(&cut), whole.length) != 0)
            abort();
    }
    return 0;
}
