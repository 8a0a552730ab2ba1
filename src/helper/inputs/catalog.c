#include "catalog.h"

#include <ffdl/helper/storage/session/paths.h>
#include <ffdl/store/s3.h>

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

enum { KEY, PATH, ETAG, SIZE, MODIFIED, TEXT_COUNT };

#define SIZE_LIMIT ((int64_t)1 << 50)

static bool fail_to_write(struct error *error) {
    error_from_errno(error, "cannot keep a listing in the helper's state folder");
    error->code = STORE_DISK_FULL;
    return false;
}

bool catalog_begin(struct catalog *catalog, const char *folder, struct error *error) {
    autofree char *path = text_format("%s/storage-listing", folder);
    catalog_free(catalog);
    catalog->file = fopen(path, "w+e");
    return (catalog->file && unlink(path) == 0) || fail_to_write(error);
}

bool catalog_add(void *catalog, const struct s3_object *object, struct error *error) {
    // The results of another job are a source too.
    if (path_is_within(object->path, NOTES_FOLDER))
        return true;
    return fprintf(((struct catalog *)catalog)->file, "%s%c%s%c%s%c%" PRId64 "%c%" PRId64 "%c", object->key,
                   0, object->path, 0, text_or(object->etag, ""), 0, object->size, 0, object->modified,
                   0) > 0 ||
           fail_to_write(error);
}

bool catalog_append_bytes(void *catalog, const void *data, size_t length, struct error *error) {
    return fwrite(data, 1, length, ((struct catalog *)catalog)->file) == length || fail_to_write(error);
}

static bool read_text(FILE *file, char text[OBJECT_KEY_LIMIT + 1]) {
    for (size_t length = 0; length <= OBJECT_KEY_LIMIT; length++) {
        int letter = getc_unlocked(file);
        text[length] = (char)letter;
        if (letter <= 0)
            return letter == 0;
    }
    return false;
}

static bool read_object(struct catalog *catalog) {
    for (size_t i = 0; i < TEXT_COUNT; i++)
        if (!read_text(catalog->file, catalog->texts[i]))
            return false;
    struct s3_object *object = &catalog->current;
    *object = (struct s3_object){catalog->texts[KEY], catalog->texts[PATH], catalog->texts[ETAG],
                                 .is_folder = text_ends_with(catalog->texts[KEY], "/")};
    return text_to_integer(catalog->texts[SIZE], &object->size) && object->size >= 0 &&
           object->size < SIZE_LIMIT && text_to_integer(catalog->texts[MODIFIED], &object->modified) &&
           object->modified > -SIZE_LIMIT && object->modified < SIZE_LIMIT;
}

bool catalog_seal(struct catalog *catalog, struct error *error) {
    if (fflush(catalog->file) != 0)
        return fail_to_write(error);
    off_t length = ftello(catalog->file), read = 0;
    rewind(catalog->file);
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    EVP_DigestInit(hash, EVP_sha256());
    for (; read < length && read_object(catalog); catalog->objects++) {
        for (size_t i = 0; i < TEXT_COUNT; i++) {
            size_t size = strlen(catalog->texts[i]) + 1;
            EVP_DigestUpdate(hash, catalog->texts[i], i == MODIFIED ? 0 : size);
            read += (off_t)size;
        }
        catalog->files += !catalog->current.is_folder;
        catalog->newest = GREATER(catalog->newest, catalog->current.modified);
    }
    unsigned char digest[SHA256_HEX_SIZE / 2];
    EVP_DigestFinal(hash, digest, NULL);
    EVP_MD_CTX_free(hash);
    hex_encode(catalog->digest, digest, sizeof digest);
    return read == length ||
           store_fail(error, STORE_INVALID, "the listing is damaged, or has a key of over %d bytes",
                      OBJECT_KEY_LIMIT);
}

void catalog_rewind(struct catalog *catalog) {
    catalog->is_broken |= fseeko(catalog->file, 0, SEEK_SET) != 0;
    catalog->position = 0;
}

const struct s3_object *catalog_next(struct catalog *catalog) {
    if (catalog->is_broken || catalog->position == catalog->objects)
        return NULL;
    catalog->position++;
    catalog->is_broken = !read_object(catalog);
    return catalog->is_broken ? NULL : &catalog->current;
}

const struct s3_object *catalog_first(struct catalog *catalog) {
    catalog_rewind(catalog);
    return catalog_next(catalog);
}

bool catalog_was_read(const struct catalog *catalog, struct error *error) {
    return !catalog->is_broken ||
           store_fail(error, STORE_FILE_ERROR, "cannot read the listing back from the helper's state folder");
}

void catalog_free(struct catalog *catalog) {
    if (catalog->file)
        fclose(catalog->file);
    *catalog = (struct catalog){catalog->bucket, catalog->prefix, catalog->is_pinned};
}
