// Where a job stores. One that names no store takes the chart's when it is first seen, and its status keeps
// that, so that a change of the chart moves no job.
#include "private.h"

#define CLAIM_STORE "{\"claim\":{\"name\":\"" RESULTS_CLAIM_NAME "\"}}"

// JSON, as in status.controller.results.
static char *choose_store(const struct config *config, const char *namespace) {
    autojson *store = source_below(config->default_results.store, text_or(namespace, "default"));
    return text_copy(store ? json_render(store) : CLAIM_STORE);
}

static enum results_origin find_origin(struct job *job, const struct config *config, json_object *results) {
    if (source_form(results)->key)
        return RESULTS_OWN;
    if (json_flag_at(results, "discard"))
        return RESULTS_DISCARDED;
    job->taken_results = job->status.phase ? text_copy(job->status.controller.results)
                                           : choose_store(config, job->meta.namespace);
    autojson *taken = json_parse_text(job->taken_results);
    return !taken ? RESULTS_NOWHERE : json_member(taken, "claim") ? RESULTS_CLAIM : RESULTS_DEFAULT;
}

json_object *settle_results(struct job *job, const struct config *config, json_object *spec) {
    job->results_origin = find_origin(job, config, json_member(spec, "results"));
    if (!spec || !job->taken_results)
        return json_object_get(spec);
    json_object *settled = json_clone(spec);
    autojson *addition = JSON_OBJECT({"results", json_parse_text(job->taken_results)});
    merge_under(settled, addition);
    text_replace(&job->spec, json_render(settled));
    return settled;
}

json_object *folder_in_store(const struct job *job, json_object *settled_spec, const char *folder) {
    json_object *source = source_below(json_member(settled_spec, "results"), folder);
    if (source && job->results_origin == RESULTS_DEFAULT)
        json_set_member(source, IN_DEFAULT_RESULTS, json_flag(true));
    return source;
}

// The namespace's claim stands in for a store that is missing, or that not every node reaches.
void read_uploaded_code(struct job *job, json_object *settled_spec) {
    if (!json_at(settled_spec, "code.upload"))
        return;
    const struct source_form *form = source_form(json_member(settled_spec, "results"));
    autojson *claim = !form->key || form->is_per_node ? json_parse_text(CLAIM_STORE) : NULL;
    autofree char *folder =
        text_format("%s%s", job->training_id, claim || form->is_bucket ? "" : UPLOADED_CODE_ENDING);
    autojson *store = claim ? source_below(claim, folder) : folder_in_store(job, settled_spec, folder);
    job->code_store = text_copy(json_render(store));
    // A copy of the job has the label too, but another UID.
    autofree char *uploaded = job_label(job, LABEL_CODE_UPLOADED);
    job->awaits_code = !text_equal(uploaded, job->meta.uid) && job->status.attempt == 0 &&
                       !job->status.controller.admission.first_time;
}

const struct past_job *job_past_source(const struct job *job, const char *name) {
    return LIST_FIND(past, job->past_jobs, text_equal(past->name, name));
}

bool job_source_is_gone(const struct job *job, const char *name, const struct job *named) {
    const struct past_job *past = job_past_source(job, name);
    return past && !(named && text_equal(named->training_id, past->training_id));
}
