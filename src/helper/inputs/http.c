// HTTP sources. One with no sha256 is pinned to that of the job's first download.
#include "kinds.h"

#include <ffdl/store/web.h>

#include <string.h>
#include <unistd.h>

// Forges serve archives at addresses such as /zip/main.
static bool is_unnamed_archive(int folder, const char *name) {
    struct error ignored;
    autoclose int file = tree_open_file(folder, name, NULL, &ignored);
    char start[4];
    const char *dot = strrchr(name, '.');
    bool has_extension = dot && strspn(dot + 1, "0123456789") == 0;
    return !has_extension && file >= 0 && read(file, start, sizeof start) == sizeof start &&
           (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "\x1f\x8b", 2) == 0);
}

static bool download(struct storage *storage, const struct source *from, const char *sha256, int folder,
                     const char *name, struct error *error) {
    struct web_download request = {
        .url = from->http.url,
        .sha256 = sha256,
        .ca_file = storage->setup->ca_file,
        .root = folder,
        .path = name,
        .total = &storage->transfer.total_bytes,
        .observer = &storage->watch,
    };
    return cache_has_file(storage, folder, name, sha256) || web_download(&request, error);
}

// Leaves the pin empty if the operator has been replaced by one that gives none.
static bool download_pinned(struct storage *storage, const struct placing *placing, char pin[COMMIT_SIZE],
                            int folder, const char *name, struct error *error) {
    if (!*pin) {
        char found[SHA256_HEX_SIZE];
        if (!download(storage, placing->from, NULL, folder, name, error) ||
            !sum_file(storage, folder, name, found, error))
            return false;
        memcpy(pin, found, COMMIT_SIZE);
        if (!pin_propose(storage, placing, pin, error))
            return false;
        if (!*pin || text_equal(pin, found))
            return true;
    }
    if (download(storage, placing->from, pin, folder, name, error))
        return true;
    return (error->code == STORE_WRONG_CHECKSUM || error->code == STORE_NOT_FOUND) &&
           store_fail(
               error, STORE_DATA_CHANGED,
               "the server no longer has the %s that the job began with, whose SHA-256 is %s. Put that "
               "back, or submit a new job for the new file",
               name, pin);
}

static bool fetch_file(struct storage *storage, const struct placing *placing, int folder, const char *name,
                       struct error *error) {
    const struct source *from = placing->from;
    char pin[COMMIT_SIZE] = "";
    bool needs_pin = placing->is_pinned && text_is_empty(from->http.sha256);
    if (needs_pin && !pin_find(storage, placing->input, pin, error))
        return false;
    if (!needs_pin || (!*pin && !operator_pins_content(storage)))
        return download(storage, from, from->http.sha256, folder, name, error);
    if (!placing->snapshot)
        return download_pinned(storage, placing, pin, folder, name, error);
    autoclose int snapshot = open_folder_safely(placing->snapshot, true, error);
    return snapshot >= 0 && download_pinned(storage, placing, pin, snapshot, name, error) &&
           cache_share_file(storage, placing, snapshot, name, pin, error);
}

bool copy_from_web(struct storage *storage, const struct placing *placing, struct error *error) {
    autofree char *name = web_file_name(placing->from->http.url);
    if (!placing->unpacks)
        return fetch_file(storage, placing, placing->to, name, error);
    autoclose int state = open_state_folder(storage, error);
    autoclose int folder = state < 0 ? -1 : tree_open_folder(state, ARCHIVE_FOLDER, true, error);
    if (folder < 0 || !fetch_file(storage, placing, folder, name, error))
        return false;
    bool is_placed = unpack_recognizes(name) || is_unnamed_archive(folder, name)
                         ? place_archive(storage, placing, folder, name, error)
                         : tree_copy_file(folder, name, placing->to, name, &storage->watch, error);
    return is_placed && tree_remove(state, ARCHIVE_FOLDER, error);
}
