// Commits, listings and keys, which lie in a store that others can write to, and the rules that take them in.
#include "require.h"

#include "checkpoint/keys.h"

#include <ffdl/checkpoint/cuts.h>

#include <string.h>

static void read_commit(const char *text, size_t size) {
    struct error error;
    autocommit commit = {0};
    if (!commit_parse(&commit, text, size, &error))
        return;
    commit_choose(&commit, commit.pods, commit.deciders);
    commit_keep(&commit);
    REQUIRE(commit_head(&commit) && commit_least_save(&commit) >= 0);
    (void)commit_is_on_trial(&commit);
}

static void read_listing(const char *text, size_t size) {
    struct error error;
    autolist changes = {0};
    autolist files = {0};
    CLEANUP(listing_reader_free) struct listing_reader reader = {&changes};
    if (!listing_reader_take(&reader, text, size / 2, &error) ||
        !listing_reader_take(&reader, text + size / 2, size - size / 2, &error) ||
        !listing_reader_end(&reader, &error))
        return;
    FOR_EACH (entry, changes) {
        REQUIRE(*entry->path != '/' && !text_contains(entry->path, "/../"));
        if (entry->mode && entry->cut == 0)
            listing_add(&files, entry);
    }
    struct merge_outcome outcome = {0};
    listing_merge(&files, &changes, &(struct commit){.attempt = 1, .pods = 2}, &outcome);
    free(outcome.conflict);
    listing_select(&files, 1, false);
    // Nothing is restored twice, or through a link.
    for (size_t i = 1; i < files.count; i++)
        REQUIRE(path_order(files.items[i - 1].path, files.items[i].path) < 0 &&
                (S_ISDIR(files.items[i - 1].mode) ||
                 !path_is_within(files.items[i].path, files.items[i - 1].path)));
}

static void read_key(const char *text, size_t size) {
    autofree char *rest = text_copy_bytes(text, size), *key = text_format(OBJECTS_FOLDER "%s", rest);
    int64_t attempt, cut, same_attempt, same_cut;
    REQUIRE(!key_parse(rest, &attempt, &cut) || text_starts_with(rest, OBJECTS_FOLDER));
    if (!key_parse(key, &attempt, &cut))
        return;
    autofree char *written = object_key(attempt, cut, size);
    REQUIRE(key_parse(written, &same_attempt, &same_cut) && same_attempt == attempt && same_cut == cut);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_commit((const char *)data, size);
    read_listing((const char *)data, size);
    read_key((const char *)data, size);
    return 0;
}
