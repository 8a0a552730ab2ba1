// Joins a bucket's objects with what the pods' lists and the head generation say of them.
#include <ffdl/checkpoint.h>
#include <ffdl/export.h>
#include <ffdl/export/result_list.h>

#include <stdlib.h>
#include <string.h>

#define CHECKPOINT_PATHS_HOME "learner-1/" WORKDIR_FOLDER "/" // checkpoint.paths are published below it
#define TRIES_WHILE_CHANGING 3
#define ENTRY_LIMIT 10000000
#define OTHERS_SIZE_LIMIT (256 * MIB)

// 32 bytes for a file, so that a pod with little memory can read a large job.
struct known {
    uint64_t path; // fingerprint_text
    uint64_t etag;
    int64_t modified;
    uint32_t other; // 1 + the offset of "<path>\0<target>\0" in `others`, for a link or folder
    uint16_t mode;
    uint16_t rank : 15;
    uint16_t is_shadowed : 1; // a file has its name, or lies beneath it
};

struct export_index {
    struct object_store *store;
    LIST_OF(struct known) known; // by path, then by rank
    struct buffer others;
    uint16_t rank;
    struct commit commit;
    const struct generation *head;
    struct listing head_files;
    struct texts generation_folders;
};

static bool add_entry(void *context, struct result_entry *entry, struct error *error) {
    struct export_index *index = context;
    if (index->known.count == ENTRY_LIMIT || index->others.length > OTHERS_SIZE_LIMIT)
        return store_fail(error, STORE_INVALID,
                          "the results list over %d files, or too many links and folders", ENTRY_LIMIT);
    bool is_other = S_ISLNK(entry->mode) || S_ISDIR(entry->mode);
    // A list that is older than the object does not know the file's time.
    uint64_t etag = entry->state == RESULT_STORED ? entry->etag : 0;
    *LIST_APPEND(index->known) = (struct known){fingerprint_text(entry->path),
                                                etag,
                                                entry->modified,
                                                is_other ? (uint32_t)index->others.length + 1 : 0,
                                                (uint16_t)entry->mode,
                                                index->rank};
    if (is_other) {
        buffer_append(&index->others, entry->path, strlen(entry->path) + 1);
        buffer_append(&index->others, entry->text, strlen(entry->text) + 1);
    }
    return true;
}

static int compare_known(const void *first, const void *second) {
    const struct known *a = first, *b = second;
    return a->path != b->path ? (a->path > b->path) - (a->path < b->path) : a->rank - b->rank;
}

static bool read_lists(struct export_index *index, struct error *error) {
    autolists lists = {0};
    free(STEAL(index->known.items));
    index->known.count = index->rank = 0;
    buffer_clear(&index->others);
    if (!result_lists_find(index->store, &lists, error))
        return false;
    for (; index->rank < lists.count; index->rank++)
        if (!result_list_read(index->store, &lists.items[index->rank], add_entry, index, error))
            return false;
    if (index->known.count > 1)
        qsort(index->known.items, index->known.count, sizeof *index->known.items, compare_known);
    return true;
}

static bool is_of_generation(const struct export_index *index, const char *path) {
    FOR_EACH (folder, index->generation_folders)
        if (path_is_within(path, *folder))
            return true;
    return false;
}

static bool read_head(struct export_index *index, struct error *error) {
    if (!commit_read(index->store, NULL, &index->commit, error))
        return false;
    index->head = index->commit.version ? commit_find(&index->commit, index->commit.head) : NULL;
    if (!index->head)
        return true;
    texts_append(&index->generation_folders, CHECKPOINTS_FOLDER);
    if (!listing_fetch(index->store, index->head, &index->head_files, error))
        return false;
    listing_select(&index->head_files, 0, false);
    FOR_EACH (file, index->head_files)
        if (text_starts_with(file->path, CHECKPOINT_PATHS_HOME) && !is_of_generation(index, file->path))
            texts_append(&index->generation_folders, file->path);
    return true;
}

struct export_index *export_index_open(struct object_store *store, const struct export_request *request,
                                       struct error *error) {
    autoindex *index = allocate(sizeof *index);
    index->store = store;
    if (request->name_prefix)
        return STEAL(index);
    for (int tries = 1; !read_lists(index, error); tries++)
        if (error->code != STORE_CHANGED || tries == TRIES_WHILE_CHANGING)
            return NULL;
    return read_head(index, error) ? STEAL(index) : NULL;
}

void export_index_close(struct export_index **index) {
    if (!*index)
        return;
    free((*index)->known.items);
    buffer_free(&(*index)->others);
    commit_clear(&(*index)->commit);
    listing_free(&(*index)->head_files);
    texts_free(&(*index)->generation_folders);
    free(STEAL(*index));
}

bool export_index_is_empty(const struct export_index *index) {
    return index->known.count == 0 && !index->head;
}

// Gives the first with that path, and sets `end` behind the last.
static struct known *find_known(const struct export_index *index, const char *path, struct known **end) {
    uint64_t hash = index->known.count ? fingerprint_text(path) : 0;
    size_t low = 0, high = index->known.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->known.items[middle].path < hash)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < index->known.count && index->known.items[high].path == hash)
        high++;
    *end = low < high ? &index->known.items[high] : NULL;
    return low < high ? &index->known.items[low] : NULL;
}

