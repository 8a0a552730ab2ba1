// What the git and Hub sources share.
#pragma once

#include "web.h"

#include <ffdl/files/list.h>
#include <ffdl/store/repository.h>

// One call of git_download or hub_download.
struct visit {
    const struct repository *repository;
    struct wire wire;
    char *url;           // without a slash at its end
    char *authorization; // the whole header, or NULL
    char commit[REPOSITORY_COMMIT_SIZE];
    int submodules; // fetched so far
};

bool visit_open(struct visit *visit, const struct repository *repository, const char *url,
                struct error *error);
void visit_close(struct visit *visit);
#define autovisit CLEANUP(visit_close) struct visit

// The first of two keys of the Secret. Fails if there is a Secret that has neither.
bool visit_read_token(const struct visit *visit, const char *key, const char *other_key, char **token,
                      struct error *error);
void visit_authorize(const struct visit *visit, const char *url,
                     struct texts *headers);                                      // if it is our server
bool visit_agree(struct visit *visit, const char *resolved, struct error *error); // sets visit->commit
bool visit_expect(struct visit *visit, int64_t bytes, struct error *error);       // more to fetch
bool is_commit(const char *text);

// ---- git_child.c

struct git_clone {
    struct visit *visit;
    char *url;    // after redirects
    char *folder; // the bare repository
    int root;     // the work tree
};

// Is given each NUL-terminated record of the output, and then any rest.
typedef bool git_reader(void *context, char *record, struct error *error);
// `words` ends with NULL. A ref or commit that the remote lacks gives STORE_NOT_FOUND.
bool git_run(const struct git_clone *clone, const char *const *words, git_reader *reader, void *context,
             struct error *error);
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

// ---- git_texts.c

struct git_entry {
    const char *object, *path;
    int64_t size;
    bool is_submodule;
};

bool git_parse_entry(char *record, struct git_entry *entry); // of `ls-tree -l -z`; points into the record
bool git_parse_pointer(const char *text, struct listed_file *file); // of Git LFS; sets checksum and size
char *git_submodule_url(const char *given, const char *parent);     // NULL if HTTP cannot reach it
enum store_failure git_failure_of(const char *complaint);

// ---- git_lfs.c

bool git_replace_pointers(const struct git_clone *clone, struct error *error);
