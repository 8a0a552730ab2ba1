// A file that is still moving after whole saves have come and gone is no part of any.
#include <ffdl/checkpoint/cuts.h>

#include <stdlib.h>

#define SAVES_TO_OUTLAST 2
// In bytes a millisecond. A file that fills faster is being saved, however long that takes.
#define RECORDING_RATE 1024

#define FOR_EACH_CANDIDATE(each, live) \
    for (struct candidate * (each) = (struct candidate *)(live)->candidates; \
         (each) < (live)->candidates + LIVE_FILES_LIMIT; (each)++)

static struct candidate *find(const struct live_files *live, const char *path) {
    FOR_EACH_CANDIDATE(candidate, live)
    if (path ? candidate->path && text_equal(candidate->path, path) : !candidate->path)
        return candidate;
    return NULL;
}

static struct candidate *note(struct live_files *live, const char *path, int64_t now, int64_t quiet) {
    struct candidate *candidate = find(live, path);
    if (!candidate) {
        bool begins_save = now - live->others_time >= quiet;
        FOR_EACH_CANDIDATE(other, live)
        other->saves += begins_save && other->path;
        live->others_time = now;
        if (!(candidate = find(live, NULL)))
            return NULL;
        candidate->path = text_copy(path);
    }
    candidate->moved_time = now;
    return candidate;
}

void live_files_note_change(struct live_files *live, const struct entry *file, int64_t now, int64_t quiet) {
    struct candidate *candidate = note(live, file->path, now, quiet);
    if (candidate)
        candidate->size = file->size;
}

bool live_files_note_open(struct live_files *live, const char *path, int64_t now, int64_t quiet) {
    struct candidate *candidate = note(live, path, now, quiet);
    if (!candidate)
        return false;
    if (!candidate->opened_time) {
        candidate->opened_time = now;
        candidate->saves_before_opening = candidate->saves;
    }
    candidate->seen_open_time = now;
    return candidate->saves - candidate->saves_before_opening >= SAVES_TO_OUTLAST &&
           candidate->size <= (now - candidate->opened_time) * RECORDING_RATE;
}

bool live_files_close_the_rest(struct live_files *live, int64_t now) {
    bool is_any_open = false;
    FOR_EACH_CANDIDATE(candidate, live) {
        candidate->opened_time = candidate->seen_open_time == now ? candidate->opened_time : 0;
        is_any_open |= candidate->opened_time != 0;
    }
    return is_any_open;
}

void live_files_expire(struct live_files *live, int64_t now, int64_t quiet) {
    FOR_EACH_CANDIDATE(candidate, live) {
        if (candidate->path && !candidate->opened_time && now - candidate->moved_time >= quiet) {
            free(candidate->path);
            *candidate = (struct candidate){0};
        }
    }
}

bool live_files_is_exempt(const struct live_files *live, const char *path) {
    const struct candidate *candidate = find(live, path);
    return candidate && candidate->saves >= SAVES_TO_OUTLAST;
}

void live_files_free(struct live_files *live) {
    FOR_EACH_CANDIDATE(candidate, live)
    free(candidate->path);
    *live = (struct live_files){0};
}
