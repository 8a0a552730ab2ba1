#include "page.h"

#include <ffdl/store/s3.h>
#include <ffdl/store/s3/client.h>

#include <stdlib.h>
#include <string.h>

struct s3_listing {
    struct s3_bucket *bucket;
    char *prefix;
    enum s3_list_mode mode;
    struct s3_page page;
    size_t position;
    bool started, found_file;
    struct s3_object object;
};

struct s3_listing *s3_listing_open(struct object_store *bucket, const char *prefix, enum s3_list_mode mode) {
    struct s3_listing *listing = allocate(sizeof *listing);
    *listing = (struct s3_listing){bucket_of(bucket), s3_folder_prefix(prefix), mode};
    return listing;
}

void s3_listing_close(struct s3_listing **listing) {
    if (!*listing)
        return;
    s3_page_free(&(*listing)->page);
    free((*listing)->prefix);
    free(STEAL(*listing));
}

static bool accept_page(struct s3_call *call, struct error *error) {
    return s3_page_parse(call->exchange.owner, &call->exchange.reply, error);
}

static char *query_for_objects(const struct s3_listing *listing) {
    return URL_QUERY({"continuation-token", listing->page.next_token},
                     {"delimiter", listing->mode == S3_LIST_CHILDREN ? "/" : NULL}, {"encoding-type", "url"},
                     {"list-type", "2"}, {"max-keys", "1000"}, {"prefix", listing->prefix});
}

// With no slash after the prefix, so that the object which it names is among them.
static char *query_for_versions(const struct s3_listing *listing) {
    autofree char *name = path_trim_slashes(text_copy(listing->prefix));
    return URL_QUERY({"encoding-type", "url"}, {"key-marker", listing->page.next_token}, {"max-keys", "1000"},
                     {"prefix", name}, {"version-id-marker", text_or(listing->page.next_version, NULL)},
                     {"versions", ""});
}

static bool fetch_page(struct s3_listing *listing, struct error *error) {
    const char *token = listing->page.next_token;
    autofree char *query =
        listing->mode == S3_LIST_VERSIONS ? query_for_versions(listing) : query_for_objects(listing);
    CLEANUP(s3_page_free) struct s3_page page = {0};
    autocall call = {
        listing->bucket,        "list", .subject = listing->prefix, .query = query, .accept = accept_page,
        .exchange.owner = &page};
    if (!s3_call_finish(&call, error))
        return false;
    if (token && text_equal(token, page.next_token) &&
        text_equal(listing->page.next_version, page.next_version))
        return store_fail(error, STORE_INVALID, "cannot list s3://%s/%s: the store repeats a page",
                          listing->bucket->address.bucket, listing->prefix);
    s3_page_free(&listing->page);
    listing->page = page;
    page = (struct s3_page){0};
    listing->position = 0;
    listing->started = true;
    return true;
}

// NULL for a key that does not belong in the listing.
static const char *path_of(const struct s3_listing *listing, const char *key) {
    size_t length = strlen(listing->prefix);
    if (text_starts_with(key, listing->prefix))
        return text_or(key + length, NULL);
    if (listing->mode != S3_LIST_VERSIONS || strlen(key) + 1 != length ||
        !text_starts_with(listing->prefix, key))
        return NULL;
    return basename(key);
}

static bool next_listed(struct s3_listing *listing, const struct s3_object **object, struct error *error) {
    while (!*object) {
        if (listing->position == listing->page.entries.count) {
            if (listing->started && !listing->page.next_token)
                return true;
            if (!fetch_page(listing, error))
                return false;
            continue;
        }
        const struct s3_entry *entry = &listing->page.entries.items[listing->position++];
        const char *path = path_of(listing, entry->key);
        if (!path)
            continue;
        listing->object = (struct s3_object){entry->key,
                                             path,
                                             text_or(entry->etag, ""),
                                             entry->size,
                                             entry->modified,
                                             text_ends_with(entry->key, "/"),
                                             entry->version,
                                             entry->is_deleted};
        listing->found_file |= !listing->object.is_folder;
        *object = &listing->object;
    }
    return true;
}

static bool find_named_object(struct s3_listing *listing, struct error *error) {
    autofree char *key = text_copy_bytes(listing->prefix, strlen(listing->prefix) - 1);
    CLEANUP(s3_head_clear) struct s3_head head = {0};
    if (!s3_head_finish(&head, listing->bucket, key, error))
        return false;
    s3_page_free(&listing->page);
    struct s3_entry *entry = LIST_APPEND(listing->page.entries);
    *entry =
        (struct s3_entry){text_copy(key), text_copy(head.found.etag), head.found.size, head.found.modified};
    listing->object =
        (struct s3_object){entry->key, basename(entry->key), entry->etag, entry->size, entry->modified};
    listing->position = 1;
    listing->started = listing->found_file = true;
    return true;
}

bool s3_listing_next(struct s3_listing *listing, const struct s3_object **object, struct error *error) {
    *object = NULL;
    bool listed = next_listed(listing, object, error);
    // A public object can be readable in a bucket that cannot be listed.
    if (*object || listing->mode != S3_LIST_SOURCE || listing->found_file ||
        (!listed && error->code != STORE_DENIED))
        return listed;
    struct error absence = {STORE_NOT_FOUND};
    if (*listing->prefix && find_named_object(listing, &absence)) {
        *object = &listing->object;
        return true;
    }
    if (absence.code != STORE_NOT_FOUND && absence.code != STORE_DENIED)
        *error = absence;
    else if (listed)
        return store_fail(error, STORE_NOT_FOUND,
                          "s3://%s/%s holds no files; check the prefix, whose letter case matters",
                          listing->bucket->address.bucket, listing->prefix);
    return false;
}
