// Local files that others may have tampered with: trees that follow no symlink, atomic writes, and archives.
#pragma once

#include <ffdl/files/failure.h>

#include <limits.h>
#include <sys/stat.h>

// ---- File trees. A root is a descriptor of a folder. Paths are relative to it, and "" is the root itself.
// No symlink is followed in any component, and ".." is refused. New files and folders obey the umask.

#define TREE_DEPTH_LIMIT 100
#define TREE_TOP (-2) // as a root: that of the file system, for absolute paths

int tree_open_root(const char *path, bool create, struct error *error); // follows symlinks; -1 on failure
int tree_open_folder(int root, const char *path, bool create, struct error *error);
bool tree_make_folder(int root, const char *path, struct error *error); // with those on the way
// Opens the folder that holds `path`, as O_PATH, and gives the last component: "." for the root itself.
int tree_open_parent(int root, const char *path, bool create, char name[NAME_MAX + 1], struct error *error);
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
bool tree_write_at(int descriptor, const void *data, size_t length, int64_t offset); // sets errno
// Checks that an open file has `size` bytes, or at least that many if it may grow. STORE_CHANGED otherwise.
bool tree_has_size(int descriptor, int64_t size, bool may_grow, struct stat *status, struct error *error);
bool tree_is_unchanged(int descriptor, const struct stat *before, struct error *error);
bool tree_read_link(int root, const char *path, char *target, size_t size, struct error *error);
// Makes or replaces a symlink, whatever its target.
bool tree_link(int root, const char *path, const char *target, struct error *error);
bool link_stays_inside(const char *path, const char *target); // the root, for a symlink at that path

// A file that is written under a unique temporary name beside its final one, so that readers see all of it or
// none, and several writers can fill one folder at once.
#define TEMP_FILE_PREFIX ".ffdl-part-"

struct temp_file {
    int descriptor; // open for reading and writing
    int folder;
    char *path; // NULL unless the file is open
    char name[40];
};

// Makes the folders on the way.
bool temp_file_open(struct temp_file *temp, int root, const char *path, mode_t mode, struct error *error);
// Claims the space at once where the file system can, so that a full disk shows before the transfer.
bool temp_file_reserve(struct temp_file *temp, int64_t size, struct error *error);
// Renames and closes. `modified` becomes the file's time, unless it is 0.
bool temp_file_commit(struct temp_file *temp, int64_t modified, struct error *error);
// As temp_file_commit, but fails with STORE_CONDITION_FAILED where the path is taken.
bool temp_file_commit_new(struct temp_file *temp, struct error *error);
void temp_file_discard(struct temp_file *temp); // harmless on a zeroed or committed file
#define autotemp CLEANUP(temp_file_discard) struct temp_file

// Copies a regular file through a temp_file, with its execute bits and time.
bool tree_copy_file(int from_root, const char *from, int to_root, const char *to,
                    const struct store_observer *observer, struct error *error);

// Visits all beneath a folder, in no set order but each folder before its content. Temporary files too.
struct tree_walk;

struct tree_entry {
    const char *path; // relative to the root
    const char *name; // the last component
    int folder;       // the folder that holds it, for readlinkat and its like
    struct stat status;
};

RETURNS_MEMORY struct tree_walk *tree_walk_open(int root, const char *path);
// The entry lives until the next call. NULL at the end, or after a failure. What vanishes is left out.
const struct tree_entry *tree_walk_next(struct tree_walk *walk);
bool tree_walk_check(const struct tree_walk *walk, struct error *error); // false if it has failed
void tree_walk_skip(struct tree_walk *walk); // does not enter the folder that was just visited
void tree_walk_close(struct tree_walk **walk);
#define autowalk CLEANUP(tree_walk_close) struct tree_walk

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
