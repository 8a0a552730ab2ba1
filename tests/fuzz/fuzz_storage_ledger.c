// The list of uploaded files, which in a workspace the learner can write to.
// NOLINTBEGIN(bugprone-suspicious-include): fuzz targets link no program
#include "helper/path_table.c"
#include "helper/storage_ledger.c"
#include "helper/storage_paths.c"
// NOLINTEND(bugprone-suspicious-include)

static char folder[] = "/tmp/ffdl-fuzz-XXXXXX";

static void remove_folder(void) {
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int root = -1;
    struct error error;
    if (root < 0 && mkdtemp(folder)) {
        root = tree_open_root(folder, false, &error);
        atexit(remove_folder);
    }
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
