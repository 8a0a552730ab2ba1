// Reads what git prints, and what repositories hold.
#include "clone.h"

#include <string.h>
#include <strings.h>

// As in: "100644 blob <object>      12\t<path>"
bool git_parse_entry(char *record, struct git_entry *entry) {
    char *tab = strchr(record, '\t'), *rest = NULL;
    if (!tab)
        return false;
    *tab = '\0';
    const char *fields[4];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strtok_r(i == 0 ? record : NULL, " ", &rest);
    *entry = (struct git_entry){fields[2], tab + 1, .is_submodule = text_equal(fields[1], "commit")};
    return is_commit(entry->object) &&
           (entry->is_submodule || (text_to_integer(fields[3], &entry->size) && entry->size >= 0));
}

static char *value_after(const char *text, const char *start) {
    const char *found = strstr(text, start);
    return found ? text_copy_bytes(found + strlen(start), strcspn(found + strlen(start), "\r\n")) : NULL;
}

bool git_parse_pointer(const char *text, struct listed_file *file) {
    // git-lfs still reads the names that it had before its release.
    if (!text_starts_with(text, "version https://git-lfs.github.com/spec/v1") &&
        !text_starts_with(text, "version https://hawser.github.com/spec/v1") &&
        !text_starts_with(text, "version http://git-media.io/v/2"))
        return false;
    autofree char *checksum = value_after(text, "\noid sha256:");
    autofree char *size = value_after(text, "\nsize ");
    if (!text_is_hexadecimal(checksum, sizeof file->checksum - 1) || !text_to_integer(size, &file->size))
        return false;
    memcpy(file->checksum, checksum, sizeof file->checksum);
    return file->size >= 0;
}

// Forges serve the same path over HTTP as over SSH, in "git@host:path" and "ssh://git@host:22/path".
static char *ssh_as_http(const char *given, const char *parent) {
    const char *slashes = strstr(given, "://");
    if (slashes && !text_starts_with(given, "ssh://") && !text_starts_with(given, "git://"))
        return NULL;
    const char *start = slashes ? slashes + 3 : given;
    const char *path = strchr(start, slashes ? '/' : ':');
    if (!path)
        return NULL;
    const char *user_end = memrchr(start, '@', (size_t)(path - start));
    start = user_end ? user_end + 1 : start;
    autofree char *host = text_copy_bytes(start, strcspn(start, ":/"));
    autofree char *parent_host = url_part(parent, CURLUPART_HOST, 0);
    path += strspn(path, ":/");
    bool is_beside = parent_host && strcasecmp(host, parent_host) == 0;
    autofree char *url = is_beside ? text_format("/%s", path) : text_format("https://%s/%s", host, path);
    return *host && *path ? url_normalize(url, parent) : NULL;
}

char *git_submodule_url(const char *given, const char *parent) {
    autofree char *folder = text_format("%s/", parent);
    bool is_relative = text_starts_with(given, "./") || text_starts_with(given, "../");
    char *url = url_normalize(given, is_relative ? folder : NULL);
    return url ? url : ssh_as_http(given, parent);
}

// git tells its failures apart only in words. The first that is found counts. Each has a space, since
// the complaint may quote an address.
enum store_failure git_failure_of(const char *complaint) {
    static const struct {
        const char *words;
        enum store_failure failure;
    } signs[] = {
        {"No space left", STORE_DISK_FULL},
        {"quota exceeded", STORE_DISK_FULL},
        {"Permission denied", STORE_FILE_ERROR},
        {"Read-only file system", STORE_FILE_ERROR},
        {"couldn't find remote ref", STORE_NOT_FOUND},
        {"no such remote ref", STORE_NOT_FOUND},
        {"not our ref", STORE_NOT_FOUND},
        {"unadvertised object", STORE_NOT_FOUND},
        {"does not support shallow", STORE_NOT_FOUND},
        {"Needed a single revision", STORE_NOT_FOUND},
        {"could not read Username", STORE_DENIED},
        {"returned error: 401", STORE_DENIED},
        {"returned error: 403", STORE_DENIED},
        {" certificate ", STORE_BAD_CERTIFICATE},
        {"Out of memory", STORE_INVALID},
        {"RPC failed", STORE_UNAVAILABLE},
        {"unable to access", STORE_UNAVAILABLE},
        {"early EOF", STORE_UNAVAILABLE},
        {"unexpected disconnect", STORE_UNAVAILABLE},
        {"hung up unexpectedly", STORE_UNAVAILABLE},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_contains(complaint, signs[i].words))
            return signs[i].failure;
    return STORE_INVALID;
}
