// Paths, files and clocks.
#pragma once

#include <ffdl/base/core/text.h>

#include <sys/types.h>
#include <time.h>

// ---- Paths, as text. Empty and "." components count for nothing, and ".." is a name like any other.

RETURNS_MEMORY char *path_join(const char *head, const char *tail); // absolute if the head is
RETURNS_MEMORY char *path_parent(const char *path);                 // all before the last slash, or ""
bool path_is_within(const char *path, const char *folder);          // the folder itself counts
bool path_is_clean(const char *path);   // relative, with no empty, "." or ".." component
char *path_trim_slashes(char *path);    // in place, at its end
bool is_log_name(const char *path);     // by its last component: a file that is kept open, and only grows
bool is_nfs_leftover(const char *name); // what an NFS client makes of a file that is deleted while open

// ---- Files. error->code is errno.

bool file_read(struct buffer *content, const char *path, size_t limit, struct error *error);
bool file_read_all(int descriptor, const char *path, struct buffer *content, size_t limit,
                   struct error *error);                              // `path` is for the message
bool file_write_all(int descriptor, const void *data, size_t length); // sets errno
// Readers see the old content or the new, never a part.
bool file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *error);
bool folder_create(const char *path, mode_t mode, struct error *error); // with its parents
bool is_mount_point(int parent, const char *name);                      // follows no symlink
// From the usual soft limit of 1,024 to the hard one.
void raise_descriptor_limit(void);

// ---- Time, in milliseconds. Wall-clock times count from 1970, and 0 means "never".

#define SECONDS(count) (1000 * (int64_t)(count))
int64_t time_now(void);
int64_t time_monotonic(void);
// A program can give a file any time, so this stays within 1901 to 2106, where differences cannot overflow.
int64_t time_in_nanoseconds(struct timespec time);

struct timestamp {
    char text[40];
};

struct timestamp time_format(int64_t time);       // RFC 3339, whole seconds
struct timestamp time_format_micro(int64_t time); // with the six digits of a Kubernetes MicroTime
int64_t time_parse(const char *text);             // RFC 3339; 0 if it is not

// A line of a file of this process's cgroup, but for its first.
struct cgroup_counter {
    const char *file, *name;
    int64_t divisor; // optional
};

int64_t cgroup_count(const char *controller, struct cgroup_counter in_v1,
                     struct cgroup_counter in_v2); // or 0
