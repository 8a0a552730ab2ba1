// A model or dataset of the Hugging Face Hub, through its HTTP API.
#include <ffdl/store/hub.h>
#include <ffdl/store/web/client.h>

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define PUBLIC_HUB "https://huggingface.co"
#define PAGE_LIMIT 100000

struct download {
    struct visit *visit;
    struct file_list missing;
    int64_t listed, wanted;
};

static char *api_url(const struct visit *visit, const char *call, const char *revision, const char *query) {
    const struct repository *repository = visit->repository;
    autofree char *name = text_url_encode(repository->name, "/");
    autofree char *encoded = text_url_encode(revision, "");
    return text_format("%s/api/%s/%s/%s/%s?%s", visit->url, repository->is_dataset ? "datasets" : "models",
                       name, call, encoded, query);
}

static json_object *ask(struct visit *visit, struct exchange *exchange, const char *url,
                        struct error *error) {
    autotexts headers = {0};
    visit_authorize(visit, url, &headers);
    json_object *reply = web_ask_json(exchange, &visit->wire, &(struct web_request){url, headers}, error);
    // The Hub does not tell a stranger whether a repository is private or absent.
    if (!reply && exchange_status(exchange) == 401 && !visit->authorization)
        error_wrap(error, "it is private, or there is no %s of that name",
                   visit->repository->is_dataset ? "dataset" : "model");
    return reply;
}

static bool resolve(struct visit *visit, struct error *error) {
    autofree char *revision = text_trim(text_copy(text_or(visit->repository->revision, "main")));
    autofree char *url = api_url(visit, "revision", revision, "expand=sha");
    autoexchange exchange = {0};
    autojson *reply = ask(visit, &exchange, url, error);
    return reply && visit_agree(visit, json_text_at(reply, "sha"), error);
}

static bool matches_any(const struct texts *patterns, const char *path) {
    FOR_EACH (pattern, *patterns) {
        autofree char *whole = text_format("%s%s", *pattern, text_ends_with(*pattern, "/") ? "*" : "");
        if (fnmatch(whole, path, 0) == 0)
            return true;
    }
    return false;
}

static bool consider(struct download *download, json_object *entry, struct error *error) {
    const struct repository *repository = download->visit->repository;
    struct listed_file file = {json_text_at(entry, "path"), json_integer_at(entry, "size")};
    if (!text_equal(json_text_at(entry, "type"), "file") || text_is_empty(file.path))
        return true;
    download->listed++;
    if ((repository->include.count > 0 && !matches_any(&repository->include, file.path)) ||
        matches_any(&repository->exclude, file.path))
        return true;
    download->wanted++;
    struct stat status;
    if (tree_stat(repository->root, file.path, &status, error) && S_ISREG(status.st_mode) &&
        status.st_size == file.size)
        return true;
    // A gated repository can list stars for a checksum, and then refuses the file with its reason.
    bool is_large = json_member(entry, "lfs");
    const char *checksum = json_text_at(entry, is_large ? "lfs.oid" : "oid");
    if (text_is_hexadecimal(checksum, is_large ? 64 : 40))
        snprintf(file.checksum, sizeof file.checksum, "%s", checksum);
    return file_list_add(&download->missing, &file, error);
}

static bool list_files(struct download *download, struct error *error) {
    struct visit *visit = download->visit;
    autofree char *url = api_url(visit, "tree", visit->commit, "recursive=true&expand=false");
    for (int pages = 0; pages < PAGE_LIMIT; pages++) {
        autoexchange exchange = {0};
        autojson *page = ask(visit, &exchange, url, error);
        if (!page)
            return false;
        JSON_FOR_EACH (entry, page)
            if (!consider(download, entry, error))
                return false;
        autofree char *link = url_of_next_page(exchange_header(&exchange, "Link"));
        if (!link)
            return true;
        autofree char *previous = url;
        url = url_normalize(link, previous);
        if (!url || text_equal(url, previous))
            return store_fail(error, STORE_INVALID, "the listing has a bad link to its next page");
    }
    return store_fail(error, STORE_INVALID, "the listing is over the limit of %d pages", PAGE_LIMIT);
}

static bool next_file(void *context, struct web_file *file, struct error *error) {
    struct download *download = context;
    const struct visit *visit = download->visit;
    struct listed_file listed;
    if (!file_list_next(&download->missing, &listed, error))
        return false;
    if (!listed.path)
        return true;
    autofree char *name = text_url_encode(visit->repository->name, "/");
    autofree char *path = text_url_encode(listed.path, "/");
    *file = (struct web_file){
        .url = text_format("%s/%s%s/resolve/%s/%s", visit->url,
                           visit->repository->is_dataset ? "datasets/" : "", name, visit->commit, path),
        .path = text_copy(listed.path),
        .checksum = *listed.checksum ? text_copy(listed.checksum) : NULL,
        .size = listed.size,
    };
    visit_authorize(visit, file->url, &file->headers);
    return true;
}

static bool download_files(struct download *download, struct error *error) {
    struct visit *visit = download->visit;
    if (!file_list_open(&download->missing, visit->repository->scratch, error) ||
        !list_files(download, error))
        return false;
    if (download->listed == 0)
        return store_fail(error, STORE_NOT_FOUND, "commit %s holds no files", visit->commit);
    if (download->wanted == 0)
        return store_fail(error, STORE_INVALID, "include and exclude leave none of its %lld files",
                          (long long)download->listed);
    return visit_expect(visit, download->missing.bytes, error) &&
           file_list_rewind(&download->missing, error) &&
           web_download_all(&visit->wire, &(struct web_batch){visit->repository->root, next_file, download},
                            error);
}

bool hub_download(const struct repository *repository, struct error *error) {
    autovisit visit;
    autofree char *token = NULL;
    if (!visit_open(&visit, repository, text_or(repository->url, text_or(getenv("HF_ENDPOINT"), PUBLIC_HUB)),
                    error) ||
        !visit_read_token(&visit, "HF_TOKEN", "token", &token, error))
        return false;
    visit.authorization = token ? text_format("Authorization: Bearer %s", token) : NULL;
    struct download download = {&visit};
    bool is_done = (*visit.commit || resolve(&visit, error)) && download_files(&download, error);
    file_list_close(&download.missing);
    return is_done;
}
