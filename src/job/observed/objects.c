// Reduces Kubernetes objects to the few facts that the plan reads.
#include <ffdl/job/observed.h>

#include <stdlib.h>
#include <string.h>

#define MESSAGE_LIMIT 700
#define CRASH_LOOP_RESTARTS 3

static char *message_at(json_object *json, const char *path) {
    const char *text = json_text_at(json, path);
    return text_is_empty(text) ? NULL : text_printable(text, strlen(text), MESSAGE_LIMIT);
}

static const char *label_of(json_object *object, const char *label) {
    return json_text_at(json_member(json_at(object, "metadata.labels"), label), "");
}

static const char *annotation_of(json_object *object, const char *annotation) {
    return json_text_at(json_member(json_at(object, "metadata.annotations"), annotation), "");
}

static const struct field queue_use_fields[] = {
    {"queue", FIELD_TEXT, offsetof(struct queue_use, queue)},
    {"gpuType", FIELD_TEXT, offsetof(struct queue_use, gpu_type)},
    {"gpus", FIELD_INTEGER, offsetof(struct queue_use, gpus)},
    {"sharedGpus", FIELD_INTEGER, offsetof(struct queue_use, shared_gpus)},
};
const struct record_type queue_use_type = RECORD_TYPE(struct queue_use, queue_use_fields);

static void read_queue_use(struct queue_use *use, json_object *object) {
    const char *text = annotation_of(object, ANNOTATION_QUEUE_USE);
    struct error error;
    autojson *json = text ? json_parse(text, strlen(text), &error) : NULL;
    record_read(&queue_use_type, use, json);
    use->gpus = GREATER(0, LESSER(use->gpus, INT32_MAX));
    use->shared_gpus = GREATER(0, LESSER(use->shared_gpus, INT32_MAX));
}

void child_read(struct child *child, json_object *object) {
    record_read(&object_meta_type, &child->meta, json_at(object, "metadata"));
    child->job_uid = text_copy(label_of(object, LABEL_JOB_UID));
    child->template_digest = text_copy(annotation_of(object, ANNOTATION_TEMPLATE));
    child->avoidance = text_copy(annotation_of(object, ANNOTATION_AVOIDANCE));
    child->nudged = time_parse(annotation_of(object, ANNOTATION_NUDGED));
    text_to_integer(annotation_of(object, ANNOTATION_REPLICAS), &child->replicas);
    read_queue_use(&child->queue_use, object);
    child->is_bound = annotation_of(object, "pv.kubernetes.io/bind-completed") != NULL;
    child->has_provisioner = annotation_of(object, "volume.kubernetes.io/storage-provisioner") != NULL;
    const char *address = json_text_at(object, "spec.clusterIP");
    child->cluster_ip = text_equal(address, "None") ? NULL : text_copy(address);
}

void child_clear(struct child *child) {
    record_clear(&object_meta_type, &child->meta);
    free(child->job_uid);
    free(child->template_digest);
    free(child->avoidance);
    free(child->cluster_ip);
    record_clear(&queue_use_type, &child->queue_use);
    *child = (struct child){0};
}

static bool has_status(json_object *condition, const char *status) {
    return text_equal(json_text_at(condition, "status"), status);
}

static char *claims_of(json_object *object) {
    autobuffer names = {0};
    JSON_FOR_EACH (volume, json_at(object, "spec.volumes")) {
        const char *claim = json_text_at(volume, "persistentVolumeClaim.claimName");
        if (claim)
            buffer_printf(&names, "%s%s", names.length ? ", " : "", claim);
    }
    return text_copy(names.data);
}

static void read_conditions(struct pod *pod, json_object *status) {
    json_object *conditions = json_at(status, "conditions");
    json_object *scheduled = json_find(conditions, "type", "PodScheduled");
    if (pod->node) {
        int64_t time = time_parse(json_text_at(scheduled, "lastTransitionTime"));
        pod->scheduled_time = time ? time : pod->meta.created;
    } else if (has_status(scheduled, "False")) {
        pod->unschedulable = message_at(scheduled, "message");
        pod->nominated_node = message_at(status, "nominatedNodeName");
    }

    // The kubelet gives a reason when it clears Ready, and the node controller gives none.
    json_object *ready = json_find(conditions, "type", "Ready");
    if (has_status(ready, "False") && has_status(json_find(conditions, "type", "ContainersReady"), "True") &&
        !text_equal(json_text_at(ready, "reason"), "ReadinessGatesNotReady"))
        pod->node_silent_since = time_parse(json_text_at(ready, "lastTransitionTime"));

    json_object *target = json_find(conditions, "type", "DisruptionTarget");
    json_object *why = has_status(target, "True") ? target : pod->is_terminal ? status : NULL;
    pod->disruption = text_copy(json_text_at(why, "reason"));
    pod->disruption_message = message_at(why, "message");
}

bool is_routine_wait(const char *waiting_reason) {
    return text_is_empty(waiting_reason) || text_equal(waiting_reason, "ContainerCreating") ||
           text_equal(waiting_reason, "PodInitializing");
}

