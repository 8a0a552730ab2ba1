// The JSON names of a helper's setup.
#include <ffdl/protocol/setup.h>

#define DEFAULT_SYNC_SECONDS 60 // the operator gives them only with a bucket
#define OF_KIND(kind, member) offsetof(struct source, member), .variant = (kind)

// In the order of the JSON, which is part of a pod's spec.
static const struct field source_fields[] = {
    {"label", FIELD_TEXT, offsetof(struct source, label)},
    {"path", FIELD_TEXT, OF_KIND(SOURCE_VOLUME, path), .selects_variant = true},
    {"isPerNode", FIELD_FLAG, OF_KIND(SOURCE_VOLUME, volume.is_per_node)},
    {"bucket", FIELD_TEXT, OF_KIND(SOURCE_S3, s3.bucket), .selects_variant = true},
    {"prefix", FIELD_TEXT, OF_KIND(SOURCE_S3, path)},
    {"endpoint", FIELD_TEXT, OF_KIND(SOURCE_S3, s3.endpoint)},
    {"region", FIELD_TEXT, OF_KIND(SOURCE_S3, s3.region)},
    {"endpoint", FIELD_TEXT, OF_KIND(SOURCE_HUB, hub.endpoint)},
    {"secretName", FIELD_TEXT, offsetof(struct source, secret_name)},
    {"secretDir", FIELD_TEXT, offsetof(struct source, secret_dir)},
    {"anonymous", FIELD_FLAG, OF_KIND(SOURCE_S3, s3.anonymous)},
    {"mount", FIELD_FLAG, OF_KIND(SOURCE_S3, s3.mount)},
    {"requesterPays", FIELD_FLAG, OF_KIND(SOURCE_S3, s3.requester_pays)},
    {"encryption", FIELD_TEXT, OF_KIND(SOURCE_S3, s3.encryption)},
    {"kmsKeyId", FIELD_TEXT, OF_KIND(SOURCE_S3, s3.kms_key_id)},
    {"gcsBucket", FIELD_TEXT, OF_KIND(SOURCE_GCS, gcs.bucket), .selects_variant = true},
    {"prefix", FIELD_TEXT, OF_KIND(SOURCE_GCS, path)},
    {"endpoint", FIELD_TEXT, OF_KIND(SOURCE_GCS, gcs.endpoint)},
    {"anonymous", FIELD_FLAG, OF_KIND(SOURCE_GCS, gcs.anonymous)},
    {"account", FIELD_TEXT, OF_KIND(SOURCE_AZURE, azure.account)},
    {"container", FIELD_TEXT, OF_KIND(SOURCE_AZURE, azure.container), .selects_variant = true},
    {"prefix", FIELD_TEXT, OF_KIND(SOURCE_AZURE, path)},
    {"endpoint", FIELD_TEXT, OF_KIND(SOURCE_AZURE, azure.endpoint)},
    {"anonymous", FIELD_FLAG, OF_KIND(SOURCE_AZURE, azure.anonymous)},
    {"url", FIELD_TEXT, OF_KIND(SOURCE_HTTP, http.url), .selects_variant = true},
    {"sha256", FIELD_TEXT, OF_KIND(SOURCE_HTTP, http.sha256)},
    {"gitURL", FIELD_TEXT, OF_KIND(SOURCE_GIT, git.url), .selects_variant = true},
    {"revision", FIELD_TEXT, OF_KIND(SOURCE_GIT, git.revision)},
    {"hubRepo", FIELD_TEXT, OF_KIND(SOURCE_HUB, hub.repo), .selects_variant = true},
    {"hubDataset", FIELD_FLAG, OF_KIND(SOURCE_HUB, hub.is_dataset)},
    {"revision", FIELD_TEXT, OF_KIND(SOURCE_HUB, hub.revision)},
    {"include", FIELD_TEXTS, OF_KIND(SOURCE_HUB, hub.include)},
    {"exclude", FIELD_TEXTS, OF_KIND(SOURCE_HUB, hub.exclude)},
    {"claim", FIELD_TEXT, OF_KIND(SOURCE_CLAIM, claim.name), .selects_variant = true},
    {"prefix", FIELD_TEXT, OF_KIND(SOURCE_CLAIM, path)},
};
const struct record_type source_type = RECORD_TYPE(struct source, source_fields);

bool source_is_bucket(const struct source *source) {
    switch (source->kind) {
    case SOURCE_S3:
    case SOURCE_CLAIM:
    case SOURCE_GCS:
    case SOURCE_AZURE:
        return true;
    case SOURCE_UNSET:
    case SOURCE_VOLUME:
    case SOURCE_HTTP:
    case SOURCE_GIT:
    case SOURCE_HUB:
        break;
    }
    return false;
}

bool source_is_mounted_bucket(const struct source *source) {
    return source->kind == SOURCE_S3 && source->s3.mount;
}

bool source_uses_azure_identity(const struct source *source) {
    return source->kind == SOURCE_AZURE && !source->azure.anonymous && text_is_empty(source->secret_name);
}

bool source_is_per_node(const struct source *source) {
    return source->kind == SOURCE_VOLUME && source->volume.is_per_node;
}

