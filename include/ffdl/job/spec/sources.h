// Where a job's code, data and checkpoints come from, and where its results go.
// A source is an object with one member, such as {"pvc": {...}}, and perhaps further settings.
#pragma once

#include <ffdl/protocol/setup.h>

#define DATA_MOUNT "/mnt/data"
// A flag beside the member of a job's results_source: the folder above is its namespace's, among others.
#define IN_DEFAULT_RESULTS "inDefaultResults"

// On a volume, code.upload lies beside the job's folder, which is for the learner's user to make.
#define UPLOADED_CODE_ENDING ".code"

// What sets one kind of source apart from the others.
struct source_form {
    const char *key;       // of its member
    enum source_kind kind; // to a helper; none for `job`, which stands for another job's results
    const char *scheme;    // of its location; NULL if that is its `url`
    const char *host;      // the fields that hold these two parts of its location
    const char *path;
    bool is_bucket;   // `path` is a prefix of keys, and results are uploaded to it
    bool is_absolute; // `path` is the root of a volume
    bool is_per_node;
    bool has_commits;
    const char *subhost;          // a field that stands between `host` and `path`
    const char *key_variables[6]; // of a bucket: one is set where the plugin's user has keys of their own
};

extern const struct source_form source_forms[]; // ends with an empty one

const struct source_form *source_form(json_object *source);      // the empty one if it is no source
json_object *source_fields(json_object *source);                 // its member
const char *source_text(json_object *source, const char *field); // "" if it lacks that field
bool source_is_remote(json_object *source);                      // a helper fetches it
bool source_asks_for_mount(json_object *source);                 // a bucket that is not to be copied
json_object *source_below(json_object *source, const char *folder);
char *source_step_up(json_object *source);  // takes the last name off its path, and gives that
char *source_location(json_object *source); // "s3://bucket/prefix", "pvc://claim/path"
void source_describe(struct source *to, json_object *source); // a remote one; its Secret is not yet mounted
const char *uploaded_code_folder(json_object *code_store);    // within that
char *data_mount_path(json_object *data);
char *data_input_name(json_object *data);         // as helpers name it in messages and pins
struct texts checkpoint_paths(json_object *spec); // `./outputs/` becomes `outputs`
