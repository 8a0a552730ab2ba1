// Local code, packed for a ConfigMap or the job's store.
#pragma once

#include <ffdl/base.h>

#define CONFIG_MAP_LIMIT ((int64_t)MIB) // Kubernetes' own
#define CODE_LIMIT ((int64_t)256 << 20) // of a folder's files, or of an archive

// An archive, in a file that is on no disk.
struct packed_code {
    char *name; // NULL: there is none
    int descriptor;
    int64_t size;
    char sha256[SHA256_HEX_SIZE];
};

// From a folder, an archive or one file. The same files give the same bytes.
bool code_pack(struct packed_code *empty_code, const char *path, struct error *error);
json_object *code_config_map(const struct packed_code *code, struct error *error); // which has no name yet

bool code_begin(struct packed_code *empty_code, const char *name, struct error *error);
bool code_append(struct packed_code *code, const void *data, size_t length, struct error *error);
bool code_finish(struct packed_code *code, struct error *error); // sets its checksum
void code_clear(struct packed_code *code);
#define autocode CLEANUP(code_clear) struct packed_code
