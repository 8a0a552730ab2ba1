// Another job's results as a source: adds what their objects cannot tell.
#include "kinds.h"

#include <ffdl/export.h>

#include <string.h>

#define ID_SUFFIX_DIGITS 10

struct target {
    int root;
    const char *folder; // of the results, which is the root
    bool keeps_times;   // not in a shared copy, whose files say by their times whether they are current
};

// Results lie in a folder with the name of their TRAINING_ID. Gives what follows the first that is named so.
static const char *skip_training_id(const char *path) {
    for (const char *dash = strchr(path, '-'); dash; dash = strchr(dash + 1, '-'))
        if (strspn(dash + 1, "0123456789abcdef") == ID_SUFFIX_DIGITS && dash[ID_SUFFIX_DIGITS + 1] == '/')
            return dash + ID_SUFFIX_DIGITS + 2;
    return NULL;
}

// What is loaded stays readable and writable by all, since the learner may be any user.
static bool apply_attributes(void *context, const struct export_file *file, struct error *error) {
    const struct target *target = context;
    const char *path = file->path + strlen(target->folder);
    path = *path ? path + (*path == '/') : S_ISREG(file->mode) ? basename(file->path) : "";
    if (!*path || !file->mode)
        return true;
    struct stat status;
    if (file->link)
        return (tree_stat(target->root, path, &status, error) && !S_ISLNK(status.st_mode)) ||
               tree_link(target->root, path, file->link, error);
    if (S_ISDIR(file->mode))
        return tree_make_folder(target->root, path, error);
    autoclose int copy = tree_open_file(target->root, path, &status, error);
    if (copy >= 0 && (file->mode & S_IXUSR) && !(status.st_mode & S_IXUSR))
        fchmod(copy, 0777);
    struct timespec modified = {file->modified / 1000, file->modified % 1000 * 1000000};
    if (copy >= 0 && target->keeps_times)
        futimens(copy, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
    return true;
}

static bool apply_index(struct export_index *index, const struct load *load, char *folder,
                        struct error *error) {
    struct export_request request = {.paths = {&folder, 1}, .folders = true};
    autoclose int snapshot = load->snapshot ? open_folder_safely(load->snapshot, false, error) : -1;
    struct target target = {snapshot >= 0 ? snapshot : load->to, folder, !load->shared};
    return export_index_visit(index, &request, &(struct export_sink){0}, apply_attributes, &target, error);
}

bool apply_results_attributes(struct storage *storage, const struct load *load, struct error *error) {
    autofree char *prefix = folder_prefix(load->from->path);
    // Other folders may have such a name too, as runs-2030010112 does.
    for (const char *rest = prefix; (rest = skip_training_id(rest));) {
        autofree char *results = text_copy_bytes(prefix, (size_t)(rest - prefix));
        autofree char *folder = path_trim_slashes(text_copy(rest));
        autostore *store = source_open_store(storage, load->from, results, error);
        autoindex *index = store ? export_index_open(store, &(struct export_request){0}, error) : NULL;
        if (!index && error->code != STORE_DENIED) // keys may be good for only one folder
            return false;
        if (index && !export_index_is_empty(index))
            return apply_index(index, load, folder, error);
    }
    return true;
}
