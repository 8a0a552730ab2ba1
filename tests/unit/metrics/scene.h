// A reader over a temporary $RESULT_DIR, and the means to write there as training code does.
#pragma once

#include "testing.h"

#include <ffdl/metrics/follow.h>

#define METRICS "logs/metrics.jsonl"
#define OUTPUT "logs/output.txt"
#define SERIES "logs/ffdl-metrics-1.jsonl"

struct scene {
    char *folder;
    const char *spec;
    int64_t attempt;
    int64_t now;
    struct metrics_reader *reader;
    const struct metrics_summary *summary;
    char *text; // the latest answer of a function below
};

struct scene scene_begin(const char *spec);
void scene_clear(struct scene *scene);
#define autoscene CLEANUP(scene_clear) struct scene

void scene_open(struct scene *scene); // a new reader, as in a new process
const char *path_of(struct scene *scene, const char *name);
void append_bytes(struct scene *scene, const char *name, const void *bytes, size_t length);
void append(struct scene *scene, const char *name, const char *text);
void rewrite(struct scene *scene, const char *name, const char *text); // in place
size_t catch_up(struct scene *scene); // a second later; gives the number of calls
void finish(struct scene *scene);

const char *latest(struct scene *scene);   // "loss=0.5 lr=1e-05"
const char *progress(struct scene *scene); // "10/500"
const char *series(struct scene *scene);   // "1:{"loss":0.5} 2:{"loss":0.25}", by step
const char *warnings(struct scene *scene); // one on each line
const char *content(struct scene *scene, const char *name);
