#include <ffdl/store/s3/client.h>

#define CORRECTION_LIMIT 4

bool s3_explain(const struct s3_bucket *bucket, const char *activity, const char *key, struct error *error) {
    return error_wrap(error, "cannot %s s3://%s/%.400s", activity, bucket->address.bucket, text_or(key, ""));
}

static enum s3_progress retry_or_fail(struct s3_call *call, struct error *error) {
    if (error->code == STORE_WRONG_CHECKSUM && ++call->checksum_failures < S3_CHECKSUM_TRIES)
        error->code = STORE_UNAVAILABLE;
    s3_explain(call->bucket, call->activity, text_or(call->subject, call->key), error);
    if (!backoff_schedule(&call->backoff, &call->exchange, &call->bucket->wire, error))
        return S3_FAILED;
    exchange_clear(&call->exchange);
    backoff_is_due(&call->backoff, &call->bucket->wire);
    return S3_WAITING;
}

enum s3_progress s3_call_advance(struct s3_call *call, struct error *error) {
    if (call->exchange.state == EXCHANGE_RUNNING)
        return S3_WAITING;
    if (call->exchange.state == EXCHANGE_ENDED) {
        if (s3_reply_check(call, error)) {
            backoff_end(&call->backoff, &call->bucket->wire, true);
            return S3_DONE;
        }
        if (call->corrections == CORRECTION_LIMIT || !s3_reply_corrects(call, error))
            return retry_or_fail(call, error);
        call->corrections++;
        exchange_clear(&call->exchange);
    }
    if (!backoff_is_due(&call->backoff, &call->bucket->wire) || s3_request_start(call, error))
        return S3_WAITING;
    return retry_or_fail(call, error);
}

bool s3_call_finish(struct s3_call *call, struct error *error) {
    enum s3_progress progress;
    while ((progress = s3_call_advance(call, error)) == S3_WAITING)
        if (!wire_run(&call->bucket->wire, true, error))
            return false;
    return progress == S3_DONE;
}

void s3_call_clear(struct s3_call *call) {
    exchange_clear(&call->exchange);
    if (call->bucket)
        backoff_end(&call->backoff, &call->bucket->wire, false);
}
