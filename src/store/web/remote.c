#include <ffdl/store/web/client.h>

#include <ctype.h>
#include <fcntl.h>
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

static bool set_commit(struct visit *visit, const char *commit, struct error *error) {
    if (!is_commit(commit))
        return store_fail(error, STORE_INVALID,
                          "the server names no commit for the revision; check the address");
    for (size_t i = 0; i <= strlen(commit); i++)
        visit->commit[i] = (char)tolower(commit[i]);
    return true;
}

bool visit_open(struct visit *visit, const struct repository *repository, const char *url,
                struct error *error) {
    *visit = (struct visit){repository, .url = url_normalize(url, NULL)};
    if (!wire_open(&visit->wire, repository->ca_file, repository->observer, error))
        return false;
    if (!visit->url || strpbrk(visit->url, "?#"))
        return store_fail(error, STORE_INVALID,
                          "the address must start with http:// or https://, and have no query");
    path_trim_slashes(visit->url);
    if (!text_is_empty(repository->commit) && !set_commit(visit, repository->commit, error))
        return false;
    return remove_scratch(repository->scratch, error) &&
           (folder_create(repository->scratch, 0700, error) || store_classify_errno(error));
}

void visit_close(struct visit *visit) {
    struct error ignored;
    remove_scratch(visit->repository->scratch, &ignored);
    wire_close(&visit->wire);
    free(visit->url);
    free(visit->authorization);
}

bool visit_read_token(const struct visit *visit, const char *key, const char *other_key, char **token,
                      struct error *error) {
    const char *folder = visit->repository->secret_folder;
    if (text_is_empty(folder))
        return true;
    if (!secret_find(token, folder, key, error) || (!*token && !secret_find(token, folder, other_key, error)))
        return false;
    return !text_is_empty(*token) ||
           store_fail(error, STORE_DENIED, "the Secret needs a value for the key %s or %s", key, other_key);
}

void visit_authorize(const struct visit *visit, const char *url, struct texts *headers) {
    if (visit->authorization && url_same_origin(url, visit->url))
        texts_append(headers, visit->authorization);
}

bool visit_agree(struct visit *visit, const char *resolved, struct error *error) {
    const struct repository *repository = visit->repository;
    return set_commit(visit, resolved, error) &&
           (!repository->agree || repository->agree(repository->context, visit->commit, error));
}

bool visit_expect(struct visit *visit, int64_t bytes, struct error *error) {
    int64_t *total = visit->repository->total;
    if (total && __builtin_add_overflow(visit->wire.moved, bytes, total))
        *total = 0;
    return wire_has_room(&visit->wire, visit->repository->root, bytes, error);
}
