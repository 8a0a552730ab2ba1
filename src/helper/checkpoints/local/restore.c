// Makes the folders hold a generation. A pod keeps the files that it has, and fetches the rest.
#include <ffdl/helper/checkpoints/local/files.h>
#include <ffdl/helper/storage/session/paths.h>

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct restoring {
    struct checkpoints *self;
    struct listing *wanted; // is_fresh marks what is in place
    struct texts unwanted;
    size_t next;
    char *key;
    char *path;
};

static void run_free(struct restoring *run) {
    texts_free(&run->unwanted);
    free(run->key);
    free(run->path);
}

static bool has_content(const struct listing *listing, const char *folder) {
    size_t at = listing_seek(listing, folder);
    return at < listing->count && path_is_within(listing->items[at].path, folder) &&
           !text_equal(listing->items[at].path, folder);
}

// A log keeps the rows that it has gained since.
static bool is_in_place(const struct checkpoints *self, const struct entry *found,
                        const struct entry *wanted) {
    if ((found->mode & S_IFMT) != (wanted->mode & S_IFMT))
        return false;
    if (!S_ISREG(found->mode))
        return text_equal(found->link, wanted->link);
    const struct entry *known = listing_find(&self->tracker.files, found->path);
    bool was_another_rank =
        self->setup->takes_ranks && !is_shared(self) && self->tracker.rank != self->news.rank;
    return (entry_is_log(found) && found->size > wanted->size && !was_another_rank) ||
           (known && known->version == found->version && *known->checksum &&
            text_equal(known->checksum, wanted->checksum));
}

static bool compare_entry(void *context, const struct entry *found, int64_t changed, struct error *error) {
    (void)changed;
    struct restoring *run = context;
    struct entry *wanted = listing_find(run->wanted, found->path);
    const char *last = run->unwanted.count ? run->unwanted.items[run->unwanted.count - 1] : NULL;
    if (wanted && is_in_place(run->self, found, wanted))
        wanted->is_fresh = true;
    else if (!(S_ISDIR(found->mode) && has_content(run->wanted, found->path)) &&
             !(last && path_is_within(found->path, last)))
        texts_append(&run->unwanted, found->path);
    return goes_on(run->self, error);
}

static const char *locate(struct restoring *run, const char *name) {
    free(run->path);
    return run->path = folders_locate(&run->self->folders, name);
}

static bool next_download(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct restoring *run = context;
    while (!item->key && run->next < run->wanted->count) {
        const struct entry *entry = &run->wanted->items[run->next++];
        if (entry->is_fresh || !S_ISREG(entry->mode))
            continue;
        free(run->key);
        run->key = entry_key(entry);
        *item = (struct object_item){run->key, entry->size, .path = locate(run, entry->path)};
    }
    return true;
}

static bool make_folders_and_links(struct restoring *run, struct error *error) {
    FOR_EACH (entry, *run->wanted) {
        if (entry->is_fresh || S_ISREG(entry->mode))
            continue;
        const char *path = locate(run, entry->path);
        if (entry->link ? !tree_link(TREE_TOP, path, entry->link, error)
                        : !tree_make_folder(TREE_TOP, path, error))
            return false;
    }
    return true;
}

// Scripts find their newest checkpoint by these times. What the command's user owns keeps those that it has.
static void set_attributes(struct restoring *run, const struct entry *entry) {
    char name[NAME_MAX + 1];
    struct error ignored;
    autoclose int parent = tree_open_parent(TREE_TOP, locate(run, entry->path), false, name, &ignored);
    if (parent < 0)
        return;
    autoclose int descriptor = entry->link || entry->is_fresh
                                   ? -1
                                   : openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0)
        set_widened_mode(descriptor, entry->mode & ACCESSPERMS, S_ISDIR(entry->mode), entry->mode & 0111,
                         !run->self->folders.keeps_modes);
    struct timespec modified = {entry->modified / 1000000000, llabs(entry->modified % 1000000000)};
    utimensat(parent, name, (struct timespec[]){modified, modified}, AT_SYMLINK_NOFOLLOW);
}

