// The list of uploaded files, which in a workspace the learner can write to, and the files in
// which frameworks name their latest checkpoint.
// NOLINTBEGIN(bugprone-suspicious-include): fuzz targets link no program
#include "helper/path_table.c"
#include "helper/storage_ledger.c"
#include "helper/storage_paths.c"
#include "helper/storage_pointers.c"
// NOLINTEND(bugprone-suspicious-include)

#include "require.h"

static char folder[] = "/tmp/ffdl-fuzz-XXXXXX";

static void remove_folder(void) {
    rmdir(folder);
}

// A pointer is left as it is, or names the restored folder.
static void check_pointer(int root, const char *name, char *restored, const char *mended, const uint8_t *data,
                          size_t size) {
    struct fetch fetch = {.root = root, .folders = &(struct texts){&restored, 1}};
    struct error error;
    autobuffer text = {0};
    REQUIRE(tree_write(root, name, data, size, &error) && pointers_mend(&fetch, &error) &&
            tree_read(root, name, &text, size + NAME_MAX, &error));
    unlinkat(root, name, 0);
    REQUIRE(text_equal(text.data, mended) ||
            (text.length == size && memcmp(buffer_text(&text), data, size) == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int root = -1;
    struct error error;
    if (root < 0 && mkdtemp(folder)) {
        root = tree_open_root(folder, false, &error);
        atexit(remove_folder);
    }
    log_set_level("error");
    check_pointer(root, DEEPSPEED_POINTER, "global_step10", "global_step10", data, size);
    check_pointer(root, MEGATRON_POINTER, "iter_0000010", "10", data, size);
    autobuffer text = {0};
    buffer_append_text(&text, HEADER);
    buffer_append(&text, data, size);
    if (!tree_write(root, "ledger", text.data, text.length, &error))
        abort();
    autoledger *ledger = ledger_open(root, "ledger", &error);
    unlinkat(root, "ledger", 0);
    struct ledger_entry entry, found;
    for (int64_t cursor = 0; ledger_next(ledger, &cursor, &entry);)
        if (!ledger_put(ledger, entry.path, LEDGER_STORED, 1, 2, &error) ||
            !ledger_find(ledger, entry.path, &found) || found.version != 1 || found.etag != 2)
            abort();
    return 0;
}
