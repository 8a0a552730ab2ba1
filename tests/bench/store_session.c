// A line has "call" (put, upload, copy, abandon or tidy), "key", and what else the call needs: "text",
// "file", "size", "grows", "extends", "scratch", "source", "sourceEtag", "if" and "label".
#include "store_session.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

struct exchange {
    json_object *request, *reply;
    bool is_fed;
};

static bool next_item(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct exchange *exchange = context;
    json_object *request = exchange->request;
    if (exchange->is_fed)
        return true;
    exchange->is_fed = true;
    const char *file = json_text_at(request, "file");
    *item = (struct object_item){json_text_at(request, "key"),
                                 json_integer_at(request, "size"),
                                 .if_etag = json_text_at(request, "if"),
                                 .label = json_text_at(request, "label"),
                                 .descriptor = file ? open(file, O_RDONLY | O_CLOEXEC) : -1,
                                 .may_grow = json_flag_at(request, "grows"),
                                 .may_resend = json_flag_at(request, "resends"),
                                 .extends = json_text_at(request, "extends"),
                                 .scratch = json_text_at(request, "scratch"),
                                 .source = json_text_at(request, "source"),
                                 .source_etag = json_text_at(request, "sourceEtag")};
    return true;
}

static bool on_done(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)tag, (void)error;
    json_set(((struct exchange *)context)->reply, "etag", json_text(object->etag));
    return true;
}

static bool is_any(const char *key) {
    (void)key;
    return true;
}

static bool make_call(struct object_store *store, struct exchange *exchange, struct error *error) {
    json_object *request = exchange->request;
    const char *call = json_text_at(request, "call"), *text = text_or(json_text_at(request, "text"), "");
    struct object_batch batch = {next_item, on_done, .context = exchange};
    if (text_equal(call, "put"))
        return STORE_CALL(store, put, json_text_at(request, "key"), text, strlen(text),
                          json_text_at(request, "if"), error);
    if (text_equal(call, "tidy"))
        return STORE_CALL(store, remove_old_versions, is_any, error);
    if (text_equal(call, "abandon"))
        return STORE_CALL(store, abandon, json_text_at(request, "key"), error);
    return text_equal(call, "copy") ? STORE_CALL(store, transfer, OBJECT_COPY, &batch, error)
                                    : STORE_CALL(store, transfer, OBJECT_UPLOAD, &batch, error);
}

bool serve_store_session(struct object_store *store, const char *(*name_failure)(int code)) {
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        autojson *request = json_parse_text(line);
        autojson *reply = JSON_OBJECT({"message", json_text("")});
        struct error error = {0};
        bool worked = make_call(store, &(struct exchange){request, reply}, &error);
        json_set(reply, "message", json_text(worked ? "" : error.message));
        autojson *event = JSON_OBJECT({"answer", STEAL(reply)});
        json_set(event, "answer.result", json_text(name_failure(worked ? 0 : error.code)));
        puts(json_render(event));
        fflush(stdout);
    }
    return true;
}
