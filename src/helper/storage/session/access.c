// Tries the keys of the results' bucket before training: they must do enough, and not too much.
#include <ffdl/helper/storage/session/metadata.h>

#include <stdlib.h>

// It is no namespace's name, and begins as ours does, since a policy may have lost its slash.
#define NEIGHBOUR_SUFFIX "-ffdl.check"
#define PROBE_LIMIT KIB

// Some stores take one write a second to a key, so each pod has its own.
static char *probe_name(const struct storage *storage) {
    bool is_first = text_equal(storage->pod, "learner-1") || !runs_command(storage);
    return is_first ? text_copy("job") : text_format("probes/%s", storage->pod);
}

// A policy that demands a header refuses as any other does, so only a write with that header can tell.
static bool explain_encryption(struct storage *storage, struct error *error) {
    static const char *const types[] = {"AES256", "aws:kms"};
    struct source source = storage->setup->results; // borrows its texts
    if (source.kind != SOURCE_S3 || source.s3.encryption || error->code != STORE_DENIED)
        return false;
    autofree char *key = text_format(METADATA_FOLDER "/probes/%s.json", storage->pod);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct error refusal;
        source.s3.encryption = (char *)types[i];
        autostore *store = source_open_store(storage, &source, source.path, &refusal);
        if (store && STORE_CALL(store, put, key, "{}", 2, NULL, &refusal))
            return store_fail(
                error, STORE_INVALID,
                "the bucket takes only objects that ask for encryption; set encryption: {type: %s} "
                "beside its name",
                types[i]);
    }
    if (!text_contains(error->message, "AccessDenied"))
        return false;
    autofree char *cause = text_copy(error->message);
    return store_fail(error, STORE_DENIED, "%s. If it demands one KMS key, name that in encryption.kmsKeyId",
                      cause);
}

// A KMS key may encrypt and yet refuse to decrypt, which large uploads and restarts need.
static bool write_and_read(struct storage *storage, struct error *error) {
    autofree char *name = probe_name(storage);
    autojson *read_back = NULL;
    if (!metadata_write(storage, METADATA_IN_BUCKET, name,
                        JSON_OBJECT({"trainingId", json_text(storage->setup->training_id)}), error))
        return explain_encryption(storage, error);
    return metadata_read(storage, METADATA_IN_BUCKET, name, &read_back, error);
}

struct boundary {
    char *own; // the namespace's folder
    const char *tried;
};

// Only a refusal passes.
static bool is_refused(const struct boundary *boundary, const char *verb, bool has_worked,
                       struct error *error) {
    if (!has_worked && error->code == STORE_DENIED)
        return true;
    if (!has_worked)
        return error_wrap(error, "cannot tell whether its keys reach other namespaces' results");
    return store_fail(
        error, STORE_INVALID,
        "its keys can also %s %s/, and so reach other namespaces' results. Ask an administrator to "
        "narrow them to %s/, or to set defaultResults.namespacesTrustEachOther in the chart",
        verb, boundary->tried, boundary->own);
}

static bool stop_at_first(void *context, const struct object *object, struct error *error) {
    (void)object;
    *(bool *)context = true;
    return store_fail(error, STORE_CANCELLED, "one object is enough");
}

static bool may_list(struct object_store *store, struct error *error) {
    bool has_seen = false;
    return STORE_CALL(store, list, "", stop_at_first, &has_seen, error) || has_seen;
}

static bool cannot_use(const struct boundary *boundary, struct object_store *store, const char *key,
                       struct error *error) {
    autotexts keys = {0};
    texts_append(&keys, key);
    bool has_written = STORE_CALL(store, put, key, "", 0, NULL, error);
    if (has_written)
        STORE_CALL(store, remove, &keys, &(struct error){0});
    autobuffer content = {0};
    return is_refused(boundary, "write", has_written, error) &&
           is_refused(boundary, "list", may_list(store, error), error) &&
           is_refused(boundary, "read",
                      STORE_CALL(store, get, key, &content, PROBE_LIMIT, error) ||
                          error->code == STORE_NOT_FOUND,
                      error) &&
           is_refused(boundary, "delete", STORE_CALL(store, remove, &keys, error), error);
}

static bool keys_are_narrow(struct storage *storage, struct error *error) {
    const struct source *results = &storage->setup->results;
    autofree char *own = path_parent(results->path), *above = path_parent(own);
    autofree char *beside = text_format("%s" NEIGHBOUR_SUFFIX, own);
    autostore *of_all = source_open_store(storage, results, above, error);
    if (!of_all || !is_refused(&(struct boundary){own, above}, "list", may_list(of_all, error), error))
        return false;
    autostore *of_neighbour = source_open_store(storage, results, beside, error);
    return of_neighbour && cannot_use(&(struct boundary){own, beside}, of_neighbour, storage->pod, error);
}

bool bucket_check(struct storage *storage, struct error *error) {
    return write_and_read(storage, error) &&
           (!storage->setup->needs_narrow_keys || keys_are_narrow(storage, error));
}
