// Lists keys in order, a page at a time. It holds a page's worth of each folder on its way, however large.
#include "private.h"

#include <ffdl/store/listing.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_LENGTH 1000
#define WANTED ((size_t)PAGE_LENGTH + 1) // the last shows that more follow

struct search {
    int volume;
    const char *prefix, *after;
    struct texts keys;
};

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// Sorts them, and tells whether any were dropped.
static bool keep_first(struct texts *keys, size_t most) {
    if (keys->count > 1)
        qsort(keys->items, keys->count, sizeof *keys->items, compare_keys);
    bool drops = keys->count > most;
    while (keys->count > most)
        free(keys->items[--keys->count]);
    return drops;
}

static bool is_wanted(const struct search *search, const char *key) {
    return text_starts_with(key, search->prefix) && strcmp(key, search->after) > 0;
}

// With its slash, a folder sorts as its keys do.
static char *key_of(const struct search *search, DIR *folder, const char *path, const struct dirent *entry) {
    struct stat status = {.st_mode = DTTOIF(entry->d_type)};
    if (entry->d_type == DT_UNKNOWN)
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
    autofree char *key = text_format("%s/%s%s", path, entry->d_name, S_ISDIR(status.st_mode) ? "/" : "");
    bool counts = S_ISDIR(status.st_mode) ? is_wanted(search, key) || text_starts_with(search->after, key)
                                          : is_wanted(search, key) && S_ISREG(status.st_mode);
    autofree char *bare = counts ? path_trim_slashes(text_copy(key)) : NULL;
    return counts && has_plain_name(bare) ? STEAL(key) : NULL;
}

// Under the lock, since some file systems' readers miss a name while it is replaced.
static bool read_folder(const struct search *search, const char *path, const char *from, struct texts *keys,
                        bool *has_more, struct error *error) {
    autolock *names = lock_job(path);
    int descriptor = open_folder(search->volume, path, false);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        return is_absence(errno) || store_fail_errno(error, "cannot list %s", path);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        autofree char *key = key_of(search, folder, path, entry);
        if (key && strcmp(key, from) > 0)
            texts_append(keys, key);
        if (keys->count == 2 * WANTED)
            *has_more |= keep_first(keys, WANTED);
    }
    bool is_read = errno == 0 || store_fail_errno(error, "cannot list %s", path);
    closedir(folder);
    *has_more |= keep_first(keys, WANTED);
    return is_read;
}

static bool walk(struct search *search, const char *path, struct error *error) {
    autofree char *from = text_copy("");
    for (bool has_more = true; has_more && search->keys.count < WANTED;) {
        autotexts keys = {0};
        has_more = false;
        if (!read_folder(search, path, from, &keys, &has_more, error))
            return false;
        for (size_t i = 0; i < keys.count && search->keys.count < WANTED; i++) {
            text_replace(&from, keys.items[i]);
            if (!text_ends_with(from, "/"))
                texts_append(&search->keys, from);
            else if (!walk(search, path_trim_slashes(keys.items[i]), error))
                return false;
        }
    }
    return true;
}

static bool find_aside(const struct search *search, struct texts *keys, struct error *error) {
    autolock *names = lock_job(search->prefix);
    return read_aside_keys(search->volume, search->prefix, keys, error);
}

static bool add_entry(struct object_page *page, int volume, const char *key, struct error *error) {
    autolock *names = lock_job(key);
    autolocation location = {-1};
    if (!location_find(&location, volume, key, error))
        return false;
    char etag[VOLUME_ETAG_SIZE];
    format_etag(etag, &location.status);
    if (location.status.st_mode)
        *LIST_APPEND(page->entries) = (struct object_entry){.key = text_copy(key),
                                                            .etag = text_copy(etag),
                                                            .size = location.status.st_size,
                                                            .modified = tree_modified(&location.status)};
    return true;
}

// Those aside are read first, since an object only ever moves from there to its plain name.
bool volume_list(int volume, const char *prefix, const char *after, struct object_page *empty_page,
                 struct error *error) {
    struct search search = {volume, prefix, text_or(after, "")};
    autotexts aside = {0};
    autofree char *top = path_parent(prefix);
    bool is_listed = find_aside(&search, &aside, error) && walk(&search, top, error);
    autotexts keys = search.keys;
    FOR_EACH (key, aside)
        if (is_wanted(&search, *key))
            texts_append(&keys, *key);
    if (keep_first(&keys, PAGE_LENGTH))
        empty_page->next_token = text_copy(keys.items[PAGE_LENGTH - 1]);
    for (size_t i = 0; is_listed && i < keys.count; i++)
        is_listed = (i > 0 && text_equal(keys.items[i], keys.items[i - 1])) ||
                    add_entry(empty_page, volume, keys.items[i], error);
    return is_listed;
}
