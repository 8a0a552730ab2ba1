// Gives up the unfinished uploads to a key, whoever began them.
#include "multipart.h"

#include <stdlib.h>

#define UPLOADS_LIMIT 100 // as asked for in max-uploads
#define REPLY_LIMIT MIB

struct search {
    const char *key;
    bool is_that_key;
    char *id;
    struct texts ids;
};

static void collect(void *context, const char *parent, const char *name, const char *text) {
    struct search *search = context;
    if (text_equal(parent, "Upload") && text_equal(name, "Key"))
        search->is_that_key = text_equal(text, search->key);
    else if (text_equal(parent, "Upload") && text_equal(name, "UploadId"))
        text_replace(&search->id, text);
    else if (text_equal(name, "Upload") && search->is_that_key && search->id &&
             search->ids.count < UPLOADS_LIMIT)
        texts_append(&search->ids, search->id);
}

// MinIO lists uploads only for a whole key, so each key takes a request.
bool multipart_abandon(struct s3_bucket *bucket, const char *key, struct error *error) {
    autofree char *query = URL_QUERY({"max-uploads", "100"}, {"prefix", text_or(key, "")}, {"uploads", ""});
    autocall listing = {bucket, "list the uploads to", .subject = key, .query = query,
                        .exchange = {.reply_limit = REPLY_LIMIT}};
    if (!s3_call_finish(&listing, error))
        return false;
    struct search search = {key};
    xml_read(&listing.exchange.reply, collect, &search);
    free(search.id);
    autotexts ids = search.ids;
    FOR_EACH (id, ids) {
        autofree char *of_upload = URL_QUERY({"uploadId", *id});
        autocall call = {bucket, "give up the upload to", "DELETE", key, .query = of_upload};
        if (!s3_call_finish(&call, error) && !text_equal(call.code, "NoSuchUpload"))
            return false;
    }
    return true;
}
