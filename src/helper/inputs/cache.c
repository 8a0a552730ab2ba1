// Copies of data that jobs share on a workspace. Files land by rename, so a hard link keeps a file as it was,
// and a pinned job reads a snapshot of such links. Learners that read the copy itself share a lock on
// "<folder>.lock", and a loader drops files, or with a snapshot changes any, only if it gets that alone.
#include "kinds.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <unistd.h>

#define TIDY_FILE_LIMIT 1000000 // bounds the table of what to keep

// A file, because NFS keeps the lock of a folder to one machine.
static int open_lock(const char *folder) {
    autofree char *path = text_format("%s.lock", folder);
    char name[NAME_MAX + 1];
    autoclose int parent = tree_open_parent(TREE_TOP, path, false, name, &(struct error){0});
    return parent < 0 ? -1 : openat(parent, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
}

// The lock stays open for as long as the helper runs.
void cache_hold(struct storage *storage, const char *folder) {
    struct error ignored;
    int lock = open_lock(folder);
    while (flock(lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           storage_pause(storage, 100, &ignored))
        continue;
}

static void drop_others(struct input_listing *listing) {
    struct error error;
    if (listing->files > TIDY_FILE_LIMIT)
        log_info("keeping files that are gone from the source: the copy is too large", "input",
                 listing->load->what);
    else if (!fetch_drop_others(listing, &error))
        log_warning("cannot drop files that are gone from the source", "cause", error.message);
}

void cache_tidy(struct input_listing *listing) {
    autoclose int lock = open_lock(listing->load->shared);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        drop_others(listing);
    else
        log_info("keeping files that are gone from the source: the copy may be in use", "input",
                 listing->load->what);
}

// Waits for another loader, which saves a download, but not for learners. Sets *is_free unless there are any,
// or the volume has no locks to tell by.
static bool await_copy(struct storage *storage, int lock, bool *is_free, struct error *error) {
    while (!(*is_free = flock(lock, LOCK_EX | LOCK_NB) == 0) && errno == EWOULDBLOCK) {
        if (flock(lock, LOCK_SH | LOCK_NB) == 0) {
            *is_free = flock(lock, LOCK_EX | LOCK_NB) == 0; // the other loader may just have left
            break;
        }
        if (!storage_pause(storage, 100, error))
            return false;
    }
    return true;
}

static bool fill_and_link(struct input_listing *listing, int snapshot, struct error *error) {
    autoclose int lock = open_lock(listing->load->shared);
    bool is_free;
    if (!await_copy(listing->storage, lock, &is_free, error))
        return false;
    if (is_free)
        drop_others(listing);
    return (!is_free || fetch_objects(listing, listing->load->to, error)) &&
           fetch_links(listing, snapshot, error);
}

bool cache_fetch_snapshot(struct input_listing *listing, struct error *error) {
    autoclose int snapshot = open_folder_safely(listing->load->snapshot, true, error);
    // The last step checks each link, since a loader of an earlier release replaces files with no lock.
    return snapshot >= 0 && fill_and_link(listing, snapshot, error) &&
           fetch_objects(listing, snapshot, error);
}

bool cache_share_file(struct storage *storage, const struct load *load, int snapshot, const char *name,
                      const char *sha256, struct error *error) {
    autoclose int lock = open_lock(load->shared);
    bool is_free;
    if (!await_copy(storage, lock, &is_free, error))
        return false;
    if (!cache_has_file(storage, load->to, name, sha256))
        return !is_free || link_or_copy(storage, snapshot, load->to, name, error);
    return link_or_copy(storage, load->to, snapshot, name, error) &&
           (cache_has_file(storage, snapshot, name, sha256) ||
            store_fail(error, STORE_CHANGED, "another job has just replaced %s", name));
}

bool sum_file(struct storage *storage, int folder, const char *name, char sha256[SHA256_HEX_SIZE],
              struct error *error) {
    autoclose int file = tree_open_file(folder, name, NULL, error);
    if (file < 0)
        return false;
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    EVP_DigestInit(hash, EVP_sha256());
    char chunk[64 * KIB];
    ssize_t length = -1;
    while (storage_goes_on(storage, error) && (length = read(file, chunk, sizeof chunk)) > 0)
        EVP_DigestUpdate(hash, chunk, (size_t)length);
    unsigned char digest[SHA256_HEX_SIZE / 2];
    EVP_DigestFinal(hash, digest, NULL);
    EVP_MD_CTX_free(hash);
    hex_encode(sha256, digest, sizeof digest);
    return length == 0 ||
           (storage_goes_on(storage, error) && store_fail(error, STORE_FILE_ERROR, "cannot read %s", name));
}

bool cache_has_file(struct storage *storage, int folder, const char *name, const char *sha256) {
    struct error ignored;
    char found[SHA256_HEX_SIZE];
    return !text_is_empty(sha256) && sum_file(storage, folder, name, found, &ignored) &&
           strcasecmp(found, sha256) == 0;
}