// An init container that keeps failing is still in its loop during each short run.
static bool is_between_crashes(json_object *container) {
    return json_integer_at(container, "restartCount") >= CRASH_LOOP_RESTARTS &&
           !json_flag_at(container, "ready") &&
           (json_at(container, "state.running") || json_integer_at(container, "state.terminated.exitCode"));
}

static void read_waiting(struct pod *pod, json_object *containers, bool is_initializing) {
    JSON_FOR_EACH (container, containers) {
        const char *reason = is_initializing && is_between_crashes(container)
                                 ? "CrashLoopBackOff"
                                 : json_text_at(container, "state.waiting.reason");
        if (!reason ||
            (pod->waiting_reason && (is_routine_wait(reason) || !is_routine_wait(pod->waiting_reason))))
            continue;
        text_replace(&pod->waiting_reason, reason);
        text_replace(&pod->waiting_container, json_text_at(container, "name"));
        text_replace(&pod->waiting_image, json_text_at(container, "image"));
        // For a container that keeps crashing, its last words say more than the back-off does.
        char *last_words = text_equal(reason, "CrashLoopBackOff")
                               ? message_at(container, "lastState.terminated.message")
                               : NULL;
        free(pod->waiting_message);
        pod->waiting_message = last_words ? last_words : message_at(container, "state.waiting.message");
    }
}

// They run in order, and those that still run before the last are sidecars.
static void read_init_containers(struct pod *pod, json_object *status) {
    json_object *containers = json_at(status, "initContainerStatuses");
    bool is_initializing =
        has_status(json_find(json_at(status, "conditions"), "type", "Initialized"), "False");
    read_waiting(pod, containers, is_initializing);
    JSON_FOR_EACH (container, containers) {
        if (!is_initializing || !json_at(container, "state.running"))
            continue;
        text_replace(&pod->init_container, json_text_at(container, "name"));
        pod->init_start_time = time_parse(json_text_at(container, "state.running.startedAt"));
    }
}

static json_object *last_death(json_object *container) {
    json_object *death = json_at(container, "state.terminated");
    return death ? death : json_at(container, "lastState.terminated");
}

static void read_helper(struct pod *pod, json_object *helper) {
    pod->helper_is_running = json_at(helper, "state.running") != NULL;
    pod->helper_is_ready = json_flag_at(helper, "ready");
    pod->helper_start_time = time_parse(json_text_at(helper, "state.running.startedAt"));
    pod->helper_ran_out_of_memory = text_equal(json_text_at(last_death(helper), "reason"), "OOMKilled");
}

static void read_death(struct pod *pod, json_object *learner) {
    json_object *death = last_death(learner);
    pod->death_reason = text_copy(json_text_at(death, "reason"));
    pod->death_exit_code = json_integer_at(death, "exitCode");
    pod->death_time = time_parse(json_text_at(death, "finishedAt"));
}

// Unknown is no fault.
static char *find_unhealthy_device(json_object *container) {
    JSON_FOR_EACH (resource, json_member(container, "allocatedResourcesStatus")) {
        json_object *device = json_find(json_member(resource, "resources"), "health", "Unhealthy");
        if (device)
            return text_format("%.200s %.200s", text_or(json_text_at(resource, "name"), "device"),
                               text_or(json_text_at(device, "resourceID"), "with no ID"));
    }
    return NULL;
}

const char *const node_taints[] = {"node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"};

// Of several for one taint, Kubernetes takes the first.
static void read_node_tolerations(struct pod *pod, json_object *tolerations) {
    JSON_FOR_EACH (toleration, tolerations) {
        int64_t seconds = json_integer_at(toleration, "tolerationSeconds");
        for (size_t i = 0; i < COUNT_OF(node_taints); i++)
            if (!pod->node_tolerations[i].number && json_member(toleration, "tolerationSeconds") &&
                text_equal(json_text_at(toleration, "key"), node_taints[i]))
                pod->node_tolerations[i] = (struct timed_toleration){
                    (int32_t)toleration_index + 1, (int32_t)GREATER(0, LESSER(seconds, INT32_MAX))};
    }
}

const struct protection protections[] = {
    {"karpenter", "karpenter.sh/do-not-disrupt", "/metadata/annotations/karpenter.sh~1do-not-disrupt",
     "true"},
    // With no annotation, a pod's emptyDir would go on keeping its node.
    {"cluster-autoscaler", "cluster-autoscaler.kubernetes.io/safe-to-evict",
     "/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict", "false", "true"},
};

static void read_protections(struct pod *pod, json_object *annotations) {
    const char *managed = json_text_at(json_member(annotations, ANNOTATION_PROTECTIONS), "");
    for (size_t i = 0; i < COUNT_OF(protections); i++) {
        if (!text_contains(managed, protections[i].name))
            continue;
        pod->managed_protections |= 1U << i;
        if (text_equal(json_text_at(json_member(annotations, protections[i].key), ""), protections[i].on))
            pod->protections |= 1U << i;
    }
}

