// The image and the launcher.
#include "conversion.h"

#include <string.h>

#define IMAGE_LIMIT 1024
#define TAG "^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}(@sha256:[0-9a-f]{64})?$"

// The chart's entries for the first four have the repositories that FfDL used; its others have newer ones.
static const struct framework {
    const char *name;
    const char *repository;
    bool uses_mpi;
} frameworks[] = {
    {"tensorflow"},
    {"pytorch"},
    {"caffe"},
    {"caffe2"},
    {"h2o3", "docker.io/opsh2oai/h2o3-ffdl"},
    {"horovod", "docker.io/uber/horovod", true},
    {"pytorchmpi", "docker.io/tomcli/pytorch", true},
};

static const struct framework *find_framework(struct conversion *self, struct node node, const char *name) {
    static const struct framework other = {0};
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (text_equal(frameworks[i].name, name))
            return &frameworks[i];
    if (!matches(name, "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))
        refuse(self, node,
               "give a framework such as tensorflow or pytorch, or custom with an image as the version");
    note(self, node,
         "the chart's frameworks table must have an entry %.63s; or use custom, with an image as the version",
         name);
    return &other;
}

// FfDL set no TF_CONFIG or RANK, and scripts that find them behave differently.
static void set_framework(struct conversion *self, struct node node, const char *tag) {
    autofree char *name = read_word(self, node);
    const struct framework *framework = find_framework(self, node, name);
    self->uses_mpi = framework->uses_mpi;
    if (framework->repository) {
        autofree char *image = text_format("%s:%s", framework->repository, text_or(tag, "latest"));
        json_set(self->spec, "image", json_text(image));
    } else {
        json_set(self->spec, "framework",
                 JSON_OBJECT({"name", json_text(name)}, {"version", json_text(tag)}));
    }
    json_set(self->spec, "framework.launcher", json_text(self->uses_mpi ? "MPI" : "None"));
}

// FfDL's nodes ran Docker, to which a name with no registry is one of Docker Hub's.
static char *with_registry(const char *image) {
    autofree char *first = text_copy_bytes(image, strcspn(image, "/"));
    if (!strchr(image, '/'))
        return text_format("docker.io/library/%s", image);
    return strpbrk(first, ".:") || text_equal(first, "localhost") ? text_copy(image)
                                                                  : text_format("docker.io/%s", image);
}

void convert_framework(struct conversion *self, struct node framework) {
    expect_mapping(self, framework, "name version command image_tag");
    struct node name = member(framework, "name"), version = member(framework, "version");
    autofree char *kind = read_required(self, name);
    autofree char *tag = read_required(self, version);
    if (is_one_of(kind, "custom")) {
        autofree char *image = with_registry(tag);
        if (strlen(image) > IMAGE_LIMIT || matches(tag, "[[:space:]]"))
            refuse(self, version,
                   "with the framework custom, give an image such as example.com/team/image:1.0");
        json_set(self->spec, "image", json_text(image));
    } else {
        if (!matches(tag, TAG))
            refuse(self, version, "%.70s is not an image's tag; for a whole image, use the framework custom",
                   tag);
        set_framework(self, name, tag);
    }
    if (member(framework, "image_tag").json)
        note(self, member(framework, "image_tag"),
             "this is left out, as FfDL did; the version is the image's tag");
}

// TensorFlow's images had Python 2 unless their tag said otherwise, up to 2.1.
static char *tensorflow_tag(struct conversion *self, struct node runtimes, const char *version) {
    struct node runtime = json_count(runtimes.json) ? item(runtimes, 0) : runtimes;
    autofree char *python = read_text(self, member(runtime, "version"));
    bool says_python3 = *python != '2' && matches(version, "^([01][.]|2[.][01]([.]|$))");
    return text_format("%s%s%s%s", version, matches(version, "[.].*[.]") ? "" : ".0",
                       self->gpus ? "-gpu" : "", says_python3 ? "-py3" : "");
}

// Watson's versions name images of its own.
void convert_watson_framework(struct conversion *self, struct node framework) {
    expect_mapping(self, framework, "name version runtimes");
    struct node name = member(framework, "name"), version = member(framework, "version");
    autofree char *kind = read_required(self, name);
    autofree char *number = read_text(self, version);
    autofree char *tag = NULL;
    if (is_one_of(kind, "tensorflow") && matches(number, "^[0-9]{1,3}([.][0-9]{1,3}){1,2}$"))
        tag = tensorflow_tag(self, member(framework, "runtimes"), number);
    set_framework(self, name, tag);
    if (tag)
        note(self, version,
             "the public image with the tag %s is used, which has fewer packages than Watson's", tag);
    else
        note(self, version,
             "the chart's default version is used; set spec.framework.version to an image's tag");
}
