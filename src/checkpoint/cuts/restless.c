// A file that is still moving after whole saves have come and gone is no part of any.
#include <ffdl/checkpoint/cuts.h>

#include <stdlib.h>

#define SAVES_TO_OUTLAST 2
// In bytes a millisecond. A file that fills faster is being saved, however long that takes.
#define RECORDING_RATE 1024

#define FOR_EACH_SUSPECT(each, restless) \
    for (struct suspect * (each) = (struct suspect *)(restless)->suspects; \
         (each) < (restless)->suspects + RESTLESS_LIMIT; (each)++)

static struct suspect *find(const struct restless *restless, const char *path) {
    FOR_EACH_SUSPECT (suspect, restless)
        if (path ? suspect->path && text_equal(suspect->path, path) : !suspect->path)
            return suspect;
    return NULL;
}

static struct suspect *note(struct restless *restless, const char *path, int64_t now, int64_t quiet) {
    struct suspect *suspect = find(restless, path);
    if (!suspect) {
        bool begins_save = now - restless->others_time >= quiet;
        FOR_EACH_SUSPECT (other, restless)
            other->saves += begins_save && other->path;
        restless->others_time = now;
        if (!(suspect = find(restless, NULL)))
            return NULL;
        suspect->path = text_copy(path);
    }
    suspect->moved_time = now;
    return suspect;
}

void restless_note_change(struct restless *restless, const struct entry *file, int64_t now, int64_t quiet) {
    struct suspect *suspect = note(restless, file->path, now, quiet);
    if (suspect)
        suspect->size = file->size;
}

bool restless_note_open(struct restless *restless, const char *path, int64_t now, int64_t quiet) {
    struct suspect *suspect = note(restless, path, now, quiet);
    if (!suspect)
        return false;
    if (!suspect->opened_time) {
        suspect->opened_time = now;
        suspect->saves_before_opening = suspect->saves;
    }
    suspect->seen_open_time = now;
    return suspect->saves - suspect->saves_before_opening >= SAVES_TO_OUTLAST &&
           suspect->size <= (now - suspect->opened_time) * RECORDING_RATE;
}

bool restless_close_the_rest(struct restless *restless, int64_t now) {
    bool is_any_open = false;
    FOR_EACH_SUSPECT (suspect, restless) {
        suspect->opened_time = suspect->seen_open_time == now ? suspect->opened_time : 0;
        is_any_open |= suspect->opened_time != 0;
    }
    return is_any_open;
}

void restless_expire(struct restless *restless, int64_t now, int64_t quiet) {
    FOR_EACH_SUSPECT (suspect, restless) {
        if (suspect->path && !suspect->opened_time && now - suspect->moved_time >= quiet) {
            free(suspect->path);
            *suspect = (struct suspect){0};
        }
    }
}

bool restless_is_exempt(const struct restless *restless, const char *path) {
    const struct suspect *suspect = find(restless, path);
    return suspect && suspect->saves >= SAVES_TO_OUTLAST;
}

void restless_free(struct restless *restless) {
    FOR_EACH_SUSPECT (suspect, restless)
        free(suspect->path);
    *restless = (struct restless){0};
}
