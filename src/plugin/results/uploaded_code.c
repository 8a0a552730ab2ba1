// Code that is too large for a ConfigMap, in the job's store.
#include "reader.h"

#include <ffdl/plugin/output.h>

static bool reach_code(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                       struct results_query query, struct error *error) {
    autojson *store = json_parse_text(job->code_store), *spec = json_parse_text(job->spec);
    autofree char *folder =
        text_format("%s%s", job->training_id, source_form(store)->is_bucket ? "" : UPLOADED_CODE_ENDING);
    autofree char *path = path_join(uploaded_code_folder(store), json_text_at(spec, "code.upload.file"));
    autofree char *location = source_location(store);
    struct job keeper = *job; // borrows; its results are the code's folder
    keeper.results_source = job->code_store;
    keeper.results_location = location;
    keeper.training_id = folder;
    query.paths = (struct texts){&path, 1};
    autofree char *size = query.upload ? text_from_bytes_count(query.upload->size) : NULL;
    if (size)
        notice("Uploading %s of code to %s.", size, location);
    else
        notice("Fetching the code of %s from %s.", job->meta.name, location);
    return results_read(cluster, invocation, &keeper, &query, error);
}

bool uploaded_code_put(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                       const struct packed_code *code, struct error *error) {
    struct results_query query = {.sink = &(struct export_sink){0}, .task = EXPORT_PUT, .upload = code};
    return reach_code(cluster, invocation, job, query, error);
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    return code_append(context, data, length, error) && check_not_interrupted(error);
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    (void)context;
    return error_set(error, "%s: %s", path, cause);
}

bool uploaded_code_fetch(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                         struct packed_code *empty_code, struct error *error) {
    autojson *spec = json_parse_text(job->spec);
    struct export_sink sink = {.on_data = on_data, .on_skip = on_skip, .context = empty_code};
    return code_begin(empty_code, json_text_at(spec, "code.upload.file"), error) &&
           reach_code(cluster, invocation, job, (struct results_query){.sink = &sink}, error) &&
           code_finish(empty_code, error) &&
           (text_equal(empty_code->sha256, json_text_at(spec, "code.upload.sha256")) ||
            error_set(error, "the store does not hold what was uploaded"));
}
