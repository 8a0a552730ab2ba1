#pragma once

#include <ffdl/job/findings.h>

const char *sentence_of(enum finding_kind kind); // each {word} in it is filled in by describe.c
char *describe_shortage(const struct view *view, const struct member *member);
char *summarize_scheduler(const char *words);
char *list_gpu_types(const struct observed *observed);
