// Pod templates, the chart's and a job's: what one may say, and how it is merged over a pod.
#pragma once

#include <ffdl/base.h>

#include <json-c/json.h>

#define CONTAINER_LEARNER "learner"
#define RESERVED_PREFIX "ffdl-" // of our own containers and volumes
#define RESULTS_MOUNT "/mnt/results"
#define SHM_VOLUME "ffdl-shm"
#define SHM_DIR "/dev/shm"

// Takes NULL and values of other types, which have no keys.
#define JSON_FOR_EACH_KEY(key, object) \
    for (struct lh_entry *key##_entry = is_object(object) ? json_object_get_object(object)->head : NULL; \
         key##_entry; key##_entry = key##_entry->next) \
        for (const char *(key) = key##_entry->k; (key); (key) = NULL)

bool is_object(json_object *json);
// Objects merge by key, and null removes a key. A pod's lists merge by their items' names.
void merge_over(json_object *target, json_object *patch);
void merge_under(json_object *target, json_object *defaults);
// Appends a container's variable, in place of any of the same name that it does not refer to.
void env_put(json_object *env, json_object *variable);
// The member, which is first made if it is missing or of another type.
json_object *list_in(json_object *object, const char *key);
json_object *object_in(json_object *object, const char *key);

json_object *learner_in(json_object *pod_template);
json_object *all_containers(json_object *pod);    // a new list, with the init containers
const char *quantity_text(json_object *quantity); // which may be written as a number
double quantity_value(json_object *quantity);     // 0 if it is missing or wrong

// `field` names the template in messages. `data_paths` are where the job mounts its data.
bool template_check(json_object *pod_template, const char *field, const struct texts *data_paths,
                    struct error *error);
// Fails for what Kubernetes would accept, and what would then not happen.
bool template_takes_effect(json_object *pod_template, const char *field, const char *gpu_resource,
                           struct error *error);
