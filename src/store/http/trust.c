// Which certificates a pool trusts.
#include <ffdl/store/http.h>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <sys/mman.h>

#define BUNDLE_LIMIT (4 * MIB)

static const char *system_bundle(void) {
    return text_or(getenv("SSL_CERT_FILE"), curl_version_info(CURLVERSION_NOW)->cainfo);
}

// curl would pass over text that is not PEM, and then blame the server's certificate.
static bool holds_certificates(const char *text) {
    BIO *input = BIO_new_mem_buf(text, -1);
    STACK_OF(X509_INFO) *items = PEM_X509_INFO_read_bio(input, NULL, NULL, "");
    bool has_certificate = false;
    for (int i = 0; i < sk_X509_INFO_num(items); i++)
        has_certificate |= sk_X509_INFO_value(items, i)->x509 != NULL;
    sk_X509_INFO_pop_free(items, X509_INFO_free);
    BIO_free(input);
    ERR_clear_error();
    return has_certificate;
}

// curl shares parsed certificates between connections only if they come from one file. Otherwise each
// connection costs about a megabyte, and tens of milliseconds.
bool pool_trust(struct connection_pool *pool, const char *ca_file, struct error *error) {
    if (text_is_empty(ca_file)) {
        pool->trusted_path = text_copy(system_bundle());
        return true;
    }
    autobuffer private = {0};
    if (!file_read(&private, ca_file, BUNDLE_LIMIT, error))
        return store_classify(error, STORE_BAD_CERTIFICATE);
    if (!holds_certificates(text_trim(private.data)))
        return store_fail(
            error, STORE_BAD_CERTIFICATE,
            "the CA file %s holds no PEM certificate, or a damaged one; copy it again, with its line breaks",
            ca_file);
    autobuffer bundle = {0};
    struct error absent; // an image with no public certificates still reaches a private store
    if (system_bundle() && !file_read(&bundle, system_bundle(), BUNDLE_LIMIT, &absent))
        buffer_clear(&bundle);
    buffer_printf(&bundle, "\n%s\n", private.data);
    pool->trusted = memfd_create("certificates", MFD_CLOEXEC);
    if (pool->trusted < 0 || !file_write_all(pool->trusted, bundle.data, bundle.length))
        return store_fail_errno(error, "cannot keep the certificates of %s", ca_file);
    pool->trusted_path = text_format("/proc/self/fd/%d", pool->trusted);
    return true;
}
