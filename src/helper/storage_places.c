// Opens the places of a helper's setup, and explains their failures.
#include "storage_private.h"

#include <ffdl/store/s3.h>

#include <string.h>

bool place_is_repository(const struct place *place) {
    return !text_is_empty(place->git_url) || !text_is_empty(place->hub_repo);
}

bool is_work_dir_on_volume(const struct helper_setup *setup) {
    return setup->checkpoint_paths.count > 0 && text_is_empty(setup->results.bucket) &&
           (setup->results.path || setup->has_workspace);
}

bool place_is_set(const struct place *place) {
    return !text_is_empty(place->path) || !text_is_empty(place->bucket) || !text_is_empty(place->url) ||
           place_is_repository(place);
}

const char *place_name(const struct place *place) {
    const char *unnamed = place_is_set(place) ? "its URL" : "$RESULT_DIR"; // a URL can hold a password
    return text_or(place->label,
                   text_or(place->bucket, text_or(place->path, text_or(place->hub_repo, unnamed))));
}

static struct s3_options options_of(struct storage *storage, const struct place *place) {
    return (struct s3_options){
        .bucket = place->bucket,
        .endpoint = place->endpoint,
        .region = place->region,
        .ca_file = storage->setup->ca_file,
        .anonymous = place->anonymous,
        .secret_folder = place->secret_dir,
        .observer = &storage->watch,
    };
}

struct s3_bucket *place_open_bucket(struct storage *storage, const struct place *place, struct error *error) {
    struct s3_options options = options_of(storage, place);
    return s3_open(&options, error);
}

struct object_store *place_open_store(struct storage *storage, const struct place *place, const char *prefix,
                                      struct error *error) {
    struct s3_options options = options_of(storage, place);
    return s3_store_open(&options, prefix, error);
}

struct object_store *open_results_store(struct storage *storage, struct error *error) {
    return place_open_store(storage, &storage->setup->results, storage->setup->results.prefix, error);
}

static char *describe_repository_remedy(const struct place *place, enum store_failure failure) {
    const char *address = text_is_empty(place->git_url) ? "repo, type" : "url";
    if (failure == STORE_NOT_FOUND)
        return text_format("Check %s and revision", address);
    if (text_is_empty(place->secret_name))
        return text_format("Check %s and access: a private or gated repository needs a token in secretName",
                           address);
    return text_format("Check the token in Secret %s, and that it may read this repository",
                       place->secret_name);
}

// Beyond what the store library advises, which knows nothing of the job's fields.
static char *describe_remedy(const struct place *place, bool is_source, enum store_failure failure) {
    bool is_bucket = !text_is_empty(place->bucket);
    if (place_is_repository(place) && (failure == STORE_DENIED || failure == STORE_NOT_FOUND))
        return describe_repository_remedy(place, failure);
    if (failure == STORE_DENIED && is_bucket && !text_is_empty(place->secret_name))
        return text_format("Check the keys in Secret %s, and what they may do in bucket %s",
                           place->secret_name, place->bucket);
    if (failure == STORE_DENIED && is_bucket)
        return text_format("Give secretName, or a service account whose role may use bucket %s",
                           place->bucket);
    if (failure == STORE_NOT_FOUND && is_source && !is_bucket)
        return text_format("Put the files there, or correct the %s",
                           text_is_empty(place->url) ? "path" : "url");
    if (failure == STORE_WRONG_CHECKSUM && !text_is_empty(place->sha256))
        return text_copy("Correct sha256, or the file on the server");
    if (failure == STORE_DISK_FULL)
        return text_copy("Free some space, or use a larger volume or workspace");
    return NULL;
}

bool place_explain(const struct place *place, const char *activity, struct error *error) {
    enum store_failure failure = (enum store_failure)error->code;
    autofree char *remedy = describe_remedy(place, text_starts_with(activity, "load"), failure);
    size_t length = strlen(error->message);
    length -= remedy && text_ends_with(error->message, ".");
    return store_fail(error, failure, "cannot %s %s: %.*s%s%s", activity, place_name(place), (int)length,
                      error->message, remedy ? ". " : "", text_or(remedy, ""));
}

bool has_results_bucket(const struct storage *storage) {
    return !text_is_empty(storage->setup->results.bucket);
}

bool has_private_results(const struct storage *storage) {
    return has_results_bucket(storage) && !storage->setup->has_workspace;
}

bool runs_command(const struct storage *storage) {
    return text_equal(storage->setup->mode, "learner");
}

bool is_first_learner(const struct storage *storage) {
    return text_equal(storage->member, "learner-1");
}

struct object_store *results_store(struct storage *storage, struct error *error) {
    if (!storage->results)
        storage->results = open_results_store(storage, error);
    return storage->results;
}

int open_results_folder(const struct storage *storage, struct error *error) {
    return open_folder_safely(storage->setup->result_dir, false, error);
}

int open_state_folder(const struct storage *storage, struct error *error) {
    return tree_open_root(storage->options.state_dir, true, error);
}
