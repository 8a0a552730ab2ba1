// Gets a bearer token for GCS: from GKE's metadata server (workload identity), or in trade for a key.
#include <ffdl/store/s3/auth.h>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

#define REPLY_LIMIT (64 * KIB)
#define LONGEST_LIFE (24 * 3600)
#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define TOKEN_SERVICE "https://oauth2.googleapis.com/token"
#define TOKEN_PATH "/computeMetadata/v1/instance/service-accounts/default/token"

static bool ask(struct exchange *exchange, struct error *error) {
    exchange->reply_limit = REPLY_LIMIT;
    exchange_start(exchange);
    return exchange_finish(exchange, error) && exchange_arrived(exchange, error);
}

static json_object *parse_quietly(const char *text) {
    struct error unshown; // it could quote a key
    return json_parse(text, strlen(text), &unshown);
}

// `sent` is the credential of the request, which a refusal may quote.
static bool take_token(struct s3_keys *keys, const struct exchange *exchange, const char *sent,
                       const char *remedy, struct error *error) {
    const char *text = buffer_text(&exchange->reply);
    autojson *reply = parse_quietly(text);
    int status = exchange_status(exchange);
    if (status != 200) {
        bool passes = store_failure_of_status(status) == STORE_UNAVAILABLE || status == 499;
        text = text_or(json_text_at(reply, "error_description"), text_or(json_text_at(reply, "error"), text));
        text = sent && text_contains(text, sent) ? "" : text;
        autofree char *cause = text_trim(text_printable(text, strcspn(text, "\n"), 250));
        return store_fail(error, passes ? STORE_UNAVAILABLE : STORE_DENIED, "it answered HTTP %d (%s)%s%s",
                          status, text_or(cause, "no details"), passes ? "" : "; ", passes ? "" : remedy);
    }
    int64_t life = json_integer_at(reply, "expires_in");
    keys->token = text_copy(json_text_at(reply, "access_token"));
    keys->expires = time_now() + SECONDS(LESSER(GREATER(life, 1), LONGEST_LIFE));
    if (text_is_empty(keys->token))
        return store_fail(error, STORE_UNAVAILABLE, "its reply holds no token");
    return secret_tidy(keys->token, "its token", error);
}

// Where GKE's own server does not stand in the way, the node's answers at the same address. Only an
// undocumented header tells them apart, and GKE's has left it out, so it is the node's that is recognized.
bool google_ask_metadata(struct s3_keys *keys, bool node_identity, struct connection_pool *pool,
                         struct error *error) {
    autofree char *url =
        text_format("http://%s" TOKEN_PATH, text_or(getenv("GCE_METADATA_HOST"), "metadata.google.internal"));
    autoexchange exchange = {0};
    exchange_prepare(&exchange, pool, url);
    curl_easy_setopt(exchange.handle, CURLOPT_NOPROXY, "*");
    exchange_add_header(&exchange, "Metadata-Flavor: Google");
    if (!ask(&exchange, error))
        return error_wrap(error, "GKE's metadata server does not answer; elsewhere, set secretName, or "
                                 "anonymous for a public bucket");
    if (!node_identity && text_equal(exchange_header(&exchange, "Server"), "Metadata Server for VM"))
        return store_fail(error, STORE_DENIED,
                          "this pod has no workload identity, and the node's own service account needs the "
                          "chart's helper.nodeIdentity; turn on Workload Identity Federation for the node "
                          "pool and leave out hostNetwork, or set secretName");
    return take_token(keys, &exchange, NULL,
                      "check that the IAM service account in the annotation iam.gke.io/gcp-service-account "
                      "exists, and gives this service account roles/iam.workloadIdentityUser",
                      error) ||
           error_wrap(error, "the metadata server gave no token");
}

static void append_base64url(struct buffer *text, const void *bytes, size_t length) {
    autofree char *encoded = base64_encode(bytes, length);
    for (const char *at = encoded; *at && *at != '='; at++)
        buffer_append(text, *at == '+' ? "-" : *at == '/' ? "_" : at, 1);
}

static void append_segment(struct buffer *token, json_object *fields) {
    autojson *owned = fields;
    const char *text = json_render(owned);
    buffer_append_text(token, token->length > 0 ? "." : "");
    append_base64url(token, text, strlen(text));
}

