#include "code.h"

#include <ffdl/base/bom.h>
#include <ffdl/base/core/ignore.h>
#include <ffdl/store.h>

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct work_tree {
    size_t path_length; // with its slash
    struct ignore_rules rules;
    json_object *tracked; // the ignored files that Git tracks all the same, and their folders, as keys
};

// Paths here are below `top`: the Git work tree that holds the folder, or else the folder itself.
struct listing {
    const char *top;
    size_t folder_length;      // of the folder's own path, with its slash
    struct work_tree *tree;    // the innermost: Git's rules stop at a submodule
    struct ignore_rules own;   // of .ffdlignore, which wins
    bool is_in_ignored_folder; // entered only for those
    struct code_files *files;
};

static bool read_rules(struct ignore_rules *rules, const char *folder, const char *path,
                       struct error *error) {
    autobuffer text = {0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    if (!file_read(&text, path, IGNORE_FILE_LIMIT, error))
        return false;
    autobuffer utf8 = {0};
    if (!encoding_to_utf8(&utf8, text.data, text.length, encoding_of_bom(text.data, text.length)))
        return error_set(error, "%s: it is not text; save it as UTF-8", path);
    return ignore_rules_add(rules, folder, utf8.data, utf8.length, error) || error_wrap(error, "%s", path);
}

static bool read_folder_rules(struct listing *listing, const char *folder, struct error *error) {
    autofree char *of_git = text_format("%s/%s.gitignore", listing->top, folder);
    autofree char *own = text_format("%s/%s.ffdlignore", listing->top, folder);
    return read_rules(&listing->tree->rules, folder, of_git, error) &&
           read_rules(&listing->own, folder, own, error);
}

// Reads what Git knows of the work tree at `folder`, but for its .gitignore files.
static bool work_tree_open(struct work_tree *empty_tree, const char *top, const char *folder,
                           struct error *error) {
    autofree char *whole = text_format("%s/%s", top, folder);
    autofree char *of_user = git_excludes_of_user(whole);
    autofree char *of_tree = git_excludes_of_tree(whole);
    *empty_tree = (struct work_tree){strlen(folder), .tracked = git_tracked_though_ignored(whole)};
    return read_rules(&empty_tree->rules, folder, of_user, error) &&
           read_rules(&empty_tree->rules, folder, of_tree, error);
}

static void work_tree_close(struct work_tree *tree) {
    ignore_rules_cut(&tree->rules, 0);
    json_release(&tree->tracked);
}

static bool is_work_tree(const char *folder) {
    autofree char *git = text_format("%s/.git", folder);
    return access(git, F_OK) == 0;
}

static bool is_ignored(const struct listing *listing, const char *path, bool is_folder, bool *is_forced) {
    int own_verdict = ignore_rules_judge(&listing->own, path, is_folder);
    if (text_equal(basename(path), ".git") || own_verdict > 0)
        return true;
    bool git_ignores =
        listing->is_in_ignored_folder || ignore_rules_judge(&listing->tree->rules, path, is_folder) > 0;
    *is_forced = own_verdict == 0 && git_ignores;
    return *is_forced && !json_member(listing->tree->tracked, path + listing->tree->path_length);
}

static bool list_folder(struct listing *listing, const char *folder, int depth, struct error *error);

static bool enter_folder(struct listing *listing, const char *path, bool is_forced, int depth,
                         struct error *error) {
    autofree char *whole = text_format("%s/%s", listing->top, path);
    autofree char *folder = text_format("%s/", path);
    CLEANUP(work_tree_close) struct work_tree inner = {0};
    struct work_tree *outer = listing->tree;
    bool was_in_ignored_folder = listing->is_in_ignored_folder, is_inner = is_work_tree(whole);
    if (is_inner && !work_tree_open(&inner, listing->top, folder, error))
        return false;
    listing->tree = is_inner ? &inner : outer;
    listing->is_in_ignored_folder = is_forced && !is_inner;
    bool is_listed = list_folder(listing, folder, depth, error);
    listing->tree = outer;
    listing->is_in_ignored_folder = was_in_ignored_folder;
    return is_listed;
}

static bool list_entry(struct listing *listing, const char *path, int depth, struct error *error) {
    autofree char *whole = text_format("%s/%s", listing->top, path);
    const char *member = path + listing->folder_length;
    char target[PATH_MAX] = "";
    struct stat status;
    if (lstat(whole, &status) != 0)
        return errno == ENOENT || error_from_errno(error, "cannot read %s", whole);
    bool is_link = S_ISLNK(status.st_mode) && readlink(whole, target, sizeof target - 1) > 0;
    bool is_forced = false;
    if (is_ignored(listing, path, S_ISDIR(status.st_mode), &is_forced))
        return true;
    if (is_link && !link_stays_inside(member, target))
        return error_set(error,
                         "%s is a symlink to %s, which is not within the code. Put a copy in its place, or "
                         "name it in .ffdlignore",
                         whole, target);
    if (!is_link && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;
    if (S_ISREG(status.st_mode) && status.st_size > 0 && text_equal(basename(path), ".env") &&
        ignore_rules_judge(&listing->own, path, false) == 0)
        return error_set(
            error,
            "%s may hold secrets, and others can read a job's code. Add the line .env to .ffdlignore, "
            "and give the job a Secret; or add !.env to send it",
            whole);
    if (listing->files->count == CODE_FILE_LIMIT || depth >= TREE_DEPTH_LIMIT)
        return error_set(
            error,
            "the code has over 50,000 files or 100 levels, at %s. Name what training does not need "
            "in .ffdlignore",
            whole);
    *LIST_APPEND(*listing->files) = (struct code_file){text_copy(member), is_link ? text_copy(target) : NULL,
                                                       S_ISREG(status.st_mode) ? status.st_size : 0,
                                                       status.st_mode & 0111, S_ISDIR(status.st_mode)};
    return !S_ISDIR(status.st_mode) || enter_folder(listing, path, is_forced, depth + 1, error);
}

static int is_named(const struct dirent *entry) {
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static bool list_folder(struct listing *listing, const char *folder, int depth, struct error *error) {
    autofree char *whole = text_format("%s/%s", listing->top, folder);
    size_t rules_of_git = listing->tree->rules.count, own_rules = listing->own.count;
    autofree struct dirent **entries = NULL;
    int count = scandir(whole, &entries, is_named, alphasort);
    bool is_listed = count >= 0 ? read_folder_rules(listing, folder, error)
                                : error_from_errno(error, "cannot list %s", whole);
    for (int i = 0; i < count; i++) {
        autofree char *path = text_format("%s%s", folder, entries[i]->d_name);
        is_listed = is_listed && list_entry(listing, path, depth, error);
        free(entries[i]);
    }
    ignore_rules_cut(&listing->tree->rules, rules_of_git);
    ignore_rules_cut(&listing->own, own_rules);
    return is_listed;
}

static char *find_top(const char *folder) {
    autofree char *above = text_copy(folder);
    for (char *slash = above + strlen(above); slash; slash = strrchr(above, '/')) {
        *slash = '\0';
        if (is_work_tree(above))
            return STEAL(above);
    }
    return text_copy(folder);
}

static bool read_outer_rules(struct listing *listing, const char *folder, struct error *error) {
    for (const char *end = folder; *end; end = strchr(end, '/') + 1) {
        autofree char *above = text_copy_bytes(folder, (size_t)(end - folder));
        if (!read_folder_rules(listing, above, error))
            return false;
    }
    return true;
}

bool code_list(struct code_files *empty_files, const char *folder, struct error *error) {
    autofree char *real = realpath(folder, NULL);
    if (!real)
        return error_from_errno(error, "cannot read %s", folder);
    autofree char *top = find_top(real);
    const char *below = real + strlen(top) + (real[strlen(top)] == '/');
    autofree char *own = text_format("%s%s", below, *below ? "/" : "");
    CLEANUP(work_tree_close) struct work_tree tree = {0};
    struct listing listing = {top, strlen(own), &tree, .files = empty_files};
    bool is_listed = work_tree_open(&tree, top, "", error) && read_outer_rules(&listing, own, error) &&
                     list_folder(&listing, own, 0, error);
    ignore_rules_cut(&listing.own, 0);
    return is_listed;
}

void code_files_free(struct code_files *files) {
    FOR_EACH (file, *files) {
        free(file->path);
        free(file->link);
    }
    free(files->items);
    *files = (struct code_files){0};
}
