// The keys that sign requests, and their renewal.
#pragma once

#include "sigv4.h"
#include "wire.h"

#include <ffdl/store/s3.h>

struct s3_keys {
    char *access, *secret, *token;
    int64_t expires; // 0: never
};

struct s3_credentials {
    enum { KEYS_NONE, KEYS_FIXED, KEYS_SECRET, KEYS_WEB_IDENTITY, KEYS_POD_IDENTITY } source;
    char *folder;
    struct s3_keys keys;
    struct sigv4_cache cache;
    unsigned generation; // grows when the keys change
    int64_t tried_at, renew_at;
    struct error failure; // of the last try
};

bool s3_credentials_open(struct s3_credentials *credentials, const struct s3_options *options,
                         struct error *error);
void s3_credentials_close(struct s3_credentials *credentials);
// Renews the keys if it is time.
bool s3_credentials_ready(struct s3_credentials *credentials, struct wire *wire, const char *region,
                          struct error *error);
void s3_credentials_doubt(struct s3_credentials *credentials); // the store refused them, so it is time

bool s3_keys_assume_role(struct s3_keys *keys, struct wire *wire, const char *region, struct error *error);
bool s3_keys_ask_agent(struct s3_keys *keys, struct wire *wire, struct error *error);
bool s3_agent_is_trusted(const char *url);
