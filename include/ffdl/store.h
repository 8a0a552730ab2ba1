// Moves files between folders, S3 buckets, HTTP servers, repositories and archives.

// Every call blocks, and runs its own parallel transfers. Use a bucket from one thread at a time: callbacks
// run on that thread, and may use the same bucket. Memory use does not grow with the size or number of files.
#pragma once

#include "ffdl/base.h"

#include <sys/stat.h>

// ---- Failures. Every function here leaves one in error->code, and names the bucket and key, URL or path.

enum store_failure {
    STORE_INVALID = 1, // a bad setting, key, archive or reply
    STORE_DENIED,      // wrong or missing keys, or no permission in the store
    STORE_NO_BUCKET,
    STORE_NOT_FOUND, // no such object, URL or file
    STORE_BAD_CERTIFICATE,
    STORE_WRONG_CHECKSUM,
    STORE_DISK_FULL,        // here or in the store
    STORE_FILE_ERROR,       // a local path cannot be used: no permission, read-only, a symlink in the way
    STORE_CANCELLED,        // by the observer
    STORE_UNAVAILABLE,      // passing: the store failed in a way that only a new call can get past
    STORE_CHANGED,          // passing: the source changed or vanished while it was read
    STORE_OUTAGE,           // the store was down for longer than the observer's patience
    STORE_CONDITION_FAILED, // the key holds something else than a write was made to depend on
    STORE_DATA_CHANGED,     // a source no longer has what a job is pinned to
};

PRINTF_LIKE(3)
void store_failure_set(struct error *error, enum store_failure failure, const char *format, ...);
#define store_fail(...) (store_failure_set(__VA_ARGS__), false)
bool store_failure_passes(const struct error *error); // the same call may well work later

// ---- Watching a call. The observer and each of its members are optional.

struct store_observer {
    // Called at least five times a second, with the bytes of file content that this call has moved so far.
    // Returning false cancels the call.
    bool (*progress)(void *context, int64_t bytes);
    // Called with the cause before each retry, and with NULL once a retried request has worked.
    void (*retrying)(void *context, const char *cause);
    void *context;
    int64_t
        patience;  // milliseconds for which a request may keep failing without progress; 0: until cancelled
    int64_t stall; // milliseconds of silence after which a connection is given up; 0: 30 s
    // Asked before a download from the web or a repository whose size is known. Returning false fails it.
    bool (*has_room)(void *context, int folder, int64_t bytes, struct error *error);
};

// ---- File trees. A root is a descriptor of a folder. Paths are relative to it, and "" is the root itself.
// No symlink is followed in any component, and ".." is refused. New files and folders obey the umask.

#define TREE_DEPTH_LIMIT 100

int tree_open_root(const char *path, bool create, struct error *error); // follows symlinks; -1 on failure
int tree_open_folder(int root, const char *path, bool create, struct error *error);
// Opens a regular file for reading; anything else, such as a FIFO, is refused. `status` is optional.
int tree_open_file(int root, const char *path, struct stat *status, struct error *error);
bool tree_stat(int root, const char *path, struct stat *status, struct error *error); // of a symlink itself
int64_t tree_modified(const struct stat *status);
bool tree_is_empty(int root, const char *path); // a folder that is absent or unreadable counts
bool tree_remove(int root, const char *path, struct error *error); // with all beneath it; absent is fine
bool tree_read(int root, const char *path, struct buffer *content, size_t limit, struct error *error);
bool tree_write(int root, const char *path, const void *data, size_t length, struct error *error); // atomic
// Fails with STORE_CHANGED if the file ends early.
bool tree_read_at(int descriptor, void *data, size_t length, int64_t offset, struct error *error);
bool tree_read_link(int root, const char *path, char *target, size_t size, struct error *error);
// Makes or replaces a symlink, whatever its target.
bool tree_link(int root, const char *path, const char *target, struct error *error);
bool link_stays_inside(const char *path, const char *target); // the root, for a symlink at that path

// A file that is written under a unique temporary name beside its final one, so that readers see all of it or
// none, and several writers can fill one folder at once.
#define TREE_DRAFT_PREFIX ".ffdl-part-"

struct tree_draft {
    int descriptor; // open for reading and writing
    int folder;
    char *path; // NULL unless the draft is open
    char name[40];
};

// Makes the folders on the way.
bool tree_draft_open(struct tree_draft *draft, int root, const char *path, mode_t mode, struct error *error);
// Renames and closes. `modified` becomes the file's time, unless it is 0.
bool tree_draft_commit(struct tree_draft *draft, int64_t modified, struct error *error);
void tree_draft_discard(struct tree_draft *draft); // harmless on a zeroed or committed draft
#define autodraft CLEANUP(tree_draft_discard) struct tree_draft

