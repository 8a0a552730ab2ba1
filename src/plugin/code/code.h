// Which files of a folder are code.
#pragma once

#include <ffdl/plugin/code.h>

#define CODE_FILE_LIMIT 50000

struct code_file {
    char *path;
    char *link; // a symlink's target, or NULL
    int64_t size;
    bool is_executable;
    bool is_folder;
};

struct code_files {
    struct code_file *items;
    size_t count;
};

// What is in the folder and not ignored, in the order of names.
bool code_list(struct code_files *empty_files, const char *folder, struct error *error);
void code_files_free(struct code_files *files);

// `tree` is a work tree's path, with a slash at its end. Without Git, each gives what is usual.
RETURNS_MEMORY char *git_excludes_of_user(const char *tree); // the path of a file of patterns
RETURNS_MEMORY char *git_excludes_of_tree(const char *tree);
json_object *git_tracked_though_ignored(const char *tree); // those files and their folders, as keys