// Kueue's provisioning check puts these on the pods. One class only looks whether there is room.
static bool consumes_new_nodes(json_object *pod) {
    return annotation_of(pod, "autoscaling.x-k8s.io/consume-provisioning-request") &&
           !text_equal(annotation_of(pod, "autoscaling.x-k8s.io/provisioning-class-name"),
                       "check-capacity.autoscaling.x-k8s.io");
}

void pod_read(struct pod *pod, json_object *object) {
    json_object *metadata = json_at(object, "metadata");
    json_object *status = json_at(object, "status");
    json_object *containers = json_at(status, "containerStatuses");
    record_read(&object_meta_type, &pod->meta, metadata);
    pod->job_uid = text_copy(label_of(object, LABEL_JOB_UID));
    pod->set_uid = text_copy(
        json_text_at(json_find(json_at(metadata, "ownerReferences"), "kind", "StatefulSet"), "uid"));
    pod->is_force_deleted =
        pod->meta.deletion_time && json_integer_at(metadata, "deletionGracePeriodSeconds") == 0;
    if (pod->meta.deletion_time)
        pod->finalizer = text_copy(json_object_get_string(json_item(json_at(metadata, "finalizers"), 0)));
    pod->node = text_copy(json_text_at(object, "spec.nodeName"));
    pod->claims = pod->node ? NULL : claims_of(object);
    pod->barred_nodes = pod->node ? NULL : text_copy(annotation_of(object, ANNOTATION_BARRED_NODES));
    pod->address = text_copy(json_text_at(status, "podIP"));
    pod->port_block = label_of(object, LABEL_HOST_PORTS) ? first_port_block(pod->meta.uid) : 0;
    const char *phase = json_text_at(status, "phase");
    pod->is_terminal = text_equal(phase, "Failed") || text_equal(phase, "Succeeded");
    read_helper(pod, json_find(containers, "name", CONTAINER_HELPER));
    read_conditions(pod, status);
    read_node_tolerations(pod, json_at(object, "spec.tolerations"));
    read_protections(pod, json_at(metadata, "annotations"));
    read_queue_use(&pod->queue_use, object);
    pod->has_provisioning = consumes_new_nodes(object);
    read_init_containers(pod, status);
    read_waiting(pod, containers, false);
    read_death(pod, json_find(containers, "name", CONTAINER_LEARNER));
    pod->unhealthy_device = find_unhealthy_device(json_find(containers, "name", CONTAINER_LEARNER));
}

void pod_clear(struct pod *pod) {
    record_clear(&object_meta_type, &pod->meta);
    record_clear(&queue_use_type, &pod->queue_use);
    char *texts[] = {
        pod->job_uid,        pod->set_uid,         pod->finalizer,         pod->node,
        pod->address,        pod->claims,          pod->disruption,        pod->disruption_message,
        pod->unschedulable,  pod->init_container,  pod->waiting_container, pod->waiting_image,
        pod->waiting_reason, pod->waiting_message, pod->death_reason,      pod->nominated_node,
        pod->barred_nodes,   pod->unhealthy_device};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    *pod = (struct pod){0};
}

bool pod_is_gone(const struct pod *pod) {
    return !pod || pod->is_terminal || pod->is_force_deleted;
}

void sync_note_changes(struct sync_state *sync, const struct report *next, int64_t now) {
    const struct report *last = &sync->report;
    // A reply that was held up on its way makes the offset too large, and clocks may be set.
    sync->clock_offset = next->time ? now - next->time : 0;
    if (next->time && last->time)
        sync->clock_offset = LESSER(sync->clock_offset, sync->report_time - last->time);
    if (!next->ending.time)
        sync->ending_seen = sync->ending_time = 0;
    else if (next->attempt != last->attempt || next->ending.time != last->ending.time)
        sync->ending_seen = sync->ending_time = now;
    if (next->ending.time)
        sync->ending_time = LESSER(sync->ending_time, next->ending.time + sync->clock_offset);
    // A pod that is given its store begins its last upload then, however long ago its command ended.
    if (next->transfer.done_bytes != last->transfer.done_bytes || (last->lacks_store && !next->lacks_store) ||
        strcmp(text_or(next->transfer.what, ""), text_or(last->transfer.what, "")) != 0)
        sync->moved_time = now;
    if (next->loaded && !last->loaded)
        sync->loaded_time = now;
    if (sync->has_report && next->checkpoint.generation > last->checkpoint.generation)
        sync->commit_time = now;
    if (next->trouble.reason || last->trouble.reason)
        sync->trouble_time = now;
}

// The cluster autoscaler's Event, and Karpenter's.
bool event_promises_node(const char *reason) {
    return text_equal(reason, "TriggeredScaleUp") || text_equal(reason, "Nominated");
}

// Karpenter shares its reason with the scheduler.
bool event_tells_of_scale_up(const char *reason, const char *message) {
    return event_promises_node(reason) || text_equal(reason, "NotTriggerScaleUp") ||
           (text_equal(reason, "FailedScheduling") && text_starts_with(message, "Failed to schedule pod"));
}

const struct job *find_source_job(const struct observed *observed, const char *name) {
    FOR_EACH (job, observed->source_jobs)
        if (text_equal((*job)->meta.name, name))
            return *job;
    return NULL;
}
