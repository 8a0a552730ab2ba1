// Where on the volume an object lies, and the steps that all writes share.
#pragma once

#include <ffdl/claim/volume.h>

#include <pthread.h>

// In each job's folder. No key's plain name is below it.
#define OWN_FOLDER ".ffdl-store"
#define NOTES_FOLDER "notes"     // each object's checksum and label
#define ASIDE_FOLDER "aside"     // the objects that cannot have their plain names
#define UPLOADS_FOLDER "uploads" // files and uploads on their way to a name
#define RANDOM_NAME_SIZE 33

// ---- folders.c. These give -1 or false, and set errno.

bool is_absence(int number); // or that something else is in the way
int open_folder(int volume, const char *path, bool create);
int open_own_folder(int volume, const char *key, const char *name, bool create); // of the key's job
bool sync_descriptor(int descriptor);
bool write_synced(int folder, const char *name, const void *data, size_t length);
bool read_link(int folder, const char *name, char *target, size_t size);
bool read_names(int folder, struct texts *names);
void choose_random_name(char name[RANDOM_NAME_SIZE]);

// A job's lock covers its names, for a moment. A key's covers a whole change, and is taken first.
pthread_mutex_t *lock_job(const char *key);
pthread_mutex_t *lock_of_key(const char *key);
pthread_mutex_t *lock(pthread_mutex_t *mutex);
void unlock(pthread_mutex_t **mutex); // harmless on NULL
#define autolock CLEANUP(unlock) __attribute__((unused)) pthread_mutex_t

// ---- locations.c. The caller has the job's lock.

struct location {
    int folder;
    char name[NAME_MAX + 1];
    bool is_aside;
    struct stat status; // all zero if nothing is there
};

#define autolocation CLEANUP(location_close) struct location

bool has_plain_name(const char *key);
bool location_find(struct location *location, int volume, const char *key,
                   struct error *error); // true if absent too
bool location_make(struct location *location, int volume, const char *key,
                   struct error *error);                                          // for an absent key
void location_tidy(const struct location *location, int volume, const char *key); // after a deletion
void location_close(struct location *location);
bool read_aside_keys(int volume, const char *key, struct texts *keys, struct error *error); // of its job

// ---- objects.c

void format_etag(char etag[VOLUME_ETAG_SIZE], const struct stat *status);

// A whole file among the uploads.
struct draft {
    int folder;
    const char *name;
    int descriptor;
    const char *source, *source_etag; // of a copy
};

bool draft_seal(const struct draft *draft, struct error *error); // gives it its time, and syncs it
bool draft_commit(const struct draft *draft, int volume, struct volume_write *write, struct error *error);

// ---- content.c

// With no file, it only reads the body.
bool write_body(int file, int64_t offset, const struct volume_body *body, struct error *error);
