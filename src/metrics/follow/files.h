// Opening and finding files in folders that training code controls. No part of a path may be a symlink.
#pragma once

#include <ffdl/base.h>

#include <dirent.h>

#define SEARCH_DEPTH_LIMIT 8

// Opens nothing but a regular file, and gives -1 with errno otherwise.
int open_regular_file(const char *path, int flags);

// A walk through a folder's tree that can be taken up again at any entry.
struct search {
    size_t depth;
    DIR *folders[SEARCH_DEPTH_LIMIT];
    char *paths[SEARCH_DEPTH_LIMIT];
    char *forbidden; // the last folder that this user could not read
};

void search_start(struct search *search, const char *root);
// Looks at one entry, and gives its name if it is a regular file or a folder that is not hidden. The name
// lasts until the next call. The search is over when depth is 0.
const char *search_step(struct search *search, bool *is_folder);
void search_enter(struct search *search, const char *name); // the folder that the last step gave
void search_stop(struct search *search);
