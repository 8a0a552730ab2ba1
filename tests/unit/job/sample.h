// Jobs and pods from YAML, for the tests of the spec and the manifests.
#pragma once

#include "testing.h"

#include <ffdl/job/manifests.h>
#include <ffdl/protocol/setup.h>

#define SAMPLE_UID "11111111-2222-3333-4444-555555555555"
#define SAMPLE_ID "fashion-666ff6ccaa" // its training ID

struct sample {
    struct config config;
    struct job job;
    json_object *set;
    json_object *pod; // its spec
    json_object *learner;
    json_object *helper;
    struct helper_setup setup;
};

json_object *sample_yaml(const char *text);
// The job `fashion`. Its spec has an image and a script, and the configuration has a helper's image and some
// frameworks; the YAML that is given is merged over these.
void sample_read(struct sample *sample, const char *spec, const char *config);
// Fills in the members from `set` on, for one group of a valid job.
void sample_build(struct sample *sample, const struct group *group);
struct sample *sample_learners(const char *spec, const char *config); // both of the above
void sample_release(struct sample *sample);
void sample_free(struct sample **sample);
#define autosample CLEANUP(sample_free) struct sample

const char *variable_of(json_object *container, const char *name);
json_object *mount_at(json_object *container, const char *path);
json_object *volume_at(const struct sample *sample, json_object *container, const char *path);

void assert_is_yaml(json_object *json, const char *yaml);
