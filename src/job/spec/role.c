// What one role's pods take from the framework's entry, the job and the role itself.
#include "private.h"

#include <string.h>

static bool has_tag(const char *image) {
    const char *slash = strrchr(image, '/');
    return strpbrk(slash ? slash : image, ":@") != NULL;
}

// An entry whose tag for GPUs is its version and more, as in 2.17.0-gpu, has such tags for other versions
// too.
static const char *gpu_suffix(const struct framework *entry, const char *version) {
    const char *plain = entry->version, *for_gpus = entry->gpu_version;
    bool is_bare = text_equal(version, "latest") || !version[strspn(version, "0123456789.")];
    return is_bare && !text_is_empty(plain) && text_starts_with(for_gpus, plain) ? for_gpus + strlen(plain)
                                                                                 : "";
}

static char *choose_image(json_object *spec, const struct framework *entry) {
    bool has_gpus = json_integer_at(spec, "resources.gpus") > 0;
    const char *image = json_text_at(spec, "image");
    const char *version = json_text_at(spec, "framework.version");
    if (!text_is_empty(image))
        return text_is_empty(version) || has_tag(image) ? text_copy(image)
                                                        : text_format("%s:%s", image, version);
    image = text_or(has_gpus ? entry->gpu_image : NULL, entry->image);
    if (text_is_empty(image))
        return NULL;
    const char *suffix = has_gpus && !text_is_empty(version) ? gpu_suffix(entry, version) : "";
    if (text_is_empty(version) && !has_tag(image))
        version = text_or(has_gpus ? entry->gpu_version : NULL, entry->version);
    if (text_is_empty(version))
        return text_copy(image);
    // The job's version replaces a tag that the entry wrote into its image.
    const char *last = strrchr(image, '/') ? strrchr(image, '/') : image;
    return text_format("%.*s:%s%s", (int)(last - image + strcspn(last, ":@")), image, version, suffix);
}

static void apply_role(json_object *spec, json_object *role) {
    if (json_member(role, "command") || json_member(role, "script")) {
        json_object_object_del(spec, "command");
        json_object_object_del(spec, "args");
        json_object_object_del(spec, "script");
    }
    if (json_member(role, "image") && is_object(json_member(spec, "framework")))
        json_object_object_del(json_member(spec, "framework"), "version");
    json_object_object_del(object_in(spec, "resources"), "gpus");
    if (json_at(role, "resources.gpuResource"))
        json_object_object_del(json_member(spec, "resources"), "gpuClass");
    autojson *own = json_clone(role);
    json_object_object_del(own, "podTemplate");
    merge_over(spec, own);
}

static void add_template(json_object *templates, json_object *sum, json_object *pod_template) {
    merge_over(sum, pod_template);
    json_append(templates, json_clone(pod_template));
}

// The more specific wins: a job's fields over the framework's template, and a role's over the job's too.
static void stack_templates(const struct config *config, json_object *own, const struct framework *entry,
                            json_object *role) {
    const char *gpu_resource = json_text_at(own, "resources.gpuResource");
    json_object *templates = json_object_new_array(), *sum = json_object_new_object();
    autofree char *image = json_member(own, "image") ? choose_image(own, entry) : NULL;
    json_set_member(own, "image", json_text(image));
    add_template(templates, sum, entry->pod_template);
    json_object *owners[] = {own, role};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        autotexts fields = {0};
        autojson *restoring = find_overridden(config, owners[i], gpu_resource, sum, &fields);
        add_template(templates, sum, restoring);
        add_template(templates, sum, json_member(owners[i], "podTemplate"));
    }
    json_set_member(own, "podTemplates", templates);
    json_set_member(own, "podTemplate", sum);
}

// ---- A job goes on with the release of its framework that wrote its checkpoints, whatever the chart has
// since

#define KEPT_IMAGES "keptImages" // in the spec, though no user can write it

static const struct field image_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct framework, name)},
    {"image", FIELD_TEXT, offsetof(struct framework, image)},
    {"version", FIELD_TEXT, offsetof(struct framework, version)},
    {"gpuImage", FIELD_TEXT, offsetof(struct framework, gpu_image)},
    {"gpuVersion", FIELD_TEXT, offsetof(struct framework, gpu_version)},
};
static const struct record_type images_type = RECORD_TYPE(struct framework, image_fields);

static bool takes_charts_image(json_object *spec) {
    return !json_member(spec, "image") && !json_at(spec, "framework.version");
}

json_object *settle_framework(struct job *job, json_object *spec) {
    autojson *kept = job->status.attempt > 0 ? json_parse_text(job->status.controller.framework) : NULL;
    if (!kept || !takes_charts_image(spec) ||
        !text_equal(json_text_at(kept, "name"), json_text_at(spec, "framework.name")))
        return json_object_get(spec);
    json_object *settled = json_clone(spec);
    json_set_member(settled, KEPT_IMAGES, STEAL(kept));
    text_replace(&job->spec, json_render(settled));
    return settled;
}

char *describe_framework_images(const struct config *config, const struct job *job) {
    autojson *spec = json_parse_text(job->spec);
    const struct framework *entry = config_framework(config, json_text_at(spec, "framework.name"));
    if (!entry || !takes_charts_image(spec))
        return NULL;
    autojson *images = json_clone(json_member(spec, KEPT_IMAGES)) ?: record_write(&images_type, entry);
    return text_copy(json_render(images));
}

static char *choose_kept_image(json_object *spec) {
    struct framework kept = {0};
    record_read(&images_type, &kept, json_member(spec, KEPT_IMAGES));
    char *image = choose_image(spec, &kept);
    record_clear(&images_type, &kept);
    return image;
}

json_object *spec_for_role(const struct config *config, json_object *spec, const char *role) {
    json_object *own = is_object(spec) ? json_clone(spec) : json_object_new_object();
    static const struct framework no_framework;
    const struct framework *named = config_framework(config, json_text_at(spec, "framework.name"));
    const struct framework *entry = named ? named : &no_framework;
    json_object *role_entry = json_find(json_member(spec, "roles"), "name", role);
    if (is_object(role_entry))
        apply_role(own, role_entry);

    settle_gpu_resource(config, own);
    stack_templates(config, own, entry, role_entry);
    settle_gpus(config, own);

    autofree char *image = json_member(own, KEPT_IMAGES) ? choose_kept_image(own) : choose_image(own, entry);
    json_set_member(own, "image", json_text(image));
    const char *launcher = text_or(json_text_at(spec, "framework.launcher"), entry->launcher);
    json_set_member(own, "launcher", json_text(text_or(launcher, "None")));
    return own;
}
