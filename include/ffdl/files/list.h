// A list of files that is kept on disk, because there may be millions.
#pragma once

#include <ffdl/files.h>

#include <stdio.h>

struct listed_file {
    const char *path;
    int64_t size;
    char checksum[SHA256_HEX_SIZE];
};

struct file_list {
    FILE *file;
    int64_t count, bytes;
    char *path;
    size_t capacity;
};

bool file_list_open(struct file_list *list, const char *folder, struct error *error);
bool file_list_add(struct file_list *list, const struct listed_file *file, struct error *error);
bool file_list_rewind(struct file_list *list, struct error *error);
// Sets file->path, which lives until the next call, to NULL at the end.
bool file_list_next(struct file_list *list, struct listed_file *file, struct error *error);
void file_list_close(struct file_list *list);
#define autofilelist CLEANUP(file_list_close) struct file_list
