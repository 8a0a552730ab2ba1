#include <ffdl/store/web/client.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool remove_scratch(const char *scratch, struct error *error) {
    const char *slash = strrchr(scratch, '/');
    autofree char *above = slash ? text_copy_bytes(scratch, (size_t)(slash + 1 - scratch)) : text_copy(".");
    autoclose int parent = tree_open_root(above, true, error);
    return parent >= 0 && tree_remove(parent, slash ? slash + 1 : scratch, error);
}

bool is_commit(const char *text) {
    return text_is_hexadecimal(text, 40) || text_is_hexadecimal(text, 64);
}

static bool set_commit(struct remote *remote, const char *commit, struct error *error) {
    if (!is_commit(commit))
        return store_fail(error, STORE_INVALID,
                          "the server names no commit for the revision; check the address");
    for (size_t i = 0; i <= strlen(commit); i++)
        remote->commit[i] = (char)tolower(commit[i]);
    return true;
}

bool remote_open(struct remote *remote, const struct repository *repository, const char *url,
                 struct error *error) {
    *remote = (struct remote){repository, .url = url_normalize(url, NULL)};
    if (!pool_open(&remote->pool, repository->ca_file, repository->observer, error))
        return false;
    if (!remote->url || strpbrk(remote->url, "?#"))
        return store_fail(error, STORE_INVALID,
                          "the address must start with http:// or https://, and have no query");
    path_trim_slashes(remote->url);
    if (!text_is_empty(repository->commit) && !set_commit(remote, repository->commit, error))
        return false;
    return remove_scratch(repository->scratch, error) &&
           (folder_create(repository->scratch, 0700, error) || store_classify_errno(error));
}

void remote_close(struct remote *remote) {
    struct error ignored;
    remove_scratch(remote->repository->scratch, &ignored);
    pool_close(&remote->pool);
    free(remote->url);
    free(remote->authorization);
}

bool remote_read_token(const struct remote *remote, const char *key, const char *other_key, char **token,
                       struct error *error) {
    const char *folder = remote->repository->secret_folder;
    if (text_is_empty(folder))
        return true;
    if (!secret_find(token, folder, key, error) || (!*token && !secret_find(token, folder, other_key, error)))
        return false;
    return !text_is_empty(*token) ||
           store_fail(error, STORE_DENIED, "the Secret needs a value for the key %s or %s", key, other_key);
}

void remote_authorize(const struct remote *remote, const char *url, struct texts *headers) {
    if (remote->authorization && url_same_origin(url, remote->url))
        texts_append(headers, remote->authorization);
}

bool remote_agree(struct remote *remote, const char *resolved, struct error *error) {
    const struct repository *repository = remote->repository;
    return set_commit(remote, resolved, error) &&
           (!repository->agree || repository->agree(repository->context, remote->commit, error));
}

bool remote_expect(struct remote *remote, int64_t bytes, struct error *error) {
    int64_t *total = remote->repository->total;
    if (total && __builtin_add_overflow(remote->pool.moved, bytes, total))
        *total = 0;
    return pool_has_room(&remote->pool, remote->repository->root, bytes, error);
}