// Copies a regular file through a draft, with its execute bits and time.
bool tree_copy_file(int from_root, const char *from, int to_root, const char *to,
                    const struct store_observer *observer, struct error *error);

// Visits all beneath a folder, in no set order but each folder before its content. Drafts are among them.
struct tree_walk;

struct tree_entry {
    const char *path; // relative to the root
    const char *name; // the last component
    int folder;       // the folder that holds it, for readlinkat and its like
    struct stat status;
};

struct tree_walk *tree_walk_open(int root, const char *path, struct error *error);
// Sets *entry, which lives until the next call, or to NULL at the end. What vanishes meanwhile is left out.
bool tree_walk_next(struct tree_walk *walk, const struct tree_entry **entry, struct error *error);
void tree_walk_skip(struct tree_walk *walk); // does not enter the folder that was just visited
void tree_walk_close(struct tree_walk **walk);
#define autowalk CLEANUP(tree_walk_close) struct tree_walk

// ---- Mounted Secrets and tokens. Values are trimmed, and no message shows them.

// Leaves *value as it is if the Secret has no such key.
bool secret_find(char **value, const char *folder, const char *name, struct error *error);
char *secret_read(const char *path, struct error *error);
bool secret_tidy(char *value, const char *name, struct error *error); // refuses what cannot go in a header

// ---- S3 buckets

#define S3_KEY_LIMIT 1024

// Credentials are the first of: anonymous, access_key, secret_folder, the environment's AWS_ACCESS_KEY_ID,
// IRSA (AWS_ROLE_ARN), Pod Identity (AWS_CONTAINER_CREDENTIALS_FULL_URI). Instance metadata is never asked.
// Proxies come from http_proxy, https_proxy and no_proxy, in either letter case.
struct s3_options {
    const char *bucket;
    const char *endpoint; // empty: AWS. With no scheme: https
    const char *region;   // empty: AWS_REGION, or us-east-1. A wrong one is corrected from the store's reply
    const char *ca_file;  // PEM certificates to trust besides the system's
    bool anonymous;
    const char *access_key, *secret_key, *session_token;
    const char *secret_folder; // a mounted Secret, with a file for each AWS_* key; read again as it rotates
    const struct store_observer *observer; // copied
};

struct s3_bucket;

struct s3_bucket *s3_open(const struct s3_options *options, struct error *error); // sends nothing yet
void s3_observe(struct s3_bucket *bucket, const struct store_observer *observer); // replaces the observer
void s3_close(struct s3_bucket **bucket);
#define autobucket CLEANUP(s3_close) struct s3_bucket

// "/a/b", "a/b" and "a/b/" all give "a/b/"; "" and "/" give "".
RETURNS_MEMORY char *s3_folder_prefix(const char *prefix);
const char *s3_region_domain(const char *region); // of AWS

struct s3_object {
    const char *key;
    const char *path; // where it belongs in a folder. In a listing, the key less the prefix
    const char *etag; // without quotes
    int64_t size;
    int64_t modified;
    bool is_folder;      // a folder marker, or a common prefix of S3_LIST_CHILDREN; key and path end with "/"
    const char *version; // of S3_LIST_VERSIONS. A download then fetches that one
    bool is_deleted;     // that version is a delete marker
};

enum s3_list_mode {
    S3_LIST_ALL, // every object beneath s3_folder_prefix(prefix), in key order, less that folder's marker
    S3_LIST_CHILDREN, // one level of it: objects and folders
    S3_LIST_SOURCE, // as ALL; if that is empty, the one object that the prefix names, with its last component
                    // as the path; if there is none, STORE_NOT_FOUND
    S3_LIST_VERSIONS, // every version of what SOURCE could give, in key order and then newest first
};

struct s3_listing;

RETURNS_MEMORY struct s3_listing *s3_listing_open(struct s3_bucket *bucket, const char *prefix,
                                                  enum s3_list_mode mode);
// Sets *object, which lives until the next call, or to NULL at the end. Holds one page at a time.
bool s3_listing_next(struct s3_listing *listing, const struct s3_object **object, struct error *error);
void s3_listing_close(struct s3_listing **listing);
#define autolisting CLEANUP(s3_listing_close) struct s3_listing

