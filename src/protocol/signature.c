#include <ffdl/protocol/signature.h>

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>

#define KEY_SIZE 32
#define SIGNATURE_SIZE 64

struct signer {
    EVP_PKEY *key;
    char *public_key;
};

static bool decode_exactly(struct buffer *bytes, const char *text, size_t size) {
    return base64_decode(bytes, text) && bytes->length == size;
}

char *signing_key_generate(void) {
    unsigned char key[KEY_SIZE];
    if (RAND_priv_bytes(key, sizeof key) != 1)
        abort();
    char *text = base64_encode(key, sizeof key);
    OPENSSL_cleanse(key, sizeof key);
    return text;
}

struct signer *signer_create(const char *private_key, struct error *error) {
    autobuffer raw = {0};
    if (!decode_exactly(&raw, private_key, KEY_SIZE)) {
        error_set(error, "the signing key is not base64 of %d bytes", KEY_SIZE);
        return NULL;
    }
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, (unsigned char *)raw.data, KEY_SIZE);
    OPENSSL_cleanse(raw.data, raw.length);
    unsigned char public_key[KEY_SIZE];
    size_t size = sizeof public_key;
    if (!key || EVP_PKEY_get_raw_public_key(key, public_key, &size) != 1) {
        EVP_PKEY_free(key);
        error_set(error, "this OpenSSL does not offer Ed25519");
        return NULL;
    }
    struct signer *signer = allocate(sizeof *signer);
    *signer = (struct signer){key, base64_encode(public_key, size)};
    return signer;
}

void signer_free(struct signer *signer) {
    if (!signer)
        return;
    EVP_PKEY_free(signer->key);
    free(signer->public_key);
    free(signer);
}

const char *signer_public_key(const struct signer *signer) {
    return signer->public_key;
}

char *signer_sign(const struct signer *signer, const void *message, size_t length) {
    unsigned char signature[SIGNATURE_SIZE];
    size_t size = sizeof signature;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    // With a key that OpenSSL has accepted, only a lack of memory fails these.
    if (!context || EVP_DigestSignInit(context, NULL, NULL, NULL, signer->key) != 1 ||
        EVP_DigestSign(context, signature, &size, message, length) != 1)
        abort();
    EVP_MD_CTX_free(context);
    return base64_encode(signature, size);
}

bool signature_is_valid(const char *public_key, const char *signature, const void *message, size_t length) {
    autobuffer raw_key = {0};
    autobuffer raw = {0};
    if (!decode_exactly(&raw_key, public_key, KEY_SIZE) || !decode_exactly(&raw, signature, SIGNATURE_SIZE))
        return false;
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, (unsigned char *)raw_key.data, KEY_SIZE);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool valid = key && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
                 EVP_DigestVerify(context, (unsigned char *)raw.data, raw.length, message, length) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ERR_clear_error(); // libcurl would take a leftover for an error of its own
    return valid;
}
