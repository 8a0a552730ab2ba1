// An object lies under its plain name if a file system can hold that, and the name is free. Otherwise it lies
// aside, under the digest of its key, next to a file that spells the key out. It is never in both places.
#include "private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEY_ENDING ".key"

bool has_plain_name(const char *key) {
    if (!path_is_clean(key) || strlen(key) > OBJECT_KEY_LIMIT)
        return false;
    autofree char *names = text_copy(key);
    int depth = 0;
    for (char *rest = names; rest; depth++) {
        const char *name = strsep(&rest, "/");
        if (strlen(name) > NAME_MAX || is_nfs_leftover(name) || (depth == 1 && text_equal(name, OWN_FOLDER)))
            return false;
    }
    return depth > 1 && depth <= TREE_DEPTH_LIMIT;
}

void location_close(struct location *location) {
    close_descriptor(&location->folder);
}

static bool open_location(struct location *location, int volume, const char *key, bool is_aside,
                          bool create) {
    location_close(location);
    *location = (struct location){.is_aside = is_aside};
    if (is_aside) {
        sha256_hex(location->name, key, strlen(key));
        location->folder = open_own_folder(volume, key, ASIDE_FOLDER, create);
    } else {
        autofree char *parent = path_parent(key);
        snprintf(location->name, sizeof location->name, "%s", basename(key));
        location->folder = open_folder(volume, parent, create);
    }
    return location->folder >= 0;
}

bool location_find(struct location *location, int volume, const char *key, struct error *error) {
    for (int is_aside = !has_plain_name(key); is_aside <= 1; is_aside++) {
        struct stat status;
        bool is_there = open_location(location, volume, key, is_aside, false) &&
                        fstatat(location->folder, location->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        if (!is_there && !is_absence(errno))
            return store_fail_errno(error, "cannot look at the claim");
        if (is_there && S_ISREG(status.st_mode)) {
            location->status = status;
            break;
        }
    }
    return true;
}

// A folder with nothing in it, as a crash can leave, gives way.
static bool make_plain_location(struct location *location, int volume, const char *key) {
    return open_location(location, volume, key, false, true) &&
           (unlinkat(location->folder, location->name, AT_REMOVEDIR) == 0 || errno == ENOENT);
}

bool location_make(struct location *location, int volume, const char *key, struct error *error) {
    errno = ENOENT;
    if (has_plain_name(key) && make_plain_location(location, volume, key))
        return true;
    if ((is_absence(errno) || errno == ENOTEMPTY || errno == EEXIST) &&
        open_location(location, volume, key, true, true)) {
        autofree char *name = text_format("%s" KEY_ENDING, location->name);
        if (write_synced(location->folder, name, key, strlen(key)))
            return true;
    }
    return store_fail_errno(error, "cannot make its folder");
}

bool read_aside_keys(int volume, const char *key, struct texts *keys, struct error *error) {
    autoclose int folder = open_own_folder(volume, key, ASIDE_FOLDER, false);
    autotexts names = {0};
    if (folder < 0 || !read_names(folder, &names))
        return is_absence(errno) || store_fail_errno(error, "cannot list the claim");
    autofree char *job = text_copy_bytes(key, strcspn(key, "/") + 1);
    FOR_EACH (name, names) {
        autofree char *key_file = text_format("%s" KEY_ENDING, *name);
        autobuffer spelling = {0};
        if (text_ends_with(*name, KEY_ENDING))
            continue;
        if (!tree_read(folder, key_file, &spelling, OBJECT_KEY_LIMIT, error) &&
            error->code != STORE_NOT_FOUND)
            return false;
        if (text_starts_with(spelling.data, job)) // unless someone has renamed the job's folder
            texts_append(keys, spelling.data);
    }
    return true;
}

static void forget_key(const struct location *aside) {
    autofree char *name = text_format("%s" KEY_ENDING, aside->name);
    unlinkat(aside->folder, name, 0);
}

static void remove_empty_folders(int volume, const char *key) {
    autofree char *path = path_parent(key);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        autoclose int parent = open_folder(volume, path, false);
        if (parent < 0 || unlinkat(parent, slash + 1, AT_REMOVEDIR) != 0)
            return;
    }
}

// As when a file has given way to a folder of its name, whose files were stored first.
static void hand_name_on(int volume, const char *freed) {
    autotexts keys = {0};
    struct error ignored;
    read_aside_keys(volume, freed, &keys, &ignored);
    FOR_EACH (key, keys) {
        autolocation aside = {-1}, plain = {-1};
        if (has_plain_name(*key) && (path_is_within(*key, freed) || path_is_within(freed, *key)) &&
            open_location(&aside, volume, *key, true, false) && make_plain_location(&plain, volume, *key) &&
            renameat(aside.folder, aside.name, plain.folder, plain.name) == 0 &&
            sync_descriptor(plain.folder))
            forget_key(&aside);
    }
}

void location_tidy(const struct location *location, int volume, const char *key) {
    if (location->is_aside) {
        forget_key(location);
        return;
    }
    remove_empty_folders(volume, key);
    if (!text_starts_with(strchr(key, '/'), "/.ffdl/")) // the helpers' own names never clash
        hand_name_on(volume, key);
}
