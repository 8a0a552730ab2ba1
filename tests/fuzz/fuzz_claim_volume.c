// The results claim holds what a bucket would, whatever the keys. Each line puts a key, or with a leading "-"
// deletes it.
#include "require.h"

#include <ffdl/claim/volume.h>
#include <ffdl/store/checksum.h>
#include <ffdl/store/listing.h>

#include <string.h>
#include <unistd.h>

#define MOST_LINES 12

static char folder[] = "/tmp/ffdl-fuzz-XXXXXX";

static void remove_folder(void) {
    rmdir(folder);
}

// The disk would set the pace.
int fsync(int descriptor) { // NOLINT(readability-inconsistent-declaration-parameter-name)
    (void)descriptor;
    return 0;
}

static bool read_key(void *key, void *data, size_t length) {
    memcpy(data, key, length);
    return true;
}

// An object holds its own key.
static void put(int volume, char *key) {
    size_t length = strlen(key);
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, -1, (int64_t)length, 0);
    etag_sum_add(&sum, key, length);
    char md5[ETAG_SIZE];
    etag_sum_text(&sum, md5);
    struct error error;
    REQUIRE(volume_put(volume, &(struct volume_write){key},
                       &(struct volume_body){(int64_t)length, read_key, key, md5}, &error));
}

static void check(int volume, const struct texts *keys, const bool *exists) {
    struct error error;
    CLEANUP(object_page_free) struct object_page page = {0};
    REQUIRE(volume_list(volume, "job/", NULL, &page, &error));
    size_t count = 0;
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->items[i];
        char content[OBJECT_KEY_LIMIT + 1] = "";
        autoobject object;
        REQUIRE(volume_object_open(&object, volume, key, &error) == exists[i]);
        REQUIRE(LIST_ANY(entry, page.entries, text_equal(entry->key, key)) == exists[i]);
        REQUIRE(!exists[i] ||
                (read(object.descriptor, content, OBJECT_KEY_LIMIT) > 0 && text_equal(content, key)));
        count += exists[i];
    }
    REQUIRE(page.entries.count == count);
    for (size_t i = 1; i < count; i++)
        REQUIRE(strcmp(page.entries.items[i - 1].key, page.entries.items[i].key) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int volume = -1;
    struct error error;
    if (volume < 0 && mkdtemp(folder)) {
        volume = tree_open_root(folder, false, &error);
        atexit(remove_folder);
    }
    autofree char *text = text_copy_bytes(data, size);
    autotexts keys = {0};
    bool exists[MOST_LINES] = {0};
    char *rest = text;
    for (size_t lines = 0; rest && lines < MOST_LINES; lines++) {
        const char *line = strsep(&rest, "\n");
        bool deletes = *line == '-';
        autofree char *key = text_format("job/%.*s", OBJECT_KEY_LIMIT - 4, line + deletes);
        if (deletes)
            REQUIRE(volume_delete(volume, key, &error));
        else
            put(volume, key);
        if (!texts_contain(&keys, key))
            texts_append(&keys, key);
        exists[LIST_FIND(each, keys, text_equal(*each, key)) - keys.items] = !deletes;
    }
    check(volume, &keys, exists);
    REQUIRE(tree_remove(volume, "job", &error) && tree_is_empty(volume, ""));
    return 0;
}
