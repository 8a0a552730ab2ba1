#include "sample.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

static const char usual_config[] =
    "helper: {image: helper}\n"
    "frameworks:\n"
    "  pytorch: {image: torch, version: '2.5', launcher: Torch}\n"
    "  tensorflow: {image: tf, gpuImage: tf-gpu, version: '2', gpuVersion: 2-gpu, launcher: TensorFlow}\n"
    "  tagged: {image: 'host:5000/tagged:1'}\n"
    "  jax: {launcher: JAX}\n"
    "  horovod: {image: horovod, launcher: MPI}\n"
    "  removed: null\n";

json_object *sample_yaml(const char *text) {
    struct error error;
    autojson *documents = yaml_parse_documents(text, strlen(text), &error);
    if (!documents)
        fail_msg("%s: %s", text, error.message);
    return json_clone(json_item(documents, 0));
}

static json_object *merged(const char *usual, const char *given) {
    json_object *json = sample_yaml(usual);
    autojson *patch = sample_yaml(text_or(given, "{}"));
    json_object_object_foreach (patch, key, value) {
        if (!value)
            json_object_object_del(json, key);
        else if (is_object(json_member(json, key)))
            merge_over(json_member(json, key), value);
        else
            json_set_member(json, key, json_clone(value));
    }
    return json;
}

void sample_read(struct sample *sample, const char *spec, const char *config) {
    *sample = (struct sample){0};
    struct error error;
    autojson *values = merged(usual_config, config);
    if (!config_read(&sample->config, values, &error))
        fail_msg("%s", error.message);
    sample->config.own_namespace = text_copy("ffdl-system");
    sample->config.public_key = text_copy("KEY");
    autojson *object =
        sample_yaml("metadata: {name: fashion, namespace: team, generation: 3, uid: " SAMPLE_UID "}");
    json_set(object, "spec", merged("{image: busybox, script: train}", spec));
    job_read(&sample->job, &sample->config, object);
}

// As the kubelet does for a value that refers to no variable.
static char *with_single_dollars(const char *text) {
    struct buffer single = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '$')
            assert_int_equal(*++at, '$');
        buffer_append(&single, at, 1);
    }
    return buffer_take(&single);
}

void sample_build(struct sample *sample, const struct group *group) {
    assert_string_equal(text_or(sample->job.invalid, ""), "");
    json_release(&sample->set);
    record_clear(&helper_setup_type, &sample->setup);
    sample->set = manifest_stateful_set(&sample->config, &sample->job, group);
    sample->pod = json_at(sample->set, "spec.template.spec");
    sample->learner = json_find(json_at(sample->pod, "containers"), "name", CONTAINER_LEARNER);
    sample->helper = json_find(json_at(sample->pod, "containers"), "name", CONTAINER_HELPER);
    autofree char *text = with_single_dollars(variable_of(sample->helper, HELPER_SETUP_VARIABLE));
    autojson *setup = json_parse_text(text);
    record_read(&helper_setup_type, &sample->setup, setup);
}

struct sample *sample_learners(const char *spec, const char *config) {
    struct sample *sample = allocate(sizeof *sample);
    sample_read(sample, spec, config);
    sample_build(sample, &sample->job.groups.items[0]);
    return sample;
}

void sample_release(struct sample *sample) {
    config_clear(&sample->config);
    job_clear(&sample->job);
    json_release(&sample->set);
    record_clear(&helper_setup_type, &sample->setup);
}

void sample_free(struct sample **sample) {
    sample_release(*sample);
    free(*sample);
}

const char *variable_of(json_object *container, const char *name) {
    const char *value = "(unset)";
    JSON_FOR_EACH (variable, json_at(container, "env"))
        if (text_equal(json_text_at(variable, "name"), name))
            value = text_or(json_text_at(variable, "value"), value);
    return value;
}

json_object *mount_at(json_object *container, const char *path) {
    return json_find(json_at(container, "volumeMounts"), "mountPath", path);
}

json_object *volume_at(const struct sample *sample, json_object *container, const char *path) {
    return json_find(json_at(sample->pod, "volumes"), "name",
                     json_text_at(mount_at(container, path), "name"));
}

void assert_is_yaml(json_object *json, const char *yaml) {
    autojson *expected = sample_yaml(yaml);
    if (!json_object_equal(json, expected))
        fail_msg("%s is not %s", json_render(json), yaml);
}
