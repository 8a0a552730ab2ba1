// git and Hub sources. Each is loaded at the commit that the operator has pinned, so that all pods and
// attempts of a job get the same files.
#include "kinds.h"

#include <ffdl/store/git.h>
#include <ffdl/store/hub.h>

_Static_assert(COMMIT_SIZE == REPOSITORY_COMMIT_SIZE, "commits pass between the two");

struct pinning {
    struct storage *storage;
    const struct load *load;
};

static bool agree(void *context, char commit[COMMIT_SIZE], struct error *error) {
    const struct pinning *pinning = context;
    return pin_propose(pinning->storage, pinning->load, commit, error);
}

bool copy_from_repository(struct storage *storage, const struct load *load, struct error *error) {
    const struct source *from = load->from;
    struct pinning pinning = {storage, load};
    char pinned[COMMIT_SIZE];
    if (!pin_find(storage, load->input, pinned, error))
        return false;
    autofree char *scratch = text_format("%s/storage-repository", storage->options.state_dir);
    bool is_git = from->kind == SOURCE_GIT;
    struct repository repository = {
        .url = is_git ? from->git.url : from->hub.endpoint,
        .revision = is_git ? from->git.revision : from->hub.revision,
        .secret_folder = from->secret_dir,
        .ca_file = storage->setup->ca_file,
        .scratch = scratch,
        .root = load->to,
        .total = &storage->transfer.total_bytes,
        .observer = &storage->progress,
        .commit = pinned,
        .agree = agree,
        .context = &pinning,
    };
    if (!is_git) {
        repository.name = from->hub.repo;
        repository.is_dataset = from->hub.is_dataset;
        repository.include = from->hub.include;
        repository.exclude = from->hub.exclude;
    }
    return (is_git ? git_download(&repository, error) : hub_download(&repository, error)) &&
           (!tree_is_empty(load->to, "") || store_fail(error, STORE_NOT_FOUND, "the commit holds no files"));
}
