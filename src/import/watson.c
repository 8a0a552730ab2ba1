// Watson Machine Learning's training manifests.
#include "conversion.h"

// As in FfDL's converter, whose sizes are in its GB.
static const struct tier {
    const char *name;
    int64_t gpus, cores, gigabytes;
} tiers[] = {
    {"k80", 1, 4, 24},     {"k80x2", 2, 8, 48}, {"k80x4", 4, 16, 96},  {"p100", 1, 8, 24},
    {"p100x2", 2, 16, 48}, {"v100", 1, 26, 24}, {"v100x2", 2, 52, 48},
};

static void convert_tier(struct conversion *self, struct node node) {
    autofree char *name = read_word(self, node);
    for (const struct tier *tier = tiers; tier < tiers + COUNT_OF(tiers); tier++) {
        if (!text_equal(tier->name, name))
            continue;
        set_resources(self, 1000 * tier->cores, 1000 * tier->gigabytes, tier->gpus);
        note(self, node,
             "the CPUs, memory and number of GPUs are %s's, but any GPU will do; set spec.resources.gpuType",
             name);
        return;
    }
    set_resources(self, 1000, 1000, 0);
    note(self, node,
         "\"%.40s\" is not a known tier, so each learner gets 1 CPU, 1000Mi and no GPU; set spec.resources",
         name);
}

static json_object *source_from(struct conversion *self, struct node reference, struct node location) {
    struct node connection = member(reference, "connection"), type = member(reference, "type");
    expect_mapping(self, reference, "name type connection source target");
    expect_mapping(self, connection, "endpoint_url access_key_id secret_access_key region");
    expect_mapping(self, location, "bucket");
    autofree char *kind = read_word(self, type);
    if (*kind && !text_equal(kind, "s3"))
        refuse(self, type, "%.40s is not supported; give s3", kind);
    struct s3_fields fields = {member(connection, "endpoint_url"), member(connection, "region"),
                               member(connection, "access_key_id"), member(connection, "secret_access_key")};
    return s3_source(self, &fields, member(location, "bucket"));
}

void convert_watson(struct conversion *self, struct node manifest) {
    struct node definition = member(manifest, "model_definition"),
                execution = member(definition, "execution");
    struct node compute = member(execution, "compute_configuration");
    struct node data = member(manifest, "training_data_reference"), source = member(data, "source");
    struct node results = member(manifest, "training_results_reference");
    expect_mapping(self, manifest, "model_definition training_data_reference training_results_reference");
    expect_mapping(self, definition, "name author description version framework execution");
    expect_mapping(self, execution, "command compute_configuration");
    expect_mapping(self, compute, "name nodes");
    convert_identity(self, definition);
    if (member(definition, "author").json)
        note(self, member(definition, "author"),
             "this is left out; a label or an annotation can name the author");
    convert_learners(self, member(compute, "nodes"));
    convert_tier(self, member(compute, "name"));
    convert_watson_framework(self, member(definition, "framework"));
    add_data(self, source_from(self, data, source), member(source, "bucket"));
    if (results.json)
        json_set(self->spec, "results", source_from(self, results, member(results, "target")));
    convert_storage(self, (struct node){0});
    convert_command(self, member(execution, "command"));
}
