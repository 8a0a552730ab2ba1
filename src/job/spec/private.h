// The steps of job_read.
#pragma once

#include <ffdl/job/spec.h>
#include <ffdl/job/spec/sources.h>

char *name_training(const struct object_meta *meta);
char *name_child(const struct object_meta *meta, const char *suffix); // the suffix may be NULL
bool spec_has_ranks(json_object *spec);
char *digest_template(json_object *spec); // a job's template_digest
// Sets results_origin. Gives the spec with the chart's store in its `results`, if the job takes that.
json_object *settle_results(struct job *job, const struct config *config, json_object *spec);
// Gives the spec with the images that the job has kept, for spec_for_role.
json_object *settle_framework(struct job *job, json_object *spec);

void note_once(struct texts *names, const char *name);

// Of a role's spec: before its templates are stacked, and after.
void settle_gpu_resource(const struct config *config, json_object *spec);
void settle_gpus(const struct config *config, json_object *spec);
void read_gpus(struct job *job, struct group *group, const struct config *config, json_object *role_spec);

json_object *folder_in_store(const struct job *job, json_object *settled_spec, const char *folder); // or NULL
void read_uploaded_code(struct job *job, json_object *settled_spec);

// A template that puts back the fields of a job or role that `pod_template` would leave with no effect; or
// NULL. `fields` gets their names: "image", "resources.gpus", "env[HOME]".
json_object *find_overridden(const struct config *config, json_object *owner, const char *gpu_resource,
                             json_object *pod_template, struct texts *fields);

// The text is compact JSON, or NULL for a spec that was too deep to be parsed.
bool spec_is_within_limits(const char *text, struct error *error);
bool spec_check(const struct config *config, json_object *spec, struct error *error);
bool role_check(const struct config *config, json_object *role_spec, const char *role, struct error *error);
// Takes the spec as it was written.
bool default_volume_check(const struct job *job, const struct config *config, json_object *spec,
                          struct error *error);
void note_ignored_field(struct job *job, const struct config *config, json_object *spec); // of a valid job
