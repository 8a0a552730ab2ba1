// Learners, CPUs, memory, GPUs and the size of /job. A pod gets what FfDL gave it, so what fitted still fits.
#include "conversion.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define COUNT_LIMIT 1024
#define CORES_LIMIT 100000
#define MEBIBYTES_LIMIT 1e9
#define DEFAULT_CORES 5
#define DEFAULT_MEBIBYTES 512
#define MEBIBYTES_FOR_ZERO (12 * 1024)

// FfDL turned a size into decimal megabytes, and then asked for that many mebibytes.
static const struct unit {
    const char *names;
    double mebibytes;
    bool ffdl_read_it;
} units[] = {
    {"mb", 1, true},
    {"mib", 1.048576, true},
    {"gb", 1000, true},
    {"gib", 1073.741824, true},
    {"m mi", 1},
    {"g", 1000},
    {"gi", 1024},
    {"t tb", 1e6},
    {"ti tib", 1024 * 1024},
};

// In mebibytes; -1 if it is not given.
static int64_t read_size(struct conversion *self, struct node node) {
    autofree char *text = read_text(self, node);
    if (!*text)
        return -1;
    size_t length = strspn(text, "0123456789.");
    autofree char *digits = text_copy_bytes(text, length);
    const char *suffix = text + length + strspn(text + length, " \t");
    double count = 0;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        if (!is_one_of(suffix, unit->names) || !quantity_parse(digits, &count) ||
            count * unit->mebibytes > MEBIBYTES_LIMIT)
            continue;
        int64_t mebibytes = (int64_t)ceil(count * unit->mebibytes - 1e-6);
        if (!unit->ffdl_read_it || strchr(digits, '.'))
            note(self, node, "%.40s is taken as %" PRId64 "Mi; FfDL could not read it, and gave 512Mi", text,
                 mebibytes);
        return mebibytes;
    }
    refuse(self, node, "%.40s is not a size up to 1000TB; write a number and a unit, such as 500MB or 8GB",
           text);
    return -1;
}

static json_object *size_quantity(int64_t mebibytes) {
    bool is_whole = mebibytes % 1024 == 0;
    autofree char *text =
        text_format("%" PRId64 "%s", is_whole ? mebibytes / 1024 : mebibytes, is_whole ? "Gi" : "Mi");
    return json_text(text);
}

void set_resources(struct conversion *self, int64_t millicores, int64_t mebibytes, int64_t gpus) {
    autofree char *fraction = text_format("%" PRId64 "m", millicores);
    json_set(self->spec, "resources",
             JSON_OBJECT({"cpu", millicores % 1000 ? json_text(fraction) : json_integer(millicores / 1000)},
                         {"memory", size_quantity(mebibytes)}, {"gpus", gpus ? json_integer(gpus) : NULL}));
    self->gpus = gpus;
}

void convert_learners(struct conversion *self, struct node learners) {
    double count = json_integer_at(learners.json, "") < 0 ? 0 : read_number(self, learners, COUNT_LIMIT);
    if (count != floor(count))
        refuse(self, learners, "%g is not a whole number", count);
    self->learners = GREATER((int64_t)count, 1);
    json_set(self->spec, "learners", json_integer(self->learners));
}

static int64_t read_millicores(struct conversion *self, struct node cpus) {
    double cores = read_number(self, cpus, CORES_LIMIT);
    if (cores == 0)
        note(self, cpus, "none are given, so each learner gets FfDL's default of %d", DEFAULT_CORES);
    return GREATER(llround(1000 * (cores > 0 ? cores : DEFAULT_CORES)), 1);
}

static int64_t read_memory(struct conversion *self, struct node memory) {
    int64_t mebibytes = read_size(self, memory);
    if (mebibytes > 0)
        return mebibytes;
    mebibytes = mebibytes == 0 ? MEBIBYTES_FOR_ZERO : DEFAULT_MEBIBYTES;
    note(self, memory, "none is given, so each learner gets FfDL's default of %" PRId64 "Mi", mebibytes);
    return mebibytes;
}

static int64_t read_gpus(struct conversion *self, struct node manifest) {
    struct node count = member(manifest, "gpus"), type = member(manifest, "gpu_type");
    double gpus = read_number(self, count, COUNT_LIMIT);
    if (gpus != floor(gpus))
        note(self, count, "%g is rounded down to %g, as FfDL did", gpus, floor(gpus));
    autofree char *name = read_text(self, type);
    if (*name && gpus >= 1)
        note(self, type,
             "any GPU will do, since nodes have other names for %.63s; set spec.resources.gpuType", name);
    return (int64_t)gpus;
}

void convert_resources(struct conversion *self, struct node manifest) {
    int64_t millicores = read_millicores(self, member(manifest, "cpus"));
    int64_t mebibytes = read_memory(self, member(manifest, "memory"));
    set_resources(self, millicores, mebibytes, read_gpus(self, manifest));
}

// FfDL's claims came in these sizes alone.
static int64_t claim_mebibytes(int64_t wanted) {
    static const int64_t gibibytes[] = {20, 40, 80, 100, 250, 500, 1024, 2048, 4096};
    for (size_t i = 0; i < COUNT_OF(gibibytes); i++)
        if (wanted <= gibibytes[i] * 1024)
            return gibibytes[i] * 1024;
    return wanted;
}

void convert_storage(struct conversion *self, struct node storage) {
    const struct import_options *options = self->options;
    bool has_claim = !text_is_empty(options->claim_name), has_class = !text_is_empty(options->storage_class);
    int64_t mebibytes = read_size(self, storage);
    if (has_claim + has_class + options->no_workspace > 1)
        refuse(self, (struct node){0},
               "give only one of --workspace-claim, --storage-class and --no-workspace");
    if (has_claim) {
        json_set(self->spec, "workspace.claimName", json_text(options->claim_name));
    } else if (options->no_workspace) {
        json_set(self->spec, "resources.ephemeralStorage", mebibytes > 0 ? size_quantity(mebibytes) : NULL);
    } else if (has_class || self->learners > 1 || mebibytes > 0) {
        json_set(self->spec, "workspace.size", size_quantity(claim_mebibytes(mebibytes)));
        json_set(self->spec, "workspace.storageClassName",
                 has_class ? json_text(options->storage_class) : NULL);
        if (!has_class && self->learners > 1)
            note(self, (struct node){0},
                 "the learners share /job and the data on a ReadWriteMany claim of %s; if the default "
                 "StorageClass has none, give --storage-class, --workspace-claim or --no-workspace",
                 json_text_at(self->spec, "workspace.size"));
    }
}
