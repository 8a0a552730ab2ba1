// Reading a TrainingJob's spec: what job_read and the manifests share.
#pragma once

#include <ffdl/job.h>

#define POD_LIMIT 1024 // of one job
#define RESERVED_PREFIX "ffdl-"
#define DEFAULT_GPU_RESOURCE "nvidia.com/gpu"
#define DATA_MOUNT "/mnt/data"
#define MODEL_DIR JOB_DIR "/" MODEL_FOLDER

// ---- Names

char *name_training(const struct object_meta *meta);
char *name_child(const struct object_meta *meta, const char *suffix); // the suffix may be NULL

char *digest_template(json_object *spec); // a job's template_digest

// ---- Merging

bool is_object(json_object *json);
// Objects merge by key, and null removes a key. A pod's lists merge by their items' names.
void merge_over(json_object *target, json_object *patch);
void merge_under(json_object *target, json_object *defaults);
// Appends a container's variable, in place of any of the same name that it does not refer to.
void env_put(json_object *env, json_object *variable);
// The member, which is first made if it is missing or of another type.
json_object *list_in(json_object *object, const char *key);
json_object *object_in(json_object *object, const char *key);

// ---- Roles

json_object *framework_entry(const struct config *config, json_object *spec);
// The spec as it holds for one role's pods, with `image`, `launcher` and the GPUs in `resources` settled.
// `podTemplates` lists those to merge, in order, and `podTemplate` is what they add up to.
json_object *spec_for_role(const struct config *config, json_object *spec, const char *role);
json_object *learner_in(json_object *pod_template);
const char *quantity_text(json_object *quantity); // which may be written as a number
double quantity_value(json_object *quantity);     // 0 if it is missing or wrong

// The fields of a job or role that a template would leave with no effect.
struct overridden {
    struct texts fields;      // "image", "resources.gpus", "env[HOME]"
    json_object *as_template; // puts them back; NULL if there are none
};

struct overridden find_overridden(const struct config *config, json_object *owner, const char *gpu_resource,
                                  json_object *pod_template);
void overridden_clear(struct overridden *overridden);
#define autooverridden CLEANUP(overridden_clear) struct overridden

// ---- Sources. Each is an object with one member, such as {"pvc": {...}}, and perhaps further settings.

const char *source_kind(json_object *source); // NULL if it has none
json_object *source_below(json_object *source, const char *folder);
char *source_location(json_object *source); // "s3://bucket/prefix", "pvc://claim/path"
bool source_has_commits(json_object *source);
char *data_mount_path(json_object *data);
char *data_input_name(json_object *data);         // as helpers name it in messages and pins
struct texts checkpoint_paths(json_object *spec); // `./outputs/` becomes `outputs`

// ---- What the schema cannot check

// The text is compact JSON, or NULL for a spec that was too deep to be parsed.
bool spec_is_within_limits(const char *text, struct error *error);
bool spec_check(const struct config *config, json_object *spec, struct error *error);
bool role_check(const struct config *config, json_object *role_spec, const char *role, struct error *error);
// `field` names the template in messages. `data` is the job's, if it is known.
bool template_check(json_object *pod_template, const char *field, json_object *data, struct error *error);

// ---- What would have no effect

void note_ignored_field(struct job *job, const struct config *config, json_object *spec); // of a valid job
bool template_takes_effect(json_object *pod_template, const char *field, const char *gpu_resource,
                           struct error *error);
