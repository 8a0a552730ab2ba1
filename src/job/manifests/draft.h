// The parts of a pod template, while it is put together.
#pragma once

#include <ffdl/job/manifests.h>
#include <ffdl/job/spec/sources.h>

#define RUN_VOLUME "ffdl-run"
#define GPU_CLAIM "ffdl-gpus" // a pod's, for resources.gpuClass
#define CONTAINER_MOUNT "ffdl-mount"
#define HELPER_GROUP 65532             // of our image's user
#define LABEL_HELPER "ffdl.dev/helper" // the helper_mode: keeps their StatefulSets' selectors apart

struct draft {
    const struct config *config;
    const struct job *job;
    const struct group *group;
    bool runs_learner; // or else it is a bind, load or store pod
    json_object *spec; // from spec_for_role
    struct helper_setup setup;
    json_object *volumes;
    json_object *learner_mounts;
    json_object *helper_mounts;
    json_object *fuse_mounts; // of the privileged container, which exists if there are any
};

json_object *job_labels(const struct job *job);
// An object of the job that an edit of its pods outdates: it has ANNOTATION_TEMPLATE.
json_object *object_of_template(const struct job *job, const char *api_version, const char *kind,
                                const char *name, json_object *spec);
void annotate_number(json_object *object, const char *key, int64_t number); // such an object
json_object *group_selector(const struct job *job, const struct group *group);
bool job_has_peers(const struct job *job);
bool group_trains(const struct group *group);
const char *helper_mode(const struct group *group); // as in helper_setup, or "bind"
json_object *pod_template_for(const struct config *config, const struct job *job, const struct group *group);

void switch_meshes_off(json_object *metadata);
void tolerate_gpu_nodes(json_object *pod, const struct config *config, const char *gpu_resource);
void tolerate_silent_node(json_object *pod, const struct config *config);

// Fills in the volumes, the mounts, and the sources in the setup.
void draft_storage(struct draft *draft);
// One of the job's own folders in the workspace, as a helper sees it.
char *workspace_path(const struct draft *draft, const char *part);
// The kubelet never starts a pod that has two volumes for one claim.
void fold_claims(json_object *pod);
json_object *volume_mount(const char *volume, const char *path, const char *sub_path, bool read_only);
json_object *empty_volume(const char *name);
// For a pvc, nfs, hostPath or configMap source. A pvc's subPath is left to the mount.
json_object *source_volume(const char *name, json_object *source, bool read_only, const char *host_type);

json_object *learner_container(const struct draft *draft);
// What depends on the user's templates, once they are merged in.
void finish_learner(const struct draft *draft, json_object *learner, json_object *pod);
void finish_host_network(const struct draft *draft, json_object *pod_template);
void hide_gpus(json_object *container);
json_object *agent_command(json_object *spec);
bool refers_to_torch_variables(json_object *spec);
void finish_command(json_object *spec, json_object *learner, json_object *pod);
json_object *entrypoint_container(json_object *spec, json_object *learner, json_object *installer); // or NULL
void add_helper_containers(struct draft *draft, json_object *pod);

// Kubernetes expands $(NAME) in arguments and variables, and turns $$ into $.
json_object *literal_text(const char *text);
json_object *pod_field_variable(const char *name, const char *field);
// Sets both the request and the limit, unless the quantity is missing or zero.
void set_resource(json_object *container, const char *name, json_object *quantity);
json_object *restricted_context(void);

void bar_nodes(json_object *pod_template, const struct job *job);
void avoid_nodes(json_object *set, const struct job *job, const struct group *group);
void place_as_admitted(json_object *pod_template, const struct job *job, const struct group *group);
void join_gang(json_object *pod_template, const struct config *config, const struct job *job,
               const struct group *group);
