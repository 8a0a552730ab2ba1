// The steps of job_read.
#pragma once

#include <ffdl/job/spec.h>
#include <ffdl/job/spec/sources.h>

#define POD_LIMIT 1024 // of one job

// ---- Names

char *name_training(const struct object_meta *meta);
char *name_child(const struct object_meta *meta, const char *suffix); // the suffix may be NULL

char *digest_template(json_object *spec); // a job's template_digest

// ---- Roles

// The fields of a job or role that a template would leave with no effect.
struct overridden {
    struct texts fields;      // "image", "resources.gpus", "env[HOME]"
    json_object *as_template; // puts them back; NULL if there are none
};

struct overridden find_overridden(const struct config *config, json_object *owner, const char *gpu_resource,
                                  json_object *pod_template);
void overridden_clear(struct overridden *overridden);
#define autooverridden CLEANUP(overridden_clear) struct overridden

// ---- What the schema cannot check

// The text is compact JSON, or NULL for a spec that was too deep to be parsed.
bool spec_is_within_limits(const char *text, struct error *error);
bool spec_check(const struct config *config, json_object *spec, struct error *error);
bool role_check(const struct config *config, json_object *role_spec, const char *role, struct error *error);

// ---- What would have no effect

void note_ignored_field(struct job *job, const struct config *config, json_object *spec); // of a valid job