static void apply_known(const struct export_index *index, const char *path, const struct object *object,
                        struct export_file *file) {
    uint64_t etag = fingerprint_text(object->etag);
    struct known *end;
    for (struct known *known = find_known(index, path, &end); known != end; known++) {
        if (S_ISREG(known->mode) && (!file->mode || known->etag == etag))
            file->mode = known->mode;
        if (S_ISREG(known->mode) && known->etag == etag) {
            file->modified = known->modified;
            break;
        }
    }
}

static void shadow_others(struct export_index *index, const char *key) {
    autofree char *path = text_copy(key);
    for (char *slash = NULL; index->others.length > 0; *slash = '\0') {
        struct known *end;
        for (struct known *known = find_known(index, path, &end); known != end; known++)
            known->is_shadowed |= !slash || !S_ISDIR(known->mode);
        if (!(slash = strrchr(path, '/')))
            return;
    }
}

struct visiting {
    struct export_index *index;
    const struct export_request *request;
    const char *path;
    export_visit *visit;
    void *context;
    bool has_found;
};

static bool pass_on(struct visiting *visiting, const struct export_file *file, struct error *error) {
    if (*visiting->path && !path_is_within(file->path, visiting->path))
        return true;
    visiting->has_found = true;
    return (S_ISDIR(file->mode) && !visiting->request->folders) ||
           visiting->visit(visiting->context, file, error);
}

static bool is_wanted(const struct visiting *visiting, const char *key) {
    const char *prefix = visiting->request->name_prefix;
    if (!prefix)
        return *visiting->path || !text_starts_with(key, METADATA_FOLDER "/");
    const char *name = key + strlen(visiting->path) + (*visiting->path != '\0');
    if (visiting->request->recurses)
        return text_starts_with(basename(name), prefix) && *name != '.' && !strstr(name, "/.");
    return text_starts_with(name, prefix) && !strchr(name, '/');
}

static bool visit_object(void *context, const struct object *object, struct error *error) {
    struct visiting *visiting = context;
    if (!is_wanted(visiting, object->key) || is_of_generation(visiting->index, object->key))
        return true;
    struct export_file file = {object->key, object->size, object->modified, .key = object->key,
                               .stored = object->modified};
    const char *inner = strchr(object->key, '/');
    apply_known(visiting->index, object->key, object, &file);
    if (!file.mode && text_starts_with(inner, "/" CONFLICTS_FOLDER "/"))
        apply_known(visiting->index, inner + strlen("/" CONFLICTS_FOLDER "/"), object, &file);
    shadow_others(visiting->index, object->key);
    return pass_on(visiting, &file, error);
}

static bool visit_head(struct visiting *visiting, struct error *error) {
    FOR_EACH (entry, visiting->index->head_files) {
        autofree char *key = S_ISREG(entry->mode) ? entry_key(entry) : NULL;
        struct export_file file = {
            entry->path, key ? entry->size : 0,      entry->modified / 1000000, entry->mode, entry->link,
            key,         visiting->index->head->time};
        if (!pass_on(visiting, &file, error))
            return false;
    }
    return true;
}

// Of several pods' entries for one path, the lowest rank's holds.
static bool visit_others(struct visiting *visiting, mode_t kind, struct error *error) {
    const struct export_index *index = visiting->index;
    FOR_EACH (known, index->known) {
        if ((known->mode & S_IFMT) != kind || known->is_shadowed ||
            (known > index->known.items && known[-1].path == known->path))
            continue;
        const char *path = index->others.data + known->other - 1;
        struct export_file file = {path, 0, known->modified, known->mode,
                                   kind == S_IFLNK ? path + strlen(path) + 1 : NULL};
        if (!is_of_generation(index, path) && !pass_on(visiting, &file, error))
            return false;
    }
    return true;
}

static bool visit_path(struct visiting *visiting, struct error *error) {
    struct export_index *index = visiting->index;
    autofree char *folder = folder_prefix(visiting->path);
    if (!STORE_CALL(index->store, list, folder, visit_object, visiting, error))
        return false;
    if (visiting->request->name_prefix)
        return visiting->has_found = true;
    if (*folder && !visiting->has_found &&
        !STORE_CALL(index->store, describe, visiting->path, visit_object, visiting, error) &&
        (error->code != STORE_NOT_FOUND || visiting->has_found))
        return false;
    return visit_head(visiting, error) && visit_others(visiting, S_IFDIR, error) &&
           visit_others(visiting, S_IFLNK, error);
}

bool export_index_visit(struct export_index *index, const struct export_request *request,
                        const struct export_sink *sink, export_visit *visit, void *context,
                        struct error *error) {
    for (size_t i = 0; i < GREATER(request->paths.count, 1); i++) {
        autofree char *path = path_join("", request->paths.count ? request->paths.items[i] : "");
        struct visiting visiting = {index, request, path, visit, context};
        if (!visit_path(&visiting, error) ||
            (*path && !visiting.has_found &&
             !EXPORT_TELL(sink, on_skip, request->paths.items[i], EXPORT_ABSENT, error)))
            return false;
    }
    return true;
}
