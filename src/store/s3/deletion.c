// Deletes many keys in one request where it can, and otherwise each in its own.
#include <ffdl/store/s3.h>
#include <ffdl/store/s3/client.h>

#include <stdlib.h>
#include <string.h>

#define FEWEST_TOGETHER 16 // fewer go as fast side by side
#define MOST_TOGETHER 1000 // S3's limit

// Keeps one slot busy, for as long as there are keys.
static bool advance_deletion(struct s3_bucket *bucket, struct s3_call *call, const struct texts *keys,
                             size_t *next, struct error *error) {
    while (call->key || *next < keys->count) {
        if (!call->key)
            *call = (struct s3_call){bucket, "delete", "DELETE", keys->items[(*next)++]};
        enum io_progress progress = s3_call_advance(call, error);
        if (progress == IO_WAITING)
            break;
        if (progress == IO_FAILED && error->code != STORE_NOT_FOUND)
            return false;
        s3_call_clear(call);
        call->key = NULL;
    }
    return true;
}

static bool delete_singly(struct s3_bucket *bucket, const struct texts *keys, struct error *error) {
    size_t slots = LESSER(keys->count, POOL_CONNECTIONS / 2), next = 0;
    autofree struct s3_call *calls = allocate((slots + 1) * sizeof *calls);
    bool working = true;
    for (bool waiting = true; working && waiting;) {
        waiting = false;
        for (size_t i = 0; working && i < slots; i++) {
            working = advance_deletion(bucket, &calls[i], keys, &next, error);
            waiting |= calls[i].key != NULL;
        }
        if (working && waiting)
            working = pool_run(&bucket->pool, true, error);
    }
    for (size_t i = 0; i < slots; i++)
        s3_call_clear(&calls[i]);
    return working;
}

// XML cannot carry every key, and a store may tidy one as a path.
static bool is_plain(const char *key) {
    return *key && *key != '/' && strlen(key) <= OBJECT_KEY_LIMIT && !text_contains(key, "//") &&
           !text_contains(key, "./") &&
           !key[strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-=")];
}

// The store's answer is final, since single requests tell best what became of each key.
static enum io_progress advance_together(struct s3_call *call, struct error *error) {
    if (call->exchange.state != EXCHANGE_ENDED || !exchange_arrived(&call->exchange, error) ||
        exchange_status(&call->exchange) != 200)
        return s3_call_advance(call, error);
    backoff_end(&call->backoff, &call->bucket->pool, true);
    return s3_reply_check(call, error) ? IO_DONE : IO_FAILED;
}

static bool delete_together(struct s3_bucket *bucket, const struct texts *keys, struct error *error) {
    if (keys->count < FEWEST_TOGETHER || bucket->lacks_joint_deletion)
        return delete_singly(bucket, keys, error);
    autobuffer list = {0};
    buffer_append_text(&list,
                       "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"><Quiet>true</Quiet>");
    FOR_EACH (key, *keys)
        buffer_printf(&list, "<Object><Key>%s</Key></Object>", *key);
    buffer_append_text(&list, "</Delete>");
    unsigned char md5[MD5_SIZE];
    etag_md5(md5, list.data, list.length);
    autocall call = {bucket,
                     "delete",
                     "POST",
                     .subject = keys->items[0],
                     .query = "delete=",
                     .document = "DeleteResult",
                     .data = list.data,
                     .length = (int64_t)list.length,
                     .md5 = md5};
    enum io_progress progress;
    while ((progress = advance_together(&call, error)) == IO_WAITING)
        if (!pool_run(&bucket->pool, true, error))
            return false;
    if (progress == IO_DONE || error->code == STORE_OUTAGE)
        return progress == IO_DONE;
    bucket->lacks_joint_deletion = error->code == STORE_INVALID;
    return delete_singly(bucket, keys, error);
}

bool s3_delete_all(struct s3_bucket *bucket, const struct texts *keys, struct error *error) {
    autofree char **sorted = allocate((keys->count + 1) * sizeof *sorted);
    size_t plain = 0, odd = keys->count;
    FOR_EACH (key, *keys)
        sorted[is_plain(*key) ? plain++ : --odd] = *key;
    for (size_t done = 0; done < plain; done += MOST_TOGETHER)
        if (!delete_together(bucket, &(struct texts){sorted + done, LESSER(plain - done, MOST_TOGETHER)},
                             error))
            return false;
    return delete_singly(bucket, &(struct texts){sorted + odd, keys->count - odd}, error);
}
