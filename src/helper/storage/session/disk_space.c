// Whether an input fits, before it is copied. A kubelet evicts pods well before a write would fail.
#include <ffdl/helper/storage/session.h>

#include <sys/statvfs.h>

#define LARGER_HOME "or give the job a workspace, or put the data on a claim or NFS, which is not copied"

// The state folder is an emptyDir.
static bool is_on_node_disk(const struct storage *storage, int folder) {
    struct stat own, state;
    return fstat(folder, &own) == 0 && stat(storage->options.state_dir, &state) == 0 &&
           own.st_dev == state.st_dev;
}

static bool fits_pod_limit(struct storage *storage, int64_t bytes, struct error *error) {
    struct disk_use *disk_use = &storage->disk_use;
    int64_t limit = storage->setup->disk_limit;
    disk_use->input_bytes = GREATER(disk_use->input_bytes, bytes);
    if (limit <= 0 || bytes <= limit - disk_use->earlier_bytes)
        return true;
    autofree char *size = text_from_bytes_count(bytes), *allowed = text_from_bytes_count(limit);
    autofree char *earlier = text_from_bytes_count(disk_use->earlier_bytes);
    autofree char *more =
        disk_use->earlier_bytes ? text_format(", of which other data takes %s", earlier) : NULL;
    return store_fail(
        error, STORE_FILE_ERROR,
        "it needs %s of disk space, and resources.ephemeralStorage is %s%s. Raise that, " LARGER_HOME, size,
        allowed, text_or(more, ""));
}

// A kubelet that runs pods on a fuller disk evidently keeps less free.
static int64_t kubelet_reserve(const struct storage *storage, int64_t capacity, int64_t available) {
    int64_t reserve = capacity / 100 * storage->setup->disk_reserve_percent;
    return reserve < available ? reserve : 0;
}

static int64_t bytes_of(const struct statvfs *disk, fsblkcnt_t blocks) {
    int64_t bytes;
    return __builtin_mul_overflow(blocks, disk->f_frsize, &bytes) ? INT64_MAX : bytes;
}

bool disk_has_room(void *context, int folder, int64_t bytes, struct error *error) {
    struct storage *storage = context;
    struct disk_use *disk_use = &storage->disk_use;
    bool is_on_node = is_on_node_disk(storage, folder);
    if (is_on_node && disk_use->is_in_pod && !fits_pod_limit(storage, bytes, error))
        return false;
    struct statvfs disk;
    if (fstatvfs(folder, &disk) != 0 || disk.f_blocks == 0) // some FUSE file systems do not say
        return true;
    int64_t capacity = bytes_of(&disk, disk.f_blocks);
    int64_t available = bytes_of(&disk, is_on_node ? disk.f_bavail : disk.f_bfree);
    int64_t reserve = is_on_node ? kubelet_reserve(storage, capacity, available) : 0;
    if (bytes <= available - reserve)
        return true;
    disk_use->may_come = disk_use->is_in_pod || bytes <= capacity - reserve;
    autofree char *size = text_from_bytes_count(bytes), *left = text_from_bytes_count(available);
    autofree char *whole = text_from_bytes_count(capacity), *kept = text_from_bytes_count(reserve);
    autofree char *less =
        reserve ? text_format(", of which the kubelet keeps %s (the chart's helper.diskReservePercent)", kept)
                : NULL;
    return store_fail(
        error, STORE_FILE_ERROR, "it needs %s of disk space, and the %s of %s has %s free%s. %s", size,
        disk_use->is_in_pod ? "node's disk" : "volume", whole, left, text_or(less, ""),
        disk_use->is_in_pod
            ? "Set resources.ephemeralStorage, so that a node with that much is chosen; " LARGER_HOME
            : "Free some space, or use a larger volume or workspace");
}

int64_t disk_growth(int folder, const char *path, int64_t size) {
    struct stat old;
    bool is_there = tree_stat(folder, path, &old, &(struct error){0}) && S_ISREG(old.st_mode);
    return size - (is_there ? old.st_size : 0);
}
