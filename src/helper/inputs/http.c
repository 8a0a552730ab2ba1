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
        .observer = &storage->progress,
    };
    return cache_has_file(storage, folder, name, sha256) || web_download(&request, error);
}

// Leaves the pin empty if the operator has been replaced by one that gives none.
static bool download_pinned(struct storage *storage, const struct load *load, char pin[COMMIT_SIZE],
                            int folder, const char *name, struct error *error) {
    if (!*pin) {
        char found[SHA256_HEX_SIZE];
        if (!download(storage, load->from, NULL, folder, name, error) ||
            !sum_file(storage, folder, name, found, error))
            return false;
        memcpy(pin, found, COMMIT_SIZE);
        if (!pin_propose(storage, load, pin, error))
            return false;
        if (!*pin || text_equal(pin, found))
            return true;
    }
    if (download(storage, load->from, pin, folder, name, error))
        return true;
    return (error->code == STORE_WRONG_CHECKSUM || error->code == STORE_NOT_FOUND) &&
           store_fail(
               error, STORE_DATA_CHANGED,
               "the server no longer has the %s that the job began with, whose SHA-256 is %s. Put that "
               "back, or submit a new job for the new file",
               name, pin);
}

static bool fetch_file(struct storage *storage, const struct load *load, int folder, const char *name,
                       struct error *error) {
    const struct source *from = load->from;
    char pin[COMMIT_SIZE] = "";
    bool needs_pin = load->is_pinned && text_is_empty(from->http.sha256);
    if (needs_pin && !pin_find(storage, load->input, pin, error))
        return false;
    if (!needs_pin || (!*pin && !operator_pins_content(storage)))
        return download(storage, from, from->http.sha256, folder, name, error);
    if (!load->snapshot)
        return download_pinned(storage, load, pin, folder, name, error);
    autoclose int snapshot = open_folder_safely(load->snapshot, true, error);
    return snapshot >= 0 && download_pinned(storage, load, pin, snapshot, name, error) &&
           cache_share_file(storage, load, snapshot, name, pin, error);
}

bool copy_from_web(struct storage *storage, const struct load *load, struct error *error) {
    autofree char *name = web_file_name(load->from->http.url);
    if (!load->unpacks)
        return fetch_file(storage, load, load->to, name, error);
    autoclose int state = open_state_folder(storage, error);
    autoclose int folder = state < 0 ? -1 : tree_open_folder(state, ARCHIVE_FOLDER, true, error);
    if (folder < 0 || !fetch_file(storage, load, folder, name, error))
        return false;
    bool is_loaded = unpack_recognizes(name) || is_unnamed_archive(folder, name)
                         ? unpack_input(storage, load, folder, name, error)
                         : tree_copy_file(folder, name, load->to, name, &storage->progress, error);
    return is_loaded && tree_remove(state, ARCHIVE_FOLDER, error);
}
