// Walking, copying and removing file trees, as part of a request that the helper may cancel. Wherever a
// function here fails, the call's error has an errno value.
#pragma once

#include <ffdl/protocol/files.h>

#include <dirent.h>
#include <sys/stat.h>

// ---- call.c: one request, and its replies

struct file_call {
    const struct file_request *request;
    int socket; // or -1, where nobody listens
    struct buffer reply;
    struct error error;
};

#define FOR_EACH_ROOT(root, request) \
    for (const char *(root) = (request)->roots[0]; \
         (root) < (const char *)((request)->roots + FILE_ROOT_LIMIT) && *(root); (root) += AGENT_PATH_SIZE)

bool call_send(struct file_call *call, const struct file_entry *entry, const char *path);
void call_finish(struct file_call *call, bool has_succeeded);
bool call_goes_on(struct file_call *call); // fails once the helper has hung up
PRINTF_LIKE(3) bool call_fail(struct file_call *call, int code, const char *format, ...);

// ---- walk.c: all beneath a folder, following no symlink

void close_folder(DIR **folder);
#define autodir CLEANUP(close_folder) DIR
const char *next_name(DIR *folder); // never "." or ".."; NULL at its end, or if it is NULL

struct node {
    int parent;
    const char *name;
    const char *path;
    const char *below; // the end of the path, from the slash after the top
    struct stat found;
};

struct walk {
    struct file_call *call;
    bool (*enter)(struct walk *walk, const struct node *node); // may remove the node
    bool (*leave)(struct walk *walk, const struct node *node); // a folder, after all that it holds
    void *context;
    bool is_fresh; // asks a network file system's server about each node, whatever the client has cached
    bool sees_nfs_leftovers;
    bool skips_folder; // `enter` may set it for the node at hand
};

// Either function may be NULL. It passes over what vanishes meanwhile, and a top that is no folder.
bool walk_beneath(struct walk *walk, const char *top);
bool walk_roots(struct walk *walk);              // beneath each of the request's
bool is_kept_kind(mode_t mode);                  // a file, a folder or a symlink
int64_t modified_time(const struct stat *found); // nanoseconds
int64_t changed_time(const struct stat *found);
void refresh_attributes(int parent, const char *name); // as `is_fresh` does

// ---- nodes.c: making and removing one file, link or folder

// Each gives the new node the owner that `found` has, if this user may. A file and a link also get its mode
// and times.
bool copy_file(struct file_call *call, const char *from, const char *to, const struct stat *found);
bool copy_symlink(struct file_call *call, const char *from, const char *to, const struct stat *found);
bool make_folder_like(struct file_call *call, const char *path, const struct stat *found); // which may exist
bool set_mode_and_time(struct file_call *call, const char *folder, mode_t mode, int64_t modified);
void make_writable(const struct node *node);                // if it is a folder
bool remove_tree(struct file_call *call, const char *path); // a node of any kind, or none
bool link_leads_to(const char *path, const char *target);
bool has_room(const char *folder, int64_t bytes);
bool is_out_of_room(const struct error *error);

// ---- modes.c: opening files to a helper of another user

#define PASSABLE 0111
#define READABLE 0444
#define SEARCHABLE 0555
#define WRITABLE 0777
#define EXTENDABLE (S_ISVTX | 0777) // others may add files, but not remove those that are there

void share_path(const char *path, const struct stat *found, mode_t access, int64_t helper_uid);
void share_tree(const char *path, int64_t helper_uid); // to read every file, and write in every folder
