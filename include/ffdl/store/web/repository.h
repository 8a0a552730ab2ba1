// Which commit of a repository to download, and where to.
#pragma once

#include <ffdl/store.h>

#define REPOSITORY_COMMIT_SIZE 65 // 40 or 64 hexadecimal digits in lower case

struct repository {
    const char *url;           // git: the remote. Hub: the endpoint; if empty, HF_ENDPOINT or the public Hub
    const char *revision;      // a branch, tag, ref or commit; if empty, the default branch
    const char *secret_folder; // optional: a mounted Secret. What it holds goes only to the server of `url`
    const char *ca_file;       // optional
    const char *scratch;       // a private folder, which the call makes and removes
    int root;
    int64_t *total; // optional; the bytes to fetch, once they are known
    const struct store_observer *observer;

    const char *commit; // if given, `revision` is not looked up
    // Optional. Is given the commit that `revision` stands for, and may replace it with another.
    bool (*agree)(void *context, char commit[REPOSITORY_COMMIT_SIZE], struct error *error);
    void *context;

    // Hub only.
    const char *name; // "owner/name"
    bool is_dataset;
    struct texts include, exclude; // patterns as fnmatch's, in which * also matches a slash
};