// The same by callback, which returns false to fail the call with its own error.
typedef bool s3_visit(void *context, const struct s3_object *object, struct error *error);
bool s3_list(struct s3_bucket *bucket, const char *prefix, enum s3_list_mode mode, s3_visit *visit,
             void *context, struct error *error);

// A small object, in memory. Appends to `content`.
bool s3_get(struct s3_bucket *bucket, const char *key, struct buffer *content, size_t limit,
            struct error *error);
// In parallel. Absent is fine.
bool s3_delete_all(struct s3_bucket *bucket, const struct texts *keys, struct error *error);

// Passes a listed object's bytes to `write` in order, and resumes after a cut. A wrong checksum shows only
// after the last byte. A failure of `write` gives STORE_FILE_ERROR.
typedef bool s3_writer(void *context, const void *data, size_t length, struct error *error);
bool s3_stream(struct s3_bucket *bucket, const struct s3_object *object, s3_writer *write, void *context,
               struct error *error);

// Many files at once, each verified. The first failure ends the batch; what was done stays done.
struct s3_batch {
    int root;
    // Fills in the next file, whose texts are copied before the next call, or leaves object->key NULL at the
    // end. It is a listed object, whose path may be replaced.
    bool (*next)(void *context, struct s3_object *object, struct error *error);
    // Optional: a file has arrived.
    s3_visit *done;
    // Optional: the source changed or vanished while it was read, so the target is as it was. The batch goes
    // on. Without this callback it fails, with STORE_CHANGED.
    s3_visit *changed;
    void *context;
};

// Files land through drafts, with the object's time as their own. Folder markers become folders.
bool s3_download(struct s3_bucket *bucket, const struct s3_batch *batch, struct error *error);

// ---- HTTP and HTTPS

struct web_download {
    const char *url;
    const char *sha256;  // optional; hexadecimal, in either case
    const char *ca_file; // optional
    int root;
    const char *path;
    int64_t *total; // optional; set to the file's size as soon as the server tells it
    const struct store_observer *observer;
};

// Follows redirects, resumes after a cut, and lands through a draft. Messages omit the URL's password and
// query.
bool web_download(const struct web_download *download, struct error *error);
RETURNS_MEMORY char *web_file_name(const char *url); // the path's last component, decoded; or "download"

// ---- Repositories: git over HTTP, and the Hugging Face Hub

#define REPOSITORY_COMMIT_SIZE 65 // 40 or 64 hexadecimal digits in lower case

struct repository {
    const char *url;           // git: the remote. Hub: the endpoint; if empty, HF_ENDPOINT or the public Hub
    const char *revision;      // a branch, tag, ref or commit; if empty, the default branch
    const char *secret_folder; // optional: a mounted Secret. What it holds goes only to the server of `url`
    const char *ca_file;       // optional
    const char *scratch;       // a private folder, which the call makes and removes
    int root;
    int64_t *total; // optional; the bytes to fetch, once they are known
    const struct store_observer *observer;

    const char *commit; // if given, `revision` is not looked up
    // Optional. Is given the commit that `revision` stands for, and may replace it with another.
    bool (*agree)(void *context, char commit[REPOSITORY_COMMIT_SIZE], struct error *error);
    void *context;

    // Hub only.
    const char *name; // "owner/name"
    bool is_dataset;
    struct texts include, exclude; // patterns as fnmatch's, in which * also matches a slash
};

// Writes the commit's files, with those of its submodules and of Git LFS, and no .git. Runs git as a child.
// Unlike the other calls, it does not wait for a server that is down, but fails with STORE_UNAVAILABLE.
bool git_download(const struct repository *repository, struct error *error);
// Files land through drafts. One that is there with the right size is kept, so give each commit its own root.
bool hub_download(const struct repository *repository, struct error *error);

// ---- Archives: zip, and tar that is plain or compressed with gzip, bzip2, xz or zstd

#define UNPACK_BYTE_LIMIT ((int64_t)16 << 30)
#define UNPACK_MEMBER_LIMIT 1000000

struct unpack_options {
    const char *name;     // for messages
    int64_t byte_limit;   // 0: UNPACK_BYTE_LIMIT
    int64_t member_limit; // 0: UNPACK_MEMBER_LIMIT
    const struct store_observer *observer;
};

bool unpack_recognizes(const char *file_name); // by its ending, in either case
// Unpacks the open file `archive` from its start. Keeps execute bits, times, and links that stay beneath the
// root; a member or link that leads outside is refused. Devices and FIFOs are left out.
bool unpack_archive(int archive, int root, const struct unpack_options *options, struct error *error);