static bool append_signature(struct buffer *token, const char *pem) {
    BIO *source = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(source, NULL, NULL, ""); // or it would ask for a password
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    unsigned char signature[1024];
    size_t length = sizeof signature;
    bool is_signed =
        key && EVP_PKEY_is_a(key, "RSA") && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(signer, signature, &length, (unsigned char *)token->data, token->length) == 1;
    if (is_signed) {
        buffer_append_text(token, ".");
        append_base64url(token, signature, length);
    }
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    BIO_free(source);
    ERR_clear_error(); // curl would take them for its own
    return is_signed;
}

// A JSON Web Token, as in RFC 7523. NULL if the key cannot sign. Its audience is the same behind a private
// endpoint.
static char *make_assertion(json_object *key) {
    int64_t now = time_now() / 1000;
    autobuffer token = {0};
    append_segment(&token, JSON_OBJECT({"alg", json_text("RS256")}, {"typ", json_text("JWT")},
                                       {"kid", json_text(json_text_at(key, "private_key_id"))}));
    append_segment(&token, JSON_OBJECT({"iss", json_text(json_text_at(key, "client_email"))},
                                       {"scope", json_text(SCOPE)}, {"aud", json_text(TOKEN_SERVICE)},
                                       {"iat", json_integer(now)}, {"exp", json_integer(now + 3600)}));
    return append_signature(&token, text_or(json_text_at(key, "private_key"), "")) ? buffer_take(&token)
                                                                                   : NULL;
}

static json_object *read_key(const struct secret *secret, struct error *error) {
    autofree char *text = NULL;
    const char *path = text_or(getenv(GOOGLE_KEY_VARIABLE), "");
    autofree char *folder = text_format("%.*s.", (int)(basename(path) - path), path);
    bool is_in_secret = secret_is_given(secret);
    const char *name = is_in_secret ? GOOGLE_KEY_NAME : basename(path);
    if (!secret_get_document(&text, is_in_secret ? secret : &(struct secret){folder}, name, error))
        return NULL;
    json_object *key = parse_quietly(text_or(text, ""));
    if (!key)
        (void)store_fail(error, STORE_DENIED, "%s is %s; it must be a key as gcloud saves it",
                         is_in_secret ? "the Secret's " GOOGLE_KEY_NAME : "the file in " GOOGLE_KEY_VARIABLE,
                         text ? "not JSON" : "missing");
    return key;
}

// A user's own login, as gcloud keeps it, is for the plugin.
bool google_trade_key(struct s3_keys *keys, const struct secret *secret, struct connection_pool *pool,
                      struct error *error) {
    autojson *key = read_key(secret, error);
    if (!key)
        return false;
    const char *url = text_or(json_text_at(key, "token_uri"), TOKEN_SERVICE),
               *type = json_text_at(key, "type");
    bool is_user = text_equal(type, "authorized_user");
    if (!is_user && !text_equal(type, "service_account"))
        return store_fail(error, STORE_DENIED,
                          "the key's type is \"%.40s\"; give a key of the type service_account",
                          text_or(type, ""));
    autofree char *proof = is_user ? text_copy(json_text_at(key, "refresh_token")) : make_assertion(key);
    if (!proof)
        return store_fail(error, STORE_DENIED, "the key has no usable %s; make a new one",
                          is_user ? "refresh_token" : "private_key");
    autofree char *form = is_user ? URL_QUERY({"grant_type", "refresh_token"}, {"refresh_token", proof},
                                              {"client_id", json_text_at(key, "client_id")},
                                              {"client_secret", json_text_at(key, "client_secret")})
                                  : URL_QUERY({"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                                              {"assertion", proof});
    autoexchange exchange = {0};
    exchange_prepare(&exchange, pool, url);
    curl_easy_setopt(exchange.handle, CURLOPT_POSTFIELDS, form);
    return (ask(&exchange, error) &&
            take_token(keys, &exchange, proof,
                       "check that the key and its account are not deleted or disabled", error)) ||
           error_wrap(error, "Google's token service gave no token for %.200s",
                      text_or(json_text_at(key, "client_email"), "the key"));
}
