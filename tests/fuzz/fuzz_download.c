// Whatever stream a pod sends, a download and TensorBoard's copy keep to their folder, links included.
#include "plugin/download/download.h"
#include "plugin/tensorboard/mirror.h"
#include "require.h"

#include <ftw.h>
#include <unistd.h>

static char outer[] = "/tmp/ffdl-fuzz-XXXXXX";
static char *inner;

static void remove_folder(void) {
    rmdir(outer);
}

static int check_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
    (void)kind;
    autofree char *target = realpath(path, NULL);
    REQUIRE(position->level == 0 || (path_is_within(target ?: path, inner) && !(status->st_mode & 07000)));
    return 0;
}

static void decode(struct export_sink sink, const uint8_t *data, size_t size) {
    struct error error;
    CLEANUP(export_decoder_clear) struct export_decoder decoder = {&sink};
    export_decode(&decoder, (const char *)data, size, &error);
}

static void check_and_empty(int root) {
    struct error error;
    nftw(outer, check_entry, 16, FTW_PHYS);
    REQUIRE(tree_remove(root, "", &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int root = -1;
    struct error error;
    if (root < 0 && mkdtemp(outer)) {
        root = tree_open_root(outer, false, &error);
        inner = path_join(outer, "results");
        atexit(remove_folder);
    }
    struct download download = {inner, -1, .root = -1, .result_dir = "/results"};
    decode(download_sink(&download), data, size);
    download_finish(&download, &error);
    download_clear(&download);
    check_and_empty(root);

    struct mirror mirror = {tree_open_root(inner, true, &error)};
    struct mirror_feed feed = {&mirror};
    decode(mirror_sink(&feed), data, size);
    mirror_feed_close(&feed);
    REQUIRE(mirror.bytes <= (int64_t)size);
    close_descriptor(&mirror.root);
    texts_free(&mirror.warnings);
    check_and_empty(root);
    return 0;
}
