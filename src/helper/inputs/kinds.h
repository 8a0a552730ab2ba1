// How each kind of source is loaded, and what the kinds share.
#pragma once

#include <ffdl/files/list.h>
#include <ffdl/helper/inputs.h>
#include <ffdl/store/listing.h>

bool unpack_input(struct storage *storage, const struct load *load, int folder, const char *name,
                  struct error *error);
bool copy_from_volume(struct storage *storage, const struct load *load, struct error *error);
bool copy_from_repository(struct storage *storage, const struct load *load, struct error *error);
bool copy_from_web(struct storage *storage, const struct load *load, struct error *error);
// If a source lies in a job's results, gives its copy their links, empty folders, execute bits and times.
bool apply_results_attributes(struct storage *storage, const struct load *load, struct error *error);

#define ARCHIVE_FOLDER "storage-archive" // in the state folder, for a download that is to be unpacked

// ---- pins.c

// Waits for the operator's first call. Gives "" if the input has no pin yet.
bool pin_find(struct storage *storage, const char *input, char pin[COMMIT_SIZE], struct error *error);
// Waits for the operator's choice, which may be another pod's; or "", if it pins no such source.
bool pin_propose(struct storage *storage, const struct load *load, char pin[COMMIT_SIZE],
                 struct error *error);
bool operator_pins_content(const struct storage *storage);

// ---- bucket_listing.c

// The objects of an input in a bucket. They are asked for once, and gone through several times.
struct input_listing {
    struct storage *storage;
    const struct load *load;
    int64_t listed_at;
    struct object_store *bucket;
    bool is_pinned; // so an object that has changed is not simply to be listed again

    struct file_list list;
    int64_t objects, files;       // only the first counts folder markers
    int64_t newest;               // the latest time of an object
    char digest[SHA256_HEX_SIZE]; // of all but the times
};

// Fills a listing, which has its first four members, with the objects that the job is to get.
bool list_input(struct input_listing *listing, struct error *error);

// ---- bucket_fetch.c: from a bucket to a folder

#define DATA_CHANGED_REMEDY \
    "Submit a new job for the new data, or on S3 put back what was there. A job can go on with " \
    "old versions if the bucket keeps them, and its keys may list and read them " \
    "(s3:ListBucketVersions, s3:GetObjectVersion)"

// Downloads what is missing or out of date.
bool fetch_objects(struct input_listing *listing, int root, struct error *error);
bool link_or_copy(struct storage *storage, int from, int to, const char *path, struct error *error);
// Gives the folder what is current in the load's, by hard links where the volume has them.
bool fetch_links(struct input_listing *listing, int to, struct error *error);
// Removes what the listing lacks, unless it came after `listed_at`: then another job knows better.
bool fetch_drop_others(struct input_listing *listing, struct error *error);

// ---- cache.c

void cache_hold(struct storage *storage, const char *folder);
void cache_tidy(struct input_listing *listing);
// Fills the job's snapshot, by way of the shared copy.
bool cache_fetch_snapshot(struct input_listing *listing, struct error *error);
// Makes one file serve both the snapshot, which has it, and the shared copy.
bool cache_share_file(struct storage *storage, const struct load *load, int snapshot, const char *name,
                      const char *sha256, struct error *error);
bool sum_file(struct storage *storage, int folder, const char *name, char sha256[SHA256_HEX_SIZE],
              struct error *error);
bool cache_has_file(struct storage *storage, int folder, const char *name, const char *sha256);
