#include "training_model.h"

#include "testing.h"

#include <ffdl/store.h>

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum move { BEGIN_SHARD, END_SHARD, BEGIN_META, END_META, ROTATE, DONE };

static char *path_of(const struct training *training, const char *folder, int64_t step, const char *name) {
    return training->layout == LAYOUT_FOLDERS ? text_format("%s/step-%" PRId64 "/%s", folder, step, name)
                                              : text_format("%s/%s", folder, name);
}

static void write_text(const char *path, const char *text, int64_t now) {
    autofree char *above = text_copy_bytes(path, (size_t)(strrchr(path, '/') - path));
    assert_true(folder_create(above, 0777, &(struct error){0}));
    autoclose int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_true(file_write_all(file, text, strlen(text)));
    struct timespec time = {now / 1000, now % 1000 * 1000000};
    assert_int_equal(futimens(file, (struct timespec[]){time, time}), 0);
}

static void write_file(struct training *training, int rank, const char *name, bool is_whole, int64_t now) {
    autofree char *path = path_of(training, training->folders[rank], training->step, name);
    autofree char *text = text_format("%06" PRId64 " %06" PRId64 "%s", training->step, training->attempt,
                                      is_whole ? " whole" : "");
    write_text(path, text, now);
    text_replace(&training->open[rank], is_whole ? NULL : path);
}

static int64_t step_of(const char *name) {
    return text_starts_with(name, "step-") ? strtoll(name + strlen("step-"), NULL, 10) : 0;
}

static int64_t newest_step(const char *folder, int64_t below) {
    int64_t newest = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        newest = step_of(entry->d_name) < below ? GREATER(newest, step_of(entry->d_name)) : newest;
    if (listing)
        closedir(listing);
    return newest;
}

static void rotate(const struct training *training) {
    struct error error;
    autoclose int root = tree_open_root(training->folders[0], false, &error);
    for (int64_t step; (step = newest_step(training->folders[0], training->step));) {
        autofree char *name = text_format("step-%" PRId64, step);
        assert_true(tree_remove(root, name, &error));
    }
}

// Rank 0 does not wait for the others' shards, as Hugging Face's Trainer does not.
void training_move(struct training *training, int rank, int64_t now) {
    int *move = &training->moves[rank];
    autofree char *shard = text_format("shard-%d", rank);
    if (*move == BEGIN_SHARD || *move == END_SHARD)
        write_file(training, rank, shard, *move == END_SHARD, now);
    else if (*move == BEGIN_META || *move == END_META)
        write_file(training, rank, "meta", *move == END_META, now);
    else if (*move == ROTATE && training->layout == LAYOUT_FOLDERS)
        rotate(training);
    *move = *move == DONE || (rank > 0 && *move == END_SHARD) ? DONE : *move + 1;
    for (int other = 0; other < training->pods; other++)
        if (training->moves[other] != DONE)
            return;
    memset(training->moves, 0, sizeof training->moves);
    training->is_saving = false;
    training->saved_step = training->step;
}

static char *read_file(const struct training *training, const char *folder, int64_t step, const char *name) {
    autofree char *path = path_of(training, folder, step, name);
    autobuffer text = {0};
    return file_read(&text, path, KIB, &(struct error){0}) ? buffer_take(&text) : NULL;
}

int64_t training_read(const struct training *training, const char *folder, int64_t *attempt) {
    int64_t newest = newest_step(folder, INT64_MAX);
    autofree char *meta = read_file(training, folder, newest, "meta");
    bool is_empty = !meta && newest == 0, is_whole = text_ends_with(meta, " whole");
    for (int rank = 0; rank < training->pods; rank++) {
        autofree char *name = text_format("shard-%d", rank);
        autofree char *shard = read_file(training, folder, newest, name);
        is_empty &= !shard;
        is_whole &= text_equal(shard, meta);
    }
    char *rest = NULL;
    int64_t step = is_whole ? strtoll(meta, &rest, 10) : is_empty ? 0 : -1;
    *attempt = is_whole ? strtoll(rest, NULL, 10) : 0;
    return step;
}

void training_clear(struct training *training) {
    for (int rank = 0; rank < MODEL_PODS; rank++) {
        free(training->folders[rank]);
        free(training->open[rank]);
    }
    *training = (struct training){0};
}
