// Where downloaded files go: a folder, or a tar stream. Their names come from training code, and are not
// trusted.
#pragma once

#include "progress_bar.h"

#include <ffdl/export.h>

// It gets its mode and time once its files are in it.
struct download_folder {
    char *path;
    mode_t mode;
    int64_t modified;
};

struct download {
    const char *name;   // the folder, or the top folder in the tar stream
    int tar_descriptor; // -1 for a folder
    struct progress_bar bar;

    int64_t files;
    int64_t bytes;
    int64_t unchanged; // of those files: already there
    int64_t skipped;

    struct texts absent; // paths that were asked for; one node may lack what another has
    json_object *seen;   // if set: path to time, so that of several nodes' files the newest stays
    int root;            // -1 until the first file
    struct archive *tar;
    struct temp_file temp;
    int64_t modified;
    int64_t size;
    int64_t awaited; // of that size
    bool is_dropped;

    const char *result_dir; // as the command saw it, for links that name it
    LIST_OF(struct download_folder) folders;
};

struct export_sink download_sink(struct download *download);
// In parallel, and only what differs from the folder's files. The sink is download_sink's.
bool download_bucket(struct object_store *store, const struct export_request *request,
                     const struct export_sink *sink, struct error *error);
bool download_open(struct download *download, struct error *error); // the folder or the stream, if need be
void download_apply(int descriptor, mode_t mode, int64_t modified); // each unless it is 0
bool download_finish(struct download *download, struct error *error);
void download_clear(struct download *download);
