// Copies a file or a folder from a mounted volume.
#include "kinds.h"

#include <string.h>
#include <unistd.h>

// The kubelet keeps a ConfigMap's files in the folder to which this link points.
#define CONFIG_MAP_LINK "..data"

struct contents {
    int64_t entries; // all but folders
    int64_t bytes;
    int64_t growth; // of the copy
    char first[PATH_MAX];
};

bool unpack_input(struct storage *storage, const struct load *load, int folder, const char *name,
                  struct error *error) {
    autoclose int archive = tree_open_file(folder, name, NULL, error);
    storage_announce(storage, load->what, 0);
    struct unpack_options options = {.name = name, .observer = &storage->progress};
    return archive >= 0 && unpack_archive(archive, load->to, &options, error);
}

static bool is_left_out(const struct tree_entry *entry) {
    mode_t mode = entry->status.st_mode;
    return text_equal(entry->path, METADATA_FOLDER) || text_equal(entry->path, "lost+found") ||
           is_temp_file(entry->name) || !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode));
}

static const struct tree_entry *next_entry(struct tree_walk *walk) {
    const struct tree_entry *entry;
    while ((entry = tree_walk_next(walk)) && is_left_out(entry))
        tree_walk_skip(walk);
    return entry;
}

static bool measure(struct storage *storage, int from, int to, struct contents *contents,
                    struct error *error) {
    autowalk *walk = tree_walk_open(from, "");
    for (const struct tree_entry *entry; (entry = next_entry(walk));) {
        if (!S_ISLNK(entry->status.st_mode) && !is_readable(entry))
            return store_fail(error, STORE_FILE_ERROR,
                              "user %d cannot read %s. Make it readable, or set runAsUser in podTemplate",
                              (int)geteuid(), entry->path);
        if (!S_ISDIR(entry->status.st_mode) && contents->entries++ == 0)
            snprintf(contents->first, sizeof contents->first, "%s", entry->path);
        if (S_ISREG(entry->status.st_mode)) {
            contents->bytes += entry->status.st_size;
            contents->growth += disk_growth(to, entry->path, entry->status.st_size);
        }
        if (!storage_goes_on(storage, error))
            return false;
    }
    return tree_walk_check(walk, error);
}

static bool copy_file(struct storage *storage, int from, const char *path, const struct stat *status, int to,
                      struct error *error) {
    struct stat copy;
    bool is_there = tree_stat(to, path, &copy, error) && S_ISREG(copy.st_mode) &&
                    copy.st_size == status->st_size && tree_modified(&copy) == tree_modified(status);
    if (!is_there && !tree_copy_file(from, path, to, path, &storage->progress, error))
        return false;
    storage->earlier_bytes += status->st_size;
    return storage_goes_on(storage, error);
}

static bool copy_entry(struct storage *storage, int from, const struct tree_entry *entry, int to,
                       struct error *error) {
    if (S_ISREG(entry->status.st_mode))
        return copy_file(storage, from, entry->path, &entry->status, to, error);
    if (S_ISDIR(entry->status.st_mode))
        return tree_make_folder(to, entry->path, error);
    char target[PATH_MAX];
    if (!tree_read_link(entry->folder, entry->name, target, sizeof target, error))
        return store_fail(error, STORE_CHANGED, "%s changed while it was read", entry->path);
    return tree_link(to, entry->path, target, error);
}

static bool copy_folder(struct storage *storage, const struct load *load, int from, struct error *error) {
    struct contents contents = {0};
    if (!measure(storage, from, load->to, &contents, error))
        return false;
    if (contents.entries == 0)
        return store_fail(error, STORE_NOT_FOUND, "it holds no files");
    if (load->unpacks && contents.entries == 1 && !strchr(contents.first, '/') &&
        unpack_recognizes(contents.first))
        return unpack_input(storage, load, from, contents.first, error);
    if (!disk_has_room(storage, load->to, contents.growth, error))
        return false;
    storage_announce(storage, load->what, contents.bytes);
    autowalk *walk = tree_walk_open(from, "");
    for (const struct tree_entry *entry; (entry = next_entry(walk));)
        if (!copy_entry(storage, from, entry, load->to, error))
            return false;
    return tree_walk_check(walk, error);
}

static int open_content(int parent, const char *name, struct error *error) {
    int folder = tree_open_folder(parent, name, false, error);
    char target[PATH_MAX];
    if (folder < 0 || !tree_read_link(folder, CONFIG_MAP_LINK, target, sizeof target, error))
        return folder;
    autoclose int mount = folder;
    return tree_open_folder(mount, target, false, error);
}

bool copy_from_volume(struct storage *storage, const struct load *load, struct error *error) {
    autofree char *path = path_join(load->from->path, NULL);
    char *name = strrchr(path, '/');
    if (!name)
        return store_fail(error, STORE_INVALID, "%s is not an absolute path", path);
    *name++ = '\0';
    autoclose int parent = open_folder_safely(path, false, error);
    struct stat status;
    if (parent < 0 || !tree_stat(parent, name, &status, error))
        return false;
    if (!S_ISREG(status.st_mode)) {
        autoclose int folder = open_content(parent, name, error);
        return folder >= 0 && copy_folder(storage, load, folder, error);
    }
    if (load->unpacks && unpack_recognizes(name))
        return unpack_input(storage, load, parent, name, error);
    storage_announce(storage, load->what, status.st_size);
    return disk_has_room(storage, load->to, disk_growth(load->to, name, status.st_size), error) &&
           copy_file(storage, parent, name, &status, load->to, error);
}