static const struct field input_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct input, name)},
    {"from", FIELD_RECORD, offsetof(struct input, from), &source_type},
    {"to", FIELD_TEXT, offsetof(struct input, to)},
    {"snapshot", FIELD_TEXT, offsetof(struct input, snapshot)},
};
static const struct record_type input_type = RECORD_TYPE(struct input, input_fields);

static const struct field helper_setup_fields[] = {
    {"mode", FIELD_TEXT, offsetof(struct helper_setup, mode)},
    {"publicKey", FIELD_TEXT, offsetof(struct helper_setup, public_key)},
    {"trainingID", FIELD_TEXT, offsetof(struct helper_setup, training_id)},
    {"role", FIELD_TEXT, offsetof(struct helper_setup, role)},
    {"learners", FIELD_INTEGER, offsetof(struct helper_setup, learners)},
    {"takesRanks", FIELD_FLAG, offsetof(struct helper_setup, takes_ranks)},
    {"launcher", FIELD_TEXT, offsetof(struct helper_setup, launcher)},
    {"gpus", FIELD_INTEGER, offsetof(struct helper_setup, gpus)},
    {"leaderCompletes", FIELD_FLAG, offsetof(struct helper_setup, leader_completes)},
    {"hostNetwork", FIELD_FLAG, offsetof(struct helper_setup, host_network)},
    {"hasNoFramework", FIELD_FLAG, offsetof(struct helper_setup, has_no_framework)},
    {"hasClaims", FIELD_FLAG, offsetof(struct helper_setup, has_claims)},
    {"code", FIELD_RECORD, offsetof(struct helper_setup, code), &input_type},
    {"data", FIELD_RECORDS, offsetof(struct helper_setup, data), &input_type},
    {"checkpointFrom", FIELD_RECORD, offsetof(struct helper_setup, checkpoint_from), &source_type},
    {"fromGeneration", FIELD_INTEGER, offsetof(struct helper_setup, from_generation)},
    {"checkpointPaths", FIELD_TEXTS, offsetof(struct helper_setup, checkpoint_paths)},
    {"restoreOwn", FIELD_FLAG, offsetof(struct helper_setup, restore_own)},
    {"results", FIELD_RECORD, offsetof(struct helper_setup, results), &source_type},
    {"needsNarrowKeys", FIELD_FLAG, offsetof(struct helper_setup, needs_narrow_keys)},
    {"defersStore", FIELD_FLAG, offsetof(struct helper_setup, defers_store)},
    {"pods", FIELD_INTEGER, offsetof(struct helper_setup, pods)},
    {"resultDir", FIELD_TEXT, offsetof(struct helper_setup, result_dir)},
    {"syncSeconds", FIELD_INTEGER, offsetof(struct helper_setup, sync_seconds)},
    {"hasResultsExclude", FIELD_FLAG, offsetof(struct helper_setup, has_results_exclude)},
    {"resultsExclude", FIELD_TEXTS, offsetof(struct helper_setup, results_exclude)},
    {"graceSeconds", FIELD_INTEGER, offsetof(struct helper_setup, grace_seconds)},
    {"hasWorkspace", FIELD_FLAG, offsetof(struct helper_setup, has_workspace)},
    {"diskLimit", FIELD_INTEGER, offsetof(struct helper_setup, disk_limit)},
    {"diskReservePercent", FIELD_INTEGER, offsetof(struct helper_setup, disk_reserve_percent)},
    {"caFile", FIELD_TEXT, offsetof(struct helper_setup, ca_file)},
    {"nodeIdentity", FIELD_FLAG, offsetof(struct helper_setup, node_identity)},
    {"metrics", FIELD_JSON, offsetof(struct helper_setup, metrics)},
    {"storeSilenceSeconds", FIELD_INTEGER, offsetof(struct helper_setup, store_silence_seconds)},
    {"storeOutageSeconds", FIELD_INTEGER, offsetof(struct helper_setup, store_outage_seconds)},
    {"storeRefusalSeconds", FIELD_INTEGER, offsetof(struct helper_setup, store_refusal_seconds)},
    {"remoteShellSeconds", FIELD_INTEGER, offsetof(struct helper_setup, remote_shell_seconds)},
};
const struct record_type helper_setup_type = RECORD_TYPE(struct helper_setup, helper_setup_fields);

int64_t rank_of(const struct helper_setup *setup, int64_t ordinal, int64_t learner) {
    if (!setup->takes_ranks)
        return ordinal;
    return learner > 0 && learner <= INT32_MAX ? learner - 1 : NO_RANK;
}

char *member_name(const struct helper_setup *setup, int64_t rank) {
    return text_format("%s-%lld", text_or(setup->role, ROLE_OF_LEARNERS), (long long)rank + 1);
}

bool is_work_dir_on_volume(const struct helper_setup *setup) {
    return setup->checkpoint_paths.count > 0 && !source_is_bucket(&setup->results) &&
           (setup->results.kind == SOURCE_VOLUME || setup->has_workspace);
}

int64_t sync_interval(const struct helper_setup *setup) {
    return SECONDS(setup->sync_seconds > 0 ? setup->sync_seconds : DEFAULT_SYNC_SECONDS);
}
