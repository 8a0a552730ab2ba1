// Which jobs use their namespace's results claim, and the stand-in for a job that its server is planned as.
#include "private.h"

#include <string.h>

#define DIGEST_LENGTH 16

bool job_has_code_on_claim(const struct job *job) {
    autojson *store = json_parse_text(job->code_store);
    return source_form(store)->kind == SOURCE_CLAIM;
}

struct texts claim_folders_read(const struct job *job, const struct job_status *status) {
    struct texts folders = {0};
    if (job_has_code_on_claim(job))
        texts_append(&folders, job->training_id);
    FOR_EACH (pinned, status->controller.sources) {
        autojson *source = json_parse_text(pinned->source);
        if (json_text_at(source, "claim.prefix"))
            texts_append(&folders, json_text_at(source, "claim.prefix"));
    }
    return folders;
}

bool job_needs_results_server(const struct config *config, const struct job *job,
                              const struct job_status *status) {
    const struct controller_state *controller = &status->controller;
    bool is_active = controller->admission.is_granted || text_equal(controller->stage, STAGE_STORING);
    bool awaits_code = job->awaits_code && config->results_claim.is_enabled && job_has_code_on_claim(job);
    if ((!is_active && !awaits_code) || phase_is_verdict(status->phase) || job->meta.deletion_time)
        return false;
    autotexts read = claim_folders_read(job, status);
    return controller->claim.is_granted ||
           (controller->claim.is_wanted && config->results_claim.is_enabled) || read.count > 0;
}

// Unlike a learner, the server can be replaced at any time, so it follows the operator's image and key.
static char *digest_settings(const struct config *config) {
    autofree char *settings =
        text_format("%s %s %d %s %s", config->helper.image, text_or(config->public_key, ""),
                    config->results_claim.sets_group, json_render(config->results_claim.resources),
                    json_render(config->helper.image_pull_secrets));
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, settings, strlen(settings));
    return text_copy_bytes(digest, DIGEST_LENGTH);
}

void results_server_job(struct job *empty_job, const struct config *config, const char *namespace) {
    *empty_job = (struct job){
        .meta = {text_copy(namespace), text_copy(RESULTS_CLAIM_NAME), text_copy(RESULTS_SERVER_UID)},
        .template_digest = digest_settings(config),
        .workspace_claim = text_copy(RESULTS_CLAIM_NAME),
        .isolated = true,
    };
    *LIST_APPEND(empty_job->groups) =
        (struct group){text_copy(RESULTS_CLAIM_NAME), text_copy(RESULTS_CLAIM_NAME), .replicas = 1};
}

bool job_is_results_server(const struct job *job) {
    return text_equal(job->meta.uid, RESULTS_SERVER_UID);
}
