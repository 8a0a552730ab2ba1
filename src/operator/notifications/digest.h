// The notices that wait for one webhook, in bounded memory, and the Slack message that tells them all.
#pragma once

#include <ffdl/operator/notifications.h>

#define DIGEST_LIMIT 10 // any more are only counted

struct digest {
    struct digest_entry {
        enum notice_kind kind;
        char *headline; // of names that Kubernetes has checked, and a word
        char *message;  // may hold any text of a user's
    } entries[DIGEST_LIMIT];
    size_t count;
    int64_t others[NOTICE_KIND_COUNT];
};

void digest_add(struct digest *digest, const struct notice *notice);
RETURNS_MEMORY char *digest_render(const struct digest *digest); // as JSON
void digest_clear(struct digest *digest);
