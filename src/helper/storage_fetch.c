// Makes a folder equal to a prefix, and downloads only what differs.
#include "path_table.h"
#include "storage_private.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A draft this old was left by a helper that died.
#define ABANDONED_AFTER SECONDS(3600)

static bool catalog_failed(struct error *error) {
    error_from_errno(error, "cannot keep a listing in the helper's state folder");
    error->code = STORE_DISK_FULL;
    return false;
}

static bool add_to_catalog(void *context, const struct s3_object *object, struct error *error) {
    struct catalog *catalog = context;
    // The results of another job are a source too.
    if (path_is_within(object->path, NOTES_FOLDER))
        return true;
    catalog->files += !object->is_folder;
    int64_t numbers[] = {object->size, object->modified, object->is_folder};
    return (fwrite(numbers, sizeof numbers, 1, catalog->file) == 1 &&
            fprintf(catalog->file, "%s%c%s%c%s%c", object->key, 0, object->path, 0, text_or(object->etag, ""),
                    0) > 0) ||
           catalog_failed(error);
}

bool catalog_take(struct storage *storage, struct catalog *catalog, struct s3_bucket *bucket,
                  const char *prefix, enum s3_list_mode mode, struct error *error) {
    autofree char *path = text_format("%s/storage-listing", storage->options.state_dir);
    *catalog = (struct catalog){.bucket = bucket, .file = fopen(path, "w+e")};
    if (!catalog->file || unlink(path) != 0)
        return catalog_failed(error);
    return s3_list(bucket, prefix, mode, add_to_catalog, catalog, error) &&
           (fflush(catalog->file) == 0 || catalog_failed(error));
}

const struct s3_object *catalog_next(struct catalog *catalog) {
    int64_t numbers[3];
    if (fread(numbers, sizeof numbers, 1, catalog->file) != 1)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(catalog->texts); i++)
        if (getdelim(&catalog->texts[i], &catalog->capacities[i], '\0', catalog->file) < 0)
            return NULL;
    catalog->current = (struct s3_object){
        .key = catalog->texts[0],
        .path = catalog->texts[1],
        .etag = catalog->texts[2],
        .size = numbers[0],
        .modified = numbers[1],
        .is_folder = numbers[2],
    };
    return &catalog->current;
}

const struct s3_object *catalog_first(struct catalog *catalog) {
    rewind(catalog->file);
    return catalog_next(catalog);
}

void catalog_free(struct catalog *catalog) {
    if (catalog->file)
        fclose(catalog->file);
    for (size_t i = 0; i < COUNT_OF(catalog->texts); i++)
        free(catalog->texts[i]);
    *catalog = (struct catalog){0};
}

static bool fetch_wants(const struct fetch *fetch, const struct s3_object *object) {
    if (fetch->accepts && !fetch->accepts(object->path))
        return false;
    const char *slash = strchr(object->path, '/');
    if (!fetch->folders || !slash)
        return true;
    autofree char *folder = text_copy_bytes(object->path, (size_t)(slash - object->path));
    return texts_contain(fetch->folders, folder);
}

// As the store writes it: keys may have doubled slashes and "." in them.
static char *local_path(const struct fetch *fetch, const struct s3_object *object) {
    return path_join(fetch->under, object->path);
}

// The time that a copy gets. S3 counts whole seconds, so the milliseconds are free to tell two versions of
// one second apart. A copy thus says by itself whether it is current, and jobs can share it with no records.
static int64_t stamp(const struct s3_object *object) {
    return object->modified / 1000 * 1000 + 1 + (int64_t)(fingerprint_text(object->etag) % 999);
}

static bool is_current(const struct fetch *fetch, const struct s3_object *object, const char *path) {
    struct stat status;
    struct error ignored;
    if (!tree_stat(fetch->root, path, &status, &ignored))
        return false;
    if (object->is_folder || !S_ISREG(status.st_mode))
        return object->is_folder && S_ISDIR(status.st_mode);
    bool keeps_whole_seconds = status.st_mtim.tv_nsec == 0;
    return status.st_size == object->size &&
           (keeps_whole_seconds ? status.st_mtim.tv_sec == object->modified / 1000
                                : tree_modified(&status) == stamp(object));
}

struct download {
    struct catalog *catalog;
    const struct fetch *fetch;
    char *path;
};

static const struct s3_object *next_missing(struct download *download) {
    for (const struct s3_object *object; (object = catalog_next(download->catalog));) {
        if (!fetch_wants(download->fetch, object))
            continue;
        free(download->path);
        download->path = local_path(download->fetch, object);
        if (!is_current(download->fetch, object, download->path))
            return object;
    }
    return NULL;
}

static bool next_download(void *context, struct s3_object *object, struct error *error) {
    (void)error;
    struct download *download = context;
    const struct s3_object *missing = next_missing(download);
    if (missing) {
        *object = *missing;
        object->path = download->path;
        object->modified = stamp(missing);
    }
    return true;
}

bool fetch_objects(struct storage *storage, struct catalog *catalog, const struct fetch *fetch,
                   struct error *error) {
    struct download download = {.catalog = catalog, .fetch = fetch};
    int64_t files = 0, bytes = 0;
    rewind(catalog->file);
    for (const struct s3_object *object; (object = next_missing(&download)); files++)
        bytes += object->size;
    rewind(catalog->file);
    if (files > 0)
        watch_transfer(storage, fetch->what, bytes);
    struct s3_batch batch = {.root = fetch->root, .next = next_download, .context = &download};
    bool is_done = files == 0 || s3_download(catalog->bucket, &batch, error);
    free(download.path);
    return is_done;
}

#define WANTED_FILE 0
#define WANTED_FOLDER 1

static void collect_wanted(struct catalog *catalog, const struct fetch *fetch, struct path_table *wanted) {
    for (const struct s3_object *object = catalog_first(catalog); object; object = catalog_next(catalog)) {
        if (!fetch_wants(fetch, object))
            continue;
        autofree char *path = local_path(fetch, object);
        path_table_add(wanted, path)->value = object->is_folder ? WANTED_FOLDER : WANTED_FILE;
        for (char *slash; (slash = strrchr(path, '/'));) {
            *slash = '\0';
            path_table_add(wanted, path)->value = WANTED_FOLDER;
        }
    }
}

static bool is_kept(const struct path_table *wanted, const struct tree_entry *entry, int64_t listed_at) {
    const struct path_slot *slot = path_table_find(wanted, entry->path);
    if (slot &&
        (slot->value == WANTED_FOLDER ? S_ISDIR(entry->status.st_mode) : S_ISREG(entry->status.st_mode)))
        return true;
    int64_t arrived = SECONDS(entry->status.st_ctim.tv_sec) + entry->status.st_ctim.tv_nsec / 1000000;
    return arrived > (is_draft(entry->name) ? listed_at - ABANDONED_AFTER : listed_at);
}

bool fetch_drop_others(struct catalog *catalog, const struct fetch *fetch, int64_t listed_at,
                       struct error *error) {
    autopaths wanted = {0};
    collect_wanted(catalog, fetch, &wanted);
    autofree char *top = local_path(fetch, &(struct s3_object){.path = ""});
    autowalk *walk = tree_walk_open(fetch->root, top, error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, error);) {
        if (!entry)
            return true;
        if (is_kept(&wanted, entry, listed_at))
            continue;
        if (S_ISDIR(entry->status.st_mode))
            tree_walk_skip(walk);
        if (!tree_remove(fetch->root, entry->path, error))
            return false;
    }
    return false;
}
