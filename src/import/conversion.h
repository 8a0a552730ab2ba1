// What the importer's files share. A fault is kept rather than returned: reading goes on with empty values,
// and the first fault is the one reported.
#pragma once

#include <ffdl/import.h>

struct conversion {
    const struct import_options *options;
    struct imported *result;
    json_object *spec;
    struct error *error;
    bool failed;
    int64_t learners;
    int64_t gpus;
    bool uses_mpi;
};

// A field of the manifest. `json` is NULL where the manifest has nothing.
struct node {
    json_object *json;
    char path[256];
};

// ---- nodes.c

PRINTF_LIKE(3) void refuse(struct conversion *self, struct node node, const char *format, ...);
PRINTF_LIKE(3) void note(struct conversion *self, struct node node, const char *format, ...);
struct node member(struct node mapping, const char *key); // in any letter case
struct node item(struct node list, size_t index);
// Refuses what is given and is no mapping. Notes each key that is not among the space-separated `known`.
void expect_mapping(struct conversion *self, struct node node, const char *known);
char *read_text(struct conversion *self, struct node node); // trimmed; "" if absent
char *read_required(struct conversion *self, struct node node);
char *read_word(struct conversion *self, struct node node);                  // in small letters
double read_number(struct conversion *self, struct node node, double limit); // 0 if absent
bool is_one_of(const char *word, const char *words);
bool matches(const char *text, const char *extended_regex);

// ---- identity.c

void convert_identity(struct conversion *self, struct node definition);

// ---- resources.c

void convert_learners(struct conversion *self, struct node learners);
void convert_resources(struct conversion *self, struct node manifest);
void set_resources(struct conversion *self, int64_t millicores, int64_t mebibytes, int64_t gpus);
void convert_storage(struct conversion *self, struct node storage);

// ---- stores.c

struct s3_fields {
    struct node endpoint, region, access_key, secret_key;
};

json_object *s3_source(struct conversion *self, const struct s3_fields *fields, struct node bucket);
void add_data(struct conversion *self, json_object *source, struct node bucket);
void convert_data_stores(struct conversion *self, struct node stores);

// ---- framework.c, script.c and metrics.c

void convert_framework(struct conversion *self, struct node framework);
void convert_watson_framework(struct conversion *self, struct node framework);
void convert_command(struct conversion *self, struct node node);
void convert_metrics(struct conversion *self, struct node metrics);

// ---- watson.c

void convert_watson(struct conversion *self, struct node manifest);