static char *locate_for_ring(const void *folders, const char *name) {
    return folders_locate(folders, name);
}

// `ring` is optional.
static bool restore(struct checkpoints *self, struct object_store *store, const struct ring *ring,
                    struct listing *wanted, struct error *error) {
    CLEANUP(run_free) struct restoring run = {self, wanted};
    // One that has no root is of checkpoint.paths that the job no longer has.
    FOR_EACH (entry, *wanted)
        if (!locate(&run, entry->path))
            entry_drop(entry);
    listing_compact(wanted);
    if (!folders_scan(&self->folders, false, compare_entry, &run, error))
        return false;
    FOR_EACH (name, run.unwanted)
        if (!tree_remove(TREE_TOP, locate(&run, *name), error))
            return false;
    int64_t bytes = 0;
    FOR_EACH (entry, *wanted)
        bytes += entry->is_fresh ? 0 : entry->size;
    if (bytes > 0)
        self->host->announce(self->host->context, false, bytes);
    struct object_batch batch = {.next = next_download, .context = &run, .root = TREE_TOP};
    struct throttling before = throttling_before(bytes);
    if (!make_folders_and_links(&run, error) ||
        !(ring ? ring_fetch(ring, store, wanted, (struct locator){locate_for_ring, &self->folders}, error)
               : STORE_CALL(store, transfer, OBJECT_DOWNLOAD, &batch, error)))
        return false;
    warn_if_throttled(self, before, THROTTLED_RESTORE);
    for (const struct entry *entry = wanted->items + wanted->count; wanted->items && entry-- > wanted->items;)
        if (!entry->is_fresh || S_ISDIR(entry->mode))
            set_attributes(&run, entry);
    return true;
}

bool restore_files(struct checkpoints *self, struct object_store *store, struct listing *wanted,
                   struct error *error) {
    return restore(self, store, NULL, wanted, error);
}

struct ring ring_of(const struct checkpoints *self, const struct order *order) {
    return (struct ring){order, self->news.rank, self->options.offers, self->options.link,
                         self->host->observer};
}

bool restore_with_peers(struct checkpoints *self, const struct order *order, struct listing *wanted,
                        struct error *error) {
    struct ring ring = ring_of(self, order);
    return restore(self, self->history.store, self->news.pods > 1 && !is_shared(self) ? &ring : NULL, wanted,
                   error);
}

void hand_over_files(const struct checkpoints *self) {
    struct error error;
    if (!self->folders.keeps_modes && !ask_agent(self, FILES_ADOPT, -1, -1, NULL, NULL, &error))
        log_warning("restored checkpoints stay the helper's, though the command can write them", "cause",
                    error.message);
}

static bool remove_version(const struct checkpoints *self, const struct entry *entry) {
    autofree char *path = folders_locate(&self->folders, entry->path);
    char name[NAME_MAX + 1];
    struct error ignored;
    struct stat status;
    autoclose int parent = path ? tree_open_parent(TREE_TOP, path, false, name, &ignored) : -1;
    return parent >= 0 && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           version_of(entry->path, &status) == entry->version &&
           unlinkat(parent, name, S_ISDIR(entry->mode) ? AT_REMOVEDIR : 0) == 0;
}

// Another pod's deletions are no change that this pod has made, so its digests follow them.
bool prune_files(struct checkpoints *self, const struct generation *generation, int32_t cut,
                 struct error *error) {
    autolist kept = {0};
    if (!listing_fetch(self->history.store, generation, &kept, error))
        return false;
    struct listing *files = &self->tracker.files;
    for (struct entry *entry = files->items + files->count; files->items && entry-- > files->items;) {
        if (entry->cut > cut || listing_find(&kept, entry->path) || has_content(&kept, entry->path) ||
            live_files_is_exempt(&self->live, entry->path) || !remove_version(self, entry))
            continue;
        self->summary.digest -= entry_is_log(entry) ? 0 : entry->version;
        self->acceptance.digest -= entry_is_log(entry) ? 0 : entry->version;
        entry_drop(entry);
    }
    listing_compact(files);
    return saved_state_write(self, error);
}
