// Reads a job's results for kubectl-ffdl: in its own process, or as `ffdl-helper export` in a pod, whose
// output is a stream that the plugin decodes.
#pragma once

#include <ffdl/source.h>

#define EXPORT_VERSION 1

// Either a folder or a bucket's prefix, and which of its files are wanted.
struct export_request {
    int64_t version;
    char *volume; // a mount point; `folder` lies beneath it, with no symlink on the way
    char *folder;

    struct source bucket;
    char *secret_folder; // where its Secret is mounted
    char *ca_file;
    bool node_identity;

    char *task; // one of those below, in place of reading

    struct texts paths; // files and folders; none: everything but .ffdl/
    char *name_prefix; // if set: only the files directly in `paths` whose names begin so, and none need exist
    bool recurses;     // with name_prefix: also those in the folders beneath, but for dot folders
    // With `recurses`, of a folder: what is added to the files is sent too, until standard input ends.
    bool watches;
    bool follows;    // the first file is read as it grows, until standard input ends
    bool folders;    // they are told of too. An earlier plugin would take them for files
    char *lock_file; // held meanwhile, to keep `export wait` from ending

    int64_t size; // for EXPORT_PUT, as is the next
    char *sha256;
};

// Standard input becomes the file that `paths` names. on_total tells how much of it has come.
#define EXPORT_PUT "put"
// For the results claim as `bucket`, mounted at `volume`. Each answers with one file, which is JSON.
#define EXPORT_LIST_JOBS "listJobs"     // as volume_describe
#define EXPORT_REMOVE_JOBS "removeJobs" // those in `paths`; and then the same
#define EXPORT_FIND_PODS "findPods"     // of the bucket's job: [{"member", "attempt"}]

json_object *export_request_write(const struct export_request *request);
void export_request_clear(struct export_request *request);
#define autorequest CLEANUP(export_request_clear) struct export_request

struct export_file {
    const char *path;
    int64_t size;
    int64_t modified;
    mode_t mode;      // with the kind; 0 if it is not known
    const char *link; // a symlink's target, or NULL

    // Of a file in a bucket.
    const char *key;
    int64_t stored;

    int64_t offset; // of the bytes that follow; other than 0 only for a request that `watches`
};

// A file is on_begin, any number of on_data, and on_end. on_skip tells of one that cannot be read, in place
// of all three or of on_end. Each is optional, and returning false ends the export.
struct export_sink {
    bool (*on_total)(void *context, int64_t files, int64_t bytes, struct error *error);
    bool (*on_begin)(void *context, const struct export_file *file, struct error *error);
    bool (*on_data)(void *context, const void *data, size_t length, struct error *error);
    bool (*on_end)(void *context, struct error *error);
    bool (*on_skip)(void *context, const char *path, const char *cause, struct error *error);
    void *context;
};

#define EXPORT_TELL(sink, event, ...) (!(sink)->event || (sink)->event((sink)->context, __VA_ARGS__))

// Failures are those of files/failure.h. A path that does not exist is skipped with EXPORT_ABSENT.
#define EXPORT_ABSENT "there is no such file or folder"
#define EXPORT_CHANGED "it changed while it was read"
bool export_folder(const struct export_request *request, const struct export_sink *sink, struct error *error);
bool export_claim(const struct export_request *request, const struct export_sink *sink, struct error *error);
bool export_bucket(struct object_store *store, const struct export_request *request,
                   const struct export_sink *sink, struct error *error);

// `store` is NULL for a folder and for the results claim.
bool export_put(struct object_store *store, const struct export_request *request,
                const struct export_sink *sink, struct error *error);

// What a bucket holds, as the command left it: with the modes, times, links and folders of the pods' lists,
// and with the head generation in place of the checkpoints' plain copies.
struct export_index;

struct export_index *export_index_open(struct object_store *store, const struct export_request *request,
                                       struct error *error);
void export_index_close(struct export_index **index);
#define autoindex CLEANUP(export_index_close) struct export_index
bool export_index_is_empty(const struct export_index *index); // it has no list and no generation
// Visits what export_bucket would send. Of the sink, only on_skip is called.
typedef bool export_visit(void *context, const struct export_file *file, struct error *error);
bool export_index_visit(struct export_index *index, const struct export_request *request,
                        const struct export_sink *sink, export_visit *visit, void *context,
                        struct error *error);

// ---- The stream: lines of JSON, some of which announce raw bytes.

struct export_sink export_encoder(int *descriptor);
bool export_encode_verdict(int descriptor, const struct error *failure_or_null);

// Zero but for `sink` to begin with. What a pod sends is not trusted: the sink sees only orderly calls.
struct export_decoder {
    const struct export_sink *sink;
    bool is_whole; // the stream ended as it should

    struct buffer line;
    int64_t awaited; // raw bytes
    bool is_in_file;
};

bool export_decode(struct export_decoder *decoder, const char *data, size_t length, struct error *error);
void export_decoder_clear(struct export_decoder *decoder);

// `read REQUEST` writes the stream to standard output. `wait LOCK_FILE SECONDS` keeps a pod alive until
// nothing has been read for that long.
int export_main(int count, char **arguments);
