// A file that is still moving after whole saves have come and gone is no part of any.
#include <ffdl/generations.h>

#include <stdlib.h>

#define SAVES_TO_OUTLAST 2

static struct suspect *find(const struct restless *restless, const char *path) {
    for (const struct suspect *suspect = restless->suspects; suspect < restless->suspects + RESTLESS_LIMIT;
         suspect++)
        if (path ? suspect->path && text_equal(suspect->path, path) : !suspect->path)
            return (struct suspect *)suspect;
    return NULL;
}

void restless_note(struct restless *restless, const char *path, bool is_open, int64_t now, int64_t quiet) {
    struct suspect *suspect = find(restless, path);
    if (!suspect) {
        bool begins_save = now - restless->others_time >= quiet;
        for (size_t i = 0; i < RESTLESS_LIMIT; i++)
            restless->suspects[i].saves += begins_save && restless->suspects[i].path;
        restless->others_time = now;
        if (!(suspect = find(restless, NULL)))
            return;
        suspect->path = text_copy(path);
    }
    suspect->moved_time = now;
    suspect->was_closed |= !is_open;
}

void restless_expire(struct restless *restless, int64_t now, int64_t quiet) {
    for (struct suspect *suspect = restless->suspects; suspect < restless->suspects + RESTLESS_LIMIT;
         suspect++) {
        if (suspect->path && now - suspect->moved_time >= quiet) {
            free(suspect->path);
            *suspect = (struct suspect){0};
        }
    }
}

const struct suspect *restless_find(const struct restless *restless, const char *path) {
    const struct suspect *suspect = find(restless, path);
    return suspect && suspect->saves >= SAVES_TO_OUTLAST ? suspect : NULL;
}

void restless_free(struct restless *restless) {
    for (size_t i = 0; i < RESTLESS_LIMIT; i++)
        free(restless->suspects[i].path);
    *restless = (struct restless){0};
}
