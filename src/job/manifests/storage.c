// A pod's volumes and mounts, and the sources that its helper is told of.
#include "draft.h"

#include <string.h>
#include <strings.h>

#define WORKSPACE_VOLUME "ffdl-workspace"
#define WORKSPACE_MOUNT "/mnt/workspace" // the whole claim, for helpers alone
#define SOURCES_MOUNT "/mnt/sources"
#define SECRETS_MOUNT "/etc/ffdl/secrets"
#define CA_MOUNT "/etc/ffdl/ca"
#define COMMIT_DIGITS 40

static void add_mount(json_object *mounts, const char *volume, const char *path, const char *sub_path,
                      bool read_only) {
    if (!json_find(mounts, "mountPath", path))
        json_append(mounts, volume_mount(volume, path, sub_path, read_only));
}

static void add_volume(struct draft *draft, json_object *volume) {
    if (json_find(draft->volumes, "name", json_text_at(volume, "name")))
        json_release(&volume);
    json_append(draft->volumes, volume);
}

static void mount_for_both(struct draft *draft, const char *volume, const char *path, const char *sub_path) {
    add_mount(draft->learner_mounts, volume, path, sub_path, false);
    add_mount(draft->helper_mounts, volume, path, sub_path, false);
}

static char *own_workspace_folder(const struct draft *draft, const char *part) {
    return text_format("ffdl-jobs/%s/%s", draft->job->training_id, part);
}

// A folder that learner and helper both write: the job's own in the workspace, or else the pod's own.
static void add_scratch(struct draft *draft, const char *part, const char *path) {
    autofree char *folder = own_workspace_folder(draft, part);
    autofree char *volume = text_format(RESERVED_PREFIX "%s", part);
    if (draft->setup.has_workspace) {
        mount_for_both(draft, WORKSPACE_VOLUME, path, folder);
    } else {
        add_volume(draft, empty_volume(volume));
        mount_for_both(draft, volume, path, NULL);
    }
}

// ---- Sources

// A job's folder in defaultResults could be made a symlink to another namespace's, so it is never the root
// of a volume.
static json_object *widen_to_namespace(json_object *results, char **inner) {
    if (!json_flag_at(results, IN_DEFAULT_RESULTS) || source_is_remote(results))
        return results;
    autofree char *of_job = source_step_up(results);
    autofree char *within = *inner;
    *inner = path_join(of_job, within);
    return results;
}

// A `job` source becomes the store that holds that job's results, and `inner` the folder within them. So
// does `upload`, with the job's own.
static json_object *resolve(const struct draft *draft, json_object *source, const char *fallback,
                            char **inner) {
    if (json_member(source, "upload")) {
        json_object *store = json_parse_text(draft->job->code_store);
        *inner = text_copy(uploaded_code_folder(store));
        return widen_to_namespace(store, inner);
    }
    const char *name = json_text_at(source, "job.name");
    const char *sub_path = json_text_at(source, "job.subPath");
    *inner = path_join("", !name ? NULL : sub_path ? sub_path : fallback);
    if (!name)
        return source_below(source, NULL);
    FOR_EACH (pinned, draft->job->status.controller.sources)
        if (text_equal(pinned->job, name))
            return widen_to_namespace(json_parse_text(pinned->source), inner);
    return NULL;
}

static void add_credentials(struct draft *draft, json_object *volume, const char *path, bool for_fuse) {
    add_mount(draft->helper_mounts, json_text_at(volume, "name"), path, NULL, true);
    if (for_fuse)
        add_mount(draft->fuse_mounts, json_text_at(volume, "name"), path, NULL, true);
    add_volume(draft, volume);
}

static char *mount_secret(struct draft *draft, const char *secret, bool for_fuse) {
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, secret, strlen(secret));
    autofree char *volume = text_format(RESERVED_PREFIX "secret-%.12s", digest);
    char *path = path_join(SECRETS_MOUNT, secret);
    json_object *named = JSON_OBJECT({"secretName", json_text(secret)});
    add_credentials(draft, JSON_OBJECT({"name", json_text(volume)}, {"secret", named}), path, for_fuse);
    return path;
}

// Only pods that reach a server need the ConfigMap.
static void mount_ca_bundle(struct draft *draft, bool for_fuse) {
    json_object *own = json_at(draft->spec, "helper.caBundle");
    json_object *bundle = own ? own : draft->config->helper.ca_bundle;
    if (text_is_empty(json_text_at(bundle, "name")))
        return;
    json_object *item =
        JSON_OBJECT({"key", json_clone(json_member(bundle, "key"))}, {"path", json_text("ca.pem")});
    json_object *map =
        JSON_OBJECT({"name", json_clone(json_member(bundle, "name"))}, {"items", JSON_ARRAY(item)});
    add_credentials(draft, JSON_OBJECT({"name", json_text("ffdl-ca")}, {"configMap", map}), CA_MOUNT,
                    for_fuse);
    text_replace(&draft->setup.ca_file, CA_MOUNT "/ca.pem");
}

