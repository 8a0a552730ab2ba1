// Stores a file that the plugin sends, where only a pod reaches the store.
#include <ffdl/export.h>

#include <openssl/evp.h>
#include <unistd.h>

#define CHUNK_SIZE (256 * KIB)
#define NEWS_BYTES ((int64_t)MIB) // so that the plugin can tell a slow link from a dead one

static void free_digest(EVP_MD_CTX **digest) {
    EVP_MD_CTX_free(*digest);
}

static bool receive(int file, const struct export_request *request, const struct export_sink *sink,
                    struct error *error) {
    CLEANUP(free_digest) EVP_MD_CTX *digest = EVP_MD_CTX_new();
    EVP_DigestInit_ex(digest, EVP_sha256(), NULL);
    autofree char *chunk = reallocate(NULL, CHUNK_SIZE, 1);
    for (int64_t done = 0, length; done < request->size; done += length) {
        length = read(STDIN_FILENO, chunk, (size_t)LESSER((int64_t)CHUNK_SIZE, request->size - done));
        if (length <= 0)
            return store_fail(error, STORE_UNAVAILABLE, "the upload ended early");
        if (!file_write_all(file, chunk, (size_t)length))
            return store_fail_errno(error, "cannot write %s", request->paths.items[0]);
        EVP_DigestUpdate(digest, chunk, (size_t)length);
        if ((done + length) / NEWS_BYTES > done / NEWS_BYTES &&
            !EXPORT_TELL(sink, on_total, 1, done + length, error))
            return false;
    }
    unsigned char sum[EVP_MAX_MD_SIZE];
    char found[SHA256_HEX_SIZE];
    EVP_DigestFinal_ex(digest, sum, NULL);
    hex_encode(found, sum, SHA256_HEX_SIZE / 2);
    return text_equal(found, request->sha256) ||
           store_fail(error, STORE_WRONG_CHECKSUM, "the upload was damaged on its way");
}

// A bucket's client reads a file more than once, so that waits beside the lock.
bool export_put(struct object_store *store, const struct export_request *request,
                const struct export_sink *sink, struct error *error) {
    if (request->paths.count != 1 || !path_is_clean(request->paths.items[0]))
        return store_fail(error, STORE_INVALID, "an upload takes one path within the store");
    const char *key = request->paths.items[0];
    autofree char *top = store ? path_parent(text_or(request->lock_file, "")) : text_copy(request->volume);
    autofree char *path =
        store ? text_copy("upload") : path_join(text_or(request->folder, request->bucket.path), key);
    umask(002); // as the claim's server has it, and any helper can read it
    autoclose int root = tree_open_root(top, false, error);
    autotemp temp = {0};
    if (root < 0 || !temp_file_open(&temp, root, path, 0666, error) ||
        !receive(temp.descriptor, request, sink, error))
        return false;
    if (store)
        return object_store_transfer_one(
            store, OBJECT_UPLOAD, (struct object_item){key, request->size, .descriptor = temp.descriptor},
            NULL, NULL, error);
    return (fsync(temp.descriptor) == 0 || store_fail_errno(error, "cannot write %s", key)) &&
           temp_file_commit(&temp, 0, error);
}
