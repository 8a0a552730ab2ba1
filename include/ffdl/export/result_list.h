// What a pod has stored of its results, other than checkpoints: what objects cannot tell, such as links,
// modes, times and empty folders. docs/formats.md has the layout.
#pragma once

#include <ffdl/store.h>

#include <limits.h>

#define METADATA_FOLDER ".ffdl"              // below the results
#define RESULT_LISTS_FOLDER ".ffdl/results/" // then "<member>/<attempt>"
#define RESULT_LIST_HEADER "ffdl-results 1\n"
#define RESULT_LIST_FINISHED ".finished" // after a list's key: that pod has stored all of that attempt
#define RESULT_LIST_LIMIT 10000          // pods
#define CONFLICTS_FOLDER "conflicts"     // below a pod's own folder
#define WORKDIR_FOLDER "workdir"         // the same
#define RESULT_HEAD_SIZE 104             // of a record: all but its two texts
#define RESULT_RECORD_LIMIT (RESULT_HEAD_SIZE + 2 * PATH_MAX)

enum result_state {
    RESULT_PENDING = 'P', // to be uploaded; the store may hold any version of it
    RESULT_STAGED = 'T',  // uploaded, but not yet under its name
    RESULT_STORED = 'S',
    RESULT_FORGOTTEN = 'F',
};

enum result_origin {
    FROM_RESULTS = 'r',
    FROM_LINK = 'l', // the scratch, through a link in the results
    FROM_WORKDIR = 'w',
    FROM_LOST_SCRATCH = 'x', // one of those two, in an earlier pod or workspace
    FROM_LOST_RESULTS = 'e', // $RESULT_DIR in an earlier one, and not put back on this disk
};

// Where a file's object was last put. Another pod may have moved it since.
enum result_location { LOCATION_NONE = '-', LOCATION_PLAIN = 'p', LOCATION_CONFLICTS = 'c' };

struct result_entry {
    enum result_state state;
    enum result_origin origin;
    enum result_location location;
    int64_t mode; // with the kind
    int64_t size;
    int64_t modified;
    uint64_t version; // of the local file
    // Of the last upload.
    int64_t attempt;
    int64_t sent_size;
    int64_t sent_time;
    uint64_t etag; // fingerprint_text of the object's

    char path[PATH_MAX];
    char text[PATH_MAX]; // a link's target; or a file's path in the scratch
};

uint64_t fingerprint_text(const char *text); // never 0
// Each gives the record's length; the parser gives 0 if the bytes do not begin with a sound one.
size_t result_entry_format(char record[RESULT_RECORD_LIMIT], const struct result_entry *entry);
size_t result_entry_parse(struct result_entry *entry, const char *bytes, size_t length);

struct result_list {
    char member[NAME_MAX + 1]; // "learner-1"
    int64_t attempt;
    int64_t size;
    bool is_finished;
};

struct result_lists {
    struct result_list *items;
    size_t count;
};

// Learners come before the other roles, which go by name.
int member_compare_ranks(const char *first, const char *second);
RETURNS_MEMORY char *result_list_key(const char *member, int64_t attempt);
// Each pod's latest list, by rank.
bool result_lists_find(struct object_store *store, struct result_lists *empty_lists, struct error *error);
void result_lists_free(struct result_lists *lists);
#define autolists CLEANUP(result_lists_free) struct result_lists

// Visits all but the forgotten. Fails with STORE_CHANGED if the list has been replaced since it was found.
typedef bool result_visit(void *context, struct result_entry *entry, struct error *error);
bool result_list_read(struct object_store *store, const struct result_list *list, result_visit *visit,
                      void *context, struct error *error);

int path_depth(const char *path);                                        // in components
RETURNS_MEMORY char *relative_target(const char *link, const char *end); // both below one folder
// The permission bits that the command gave `name` in `folder`, before they were widened for another user.
mode_t own_mode(int folder, const char *name, const struct stat *status);