static void describe_remote(struct draft *draft, struct source *to, json_object *source) {
    source_describe(to, source);
    if (to->secret_name)
        to->secret_dir = mount_secret(draft, to->secret_name, source_is_mounted_bucket(to));
    if (to->kind != SOURCE_CLAIM)
        mount_ca_bundle(draft, source_is_mounted_bucket(to));
}

static bool names_archive(const char *path) {
    static const char *const endings[] = {".zip",  ".tar", ".tgz", ".gz",  ".bz2",
                                          ".tbz2", ".xz",  ".txz", ".zst", ".tzst"};
    const char *ending = strrchr(text_or(path, ""), '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

// NFS and hostPath volumes are folders. So for an archive, this moves `source` up and gives the file's name.
static char *step_up_from_archive(json_object *source) {
    bool is_archive = source_form(source)->is_absolute && names_archive(source_text(source, "path"));
    return is_archive ? source_step_up(source) : NULL;
}

// A source that only the helper reads. It is mounted with no subPath, which the kubelet would create if it
// were misspelt.
static void add_helper_source(struct draft *draft, struct source *to, json_object *given, const char *name,
                              const char *job_folder) {
    autofree char *inner = NULL;
    autojson *store = resolve(draft, given, job_folder, &inner);
    autojson *source = source_below(store, inner);
    if (!source)
        return;
    if (source_is_remote(source)) {
        describe_remote(draft, to, source);
        return;
    }
    autofree char *file = json_member(given, "job") ? NULL : step_up_from_archive(store);
    autofree char *volume = text_format(RESERVED_PREFIX "%s", name);
    autofree char *root = path_join(SOURCES_MOUNT, name);
    add_volume(draft, source_volume(volume, store, true, "Directory"));
    const char *of_namespace =
        json_flag_at(store, IN_DEFAULT_RESULTS) ? json_text_at(store, "pvc.subPath") : NULL;
    add_mount(draft->helper_mounts, volume, root, of_namespace, true);
    to->kind = SOURCE_VOLUME;
    to->label = source_location(source);
    to->path = path_join(
        root, of_namespace ? inner : text_or(json_text_at(source, "pvc.subPath"), text_or(file, inner)));
}

// ---- Data

// Two jobs that name the same branch may be pinned to different commits.
static bool is_same_for_every_job(json_object *source) {
    const char *revision = source_text(source, "revision");
    bool is_commit = strlen(revision) == COMMIT_DIGITS && !revision[strspn(revision, "0123456789abcdef")];
    return !source_form(source)->has_commits || (source_form(source)->kind == SOURCE_HUB && is_commit);
}

// Jobs that name the same objects share a folder, whatever keys they read them with. Workspaces hold these
// names, so the texts stay as they are.
static char *shared_workspace_folder(const struct source *from, json_object *source) {
    autofree char *endpoint = path_trim_slashes(text_copy(source_text(source, "endpoint")));
    autobuffer identity = {0};
    buffer_printf(&identity, "%s\n%s\n%s\n%s\n%s", endpoint, source_text(source, "bucket"),
                  source_text(source, "prefix"), source_text(source, "url"), source_text(source, "sha256"));
    switch (from->kind) { // a kind must add all else that decides its files, or jobs get each other's
    case SOURCE_HUB:
        buffer_printf(&identity, "\n%s\n%s", from->label, source_text(source, "revision"));
        FOR_EACH (pattern, from->hub.include)
            buffer_printf(&identity, "\n+%zu:%s", strlen(*pattern), *pattern);
        FOR_EACH (pattern, from->hub.exclude)
            buffer_printf(&identity, "\n-%zu:%s", strlen(*pattern), *pattern);
        break;
    case SOURCE_AZURE:
        buffer_printf(&identity, "\n%s", from->label);
        break;
    case SOURCE_GCS:
        buffer_append_text(&identity, "\ngcs");
        break;
    case SOURCE_S3:
    case SOURCE_CLAIM:
    case SOURCE_HTTP:
    case SOURCE_GIT: // this and the rest are never shared
    case SOURCE_VOLUME:
    case SOURCE_UNSET:
        break;
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, identity.data, identity.length);
    return text_format("ffdl-datasets/%.32s", digest);
}

// A shared copy follows its source, so the load pod links what it has pinned into a folder of the job's own.
// A job that an earlier release loaded has no pin, and no such folder.
static char *choose_workspace_folder(const struct draft *draft, struct input *input, json_object *source,
                                     const char *name, bool read_only) {
    autofree char *part = text_format("data/%s", name);
    bool may_change = !source_form(source)->has_commits && !*source_text(source, "sha256");
    if (!read_only || !source_is_remote(source) || !is_same_for_every_job(source) ||
        (may_change && draft->runs_learner && status_has_pin(&draft->job->status, input->name)))
        return own_workspace_folder(draft, part);
    if (may_change && !draft->runs_learner)
        input->snapshot = workspace_path(draft, part);
    return shared_workspace_folder(&input->from, source);
}

static void add_propagated_mount(json_object *mounts, const char *volume, const char *path, const char *way,
                                 bool read_only) {
    json_object *mount = volume_mount(volume, path, NULL, read_only);
    json_set_member(mount, "mountPropagation", json_text(way));
    json_append(mounts, mount);
}

static void add_copied_data(struct draft *draft, struct input *input, json_object *data, json_object *source,
                            const char *volume, bool read_only) {
    const char *name = text_or(json_text_at(data, "name"), "");
    autofree char *path = data_mount_path(data);
    input->name = data_input_name(data);
    if (draft->setup.has_workspace && !source_is_mounted_bucket(&input->from)) {
        autofree char *folder = choose_workspace_folder(draft, input, source, name, read_only);
        input->to = path_join(WORKSPACE_MOUNT, folder);
        add_mount(draft->helper_mounts, WORKSPACE_VOLUME, WORKSPACE_MOUNT, NULL, false);
        add_mount(draft->learner_mounts, WORKSPACE_VOLUME, path, folder, read_only);
        return;
    }
    input->to = path_join(DATA_MOUNT, name);
    add_volume(draft, empty_volume(volume));
    if (source_is_mounted_bucket(&input->from)) {
        add_propagated_mount(draft->fuse_mounts, volume, input->to, "Bidirectional", false);
        add_propagated_mount(draft->helper_mounts, volume, input->to, "HostToContainer", true);
        add_propagated_mount(draft->learner_mounts, volume, path, "HostToContainer", true);
    } else {
        add_mount(draft->helper_mounts, volume, input->to, NULL, false);
        add_mount(draft->learner_mounts, volume, path, NULL, read_only);
    }
}

// The kubelet follows symlinks in a subPath anywhere within the volume, and a claim's root cannot be moved
// down to the namespace's folder. The helper follows none.
static bool could_leave_namespace(const struct draft *draft, json_object *store) {
    return json_member(store, "pvc") && json_flag_at(store, IN_DEFAULT_RESULTS) &&
           !draft->config->default_results.namespaces_trust_each_other;
}

static void add_data(struct draft *draft, json_object *data, size_t index) {
    autofree char *inner = NULL;
    autojson *store = resolve(draft, data, NULL, &inner);
    autojson *source = source_below(store, inner);
    autofree char *volume = text_format(RESERVED_PREFIX "data-%zu", index);
    bool read_only = !json_member(data, "readOnly") || json_flag_at(data, "readOnly");
    if (source_is_remote(source)) {
        if (!draft->runs_learner && source_asks_for_mount(source))
            return;
        struct input *input = LIST_APPEND(draft->setup.data);
        describe_remote(draft, &input->from, source);
        add_copied_data(draft, input, data, source, volume, read_only);
    } else if (could_leave_namespace(draft, store)) {
        autofree char *name = text_format("source-%zu", index);
        struct input *input = LIST_APPEND(draft->setup.data);
        add_helper_source(draft, &input->from, data, name, NULL);
        add_copied_data(draft, input, data, source, volume, read_only);
    } else if (source && draft->runs_learner) {
        autofree char *path = data_mount_path(data);
        add_volume(draft, source_volume(volume, store, read_only, "Directory"));
        add_mount(draft->learner_mounts, volume, path, text_or(json_text_at(source, "pvc.subPath"), inner),
                  read_only);
    }
}

// ---- The rest

static void add_results_folder(struct draft *draft) {
    struct helper_setup *setup = &draft->setup;
    autojson *store = source_below(json_member(draft->spec, "results"), NULL);
    setup->result_dir = path_join(RESULTS_MOUNT, draft->job->training_id);
    if (!store || source_is_remote(store)) {
        add_scratch(draft, "results", RESULTS_MOUNT);
        return;
    }
    // As a subPath, the kubelet makes a namespace's folder when it is first needed, with the root's mode.
    bool is_made = draft->job->results_origin == RESULTS_DEFAULT && source_form(store)->is_absolute;
    autofree char *folder = is_made ? source_step_up(store) : text_copy(json_text_at(store, "pvc.subPath"));
    add_volume(draft, source_volume("ffdl-results", store, false, "DirectoryOrCreate"));
    mount_for_both(draft, "ffdl-results", RESULTS_MOUNT, folder);
    setup->results.kind = SOURCE_VOLUME;
    setup->results.label = text_copy(draft->job->results_location);
    setup->results.path = text_copy(setup->result_dir);
    setup->results.volume.is_per_node = draft->job->has_host_results;
}

static void add_results_bucket(struct draft *draft) {
    autojson *own = source_below(json_member(draft->spec, "results"), draft->job->training_id);
    if (!source_is_remote(own))
        return;
    draft->setup.defers_store = draft->job->results_origin == RESULTS_CLAIM;
    FOR_EACH (group, draft->job->groups)
        draft->setup.pods += draft->setup.defers_store && !draft->setup.has_workspace ? group->replicas : 0;
    describe_remote(draft, &draft->setup.results, own);
    draft->setup.needs_narrow_keys = draft->job->results_origin == RESULTS_DEFAULT &&
                                     !draft->config->default_results.namespaces_trust_each_other;
    int64_t seconds = json_integer_at(draft->spec, "results.syncSeconds");
    draft->setup.sync_seconds = seconds > 0 ? seconds : draft->config->helper.sync_seconds;
}

static void add_shared_memory(struct draft *draft) {
    json_object *size = json_at(draft->spec, "resources.sharedMemory");
    if (quantity_value(size) <= 0)
        size = json_at(draft->spec, "resources.memory");
    json_object *memory =
        JSON_OBJECT({"medium", json_text("Memory")},
                    {"sizeLimit", quantity_value(size) > 0 ? json_text(quantity_text(size)) : NULL});
    add_volume(draft, JSON_OBJECT({"name", json_text(SHM_VOLUME)}, {"emptyDir", memory}));
    add_mount(draft->learner_mounts, SHM_VOLUME, SHM_DIR, NULL, false);
}

static void add_inputs(struct draft *draft, const char *job_dir) {
    struct helper_setup *setup = &draft->setup;
    setup->code.name = text_copy("code");
    setup->code.to = path_join(job_dir, MODEL_FOLDER);
    // Once the load pod has copied the code, its volume need not reach the learners' nodes.
    if (!draft->runs_learner || !setup->has_workspace)
        add_helper_source(draft, &setup->code.from, json_member(draft->spec, "code"), "code", NULL);
    JSON_FOR_EACH (data, json_member(draft->spec, "data"))
        add_data(draft, data, data_index);
}

char *workspace_path(const struct draft *draft, const char *part) {
    autofree char *folder = own_workspace_folder(draft, part);
    return path_join(WORKSPACE_MOUNT, folder);
}

// These pods mount no subPath. The kubelet would make it as root, with the mode of the volume's root, whereas
// the helper makes folders that any user can write.
static void add_helper_pod_storage(struct draft *draft) {
    autofree char *job_dir = workspace_path(draft, "job");
    autofree char *results = workspace_path(draft, "results");
    add_mount(draft->helper_mounts, WORKSPACE_VOLUME, WORKSPACE_MOUNT, NULL, false);
    draft->setup.result_dir = path_join(results, draft->job->training_id);
    add_results_bucket(draft);
    if (text_equal(draft->group->role, ROLE_LOAD))
        add_inputs(draft, job_dir);
}

static void add_learner_pod_storage(struct draft *draft) {
    add_volume(draft, empty_volume(RUN_VOLUME));
    mount_for_both(draft, RUN_VOLUME, RUN_DIR, NULL);
    // The helper writes the peers into it, so that no start waits for DNS.
    if (job_has_peers(draft->job) || draft->group->has_host_network)
        add_mount(draft->learner_mounts, RUN_VOLUME, "/etc/hosts", HOSTS_FILE_NAME, false);
    add_scratch(draft, "job", JOB_DIR);
    add_results_folder(draft);
    add_results_bucket(draft);
    add_inputs(draft, JOB_DIR);
    add_shared_memory(draft);
    add_helper_source(draft, &draft->setup.checkpoint_from, json_at(draft->spec, "checkpoint.from"),
                      "checkpoint", "checkpoints");
    // The privileged container reads in the agent's record whether the command still needs the mounts.
    if (json_count(draft->fuse_mounts) > 0)
        add_mount(draft->fuse_mounts, RUN_VOLUME, RUN_DIR, NULL, true);
}

void draft_storage(struct draft *draft) {
    const char *claim = text_or(draft->job->named_claim, draft->job->workspace_claim);
    draft->setup.has_workspace = json_member(draft->spec, "workspace") != NULL;
    if (draft->setup.has_workspace) {
        autojson *source = JSON_OBJECT({"pvc", JSON_OBJECT({"claimName", json_text(claim)})});
        add_volume(draft, source_volume(WORKSPACE_VOLUME, source, false, NULL));
    }
    add_volume(draft, empty_volume("ffdl-state"));
    add_mount(draft->helper_mounts, "ffdl-state", HELPER_STATE_DIR, NULL, false);
    if (draft->runs_learner)
        add_learner_pod_storage(draft);
    else
        add_helper_pod_storage(draft);
}
