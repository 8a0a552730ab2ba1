// Signatures. Keys and signatures are base64 of their raw Ed25519 form.
#pragma once

#include <ffdl/base.h>

struct signer;

char *signing_key_generate(void);
struct signer *signer_create(const char *private_key, struct error *error);
void signer_free(struct signer *signer);
const char *signer_public_key(const struct signer *signer);
char *signer_sign(const struct signer *signer, const void *message, size_t length);
bool signature_is_valid(const char *public_key, const char *signature, const void *message, size_t length);
