#include <ffdl/base/bom.h>

#include <limits.h>
#include <locale.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <uchar.h>
#include <wchar.h>

void hex_encode(char *text, const void *bytes, size_t length) {
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *byte = bytes; length > 0; byte++, length--) {
        *text++ = digits[*byte >> 4];
        *text++ = digits[*byte & 15];
    }
    *text = '\0';
}

void sha256_hex(char text[SHA256_HEX_SIZE], const void *bytes, size_t length) {
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    SHA256(bytes, length, digest);
    hex_encode(text, digest, sizeof digest);
}

char *base64_encode(const void *bytes, size_t length) {
    char *text = allocate((length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

bool base64_decode(struct buffer *bytes, const char *text) {
    text = text_or(text, "");
    size_t length = strlen(text);
    // OpenSSL takes a dash for the end of a PEM block, and would drop what follows.
    if (length > INT_MAX || strchr(text, '-'))
        return false;
    autofree unsigned char *decoded = allocate(length + 4);
    int body = 0;
    int tail = 0;
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    EVP_DecodeInit(decoder);
    bool valid = EVP_DecodeUpdate(decoder, decoded, &body, (const unsigned char *)text, (int)length) >= 0 &&
                 EVP_DecodeFinal(decoder, decoded + body, &tail) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    if (valid)
        buffer_append(bytes, decoded, (size_t)body + (size_t)tail);
    return valid;
}

enum encoding encoding_of_bom(const void *start_of_file, size_t length) {
    if (length >= 2 && memcmp(start_of_file, "\xFF\xFE", 2) == 0)
        return ENCODING_UTF16_LITTLE;
    return length >= 2 && memcmp(start_of_file, "\xFE\xFF", 2) == 0 ? ENCODING_UTF16_BIG : ENCODING_UTF8;
}

// iconv would need a gconv module, which our image lacks. It has this locale.
bool encoding_to_utf8(struct buffer *utf8, const void *bytes, size_t length, enum encoding encoding) {
    buffer_append(utf8, bytes, encoding == ENCODING_UTF8 ? length : 0);
    if (encoding == ENCODING_UTF8)
        return true;
    static locale_t locale;
    locale = locale ? locale : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(locale);
    mbstate_t state = {0};
    bool is_sound = length % 2 == 0, is_big = encoding == ENCODING_UTF16_BIG;
    for (const uint8_t *unit = bytes; is_sound && length > 0; unit += 2, length -= 2) {
        char character[MB_LEN_MAX];
        size_t size = c16rtomb(character, (char16_t)(unit[!is_big] << 8 | unit[is_big]), &state);
        is_sound = size != (size_t)-1;
        buffer_append(utf8, character, is_sound ? size : 0);
    }
    uselocale(previous);
    return is_sound && mbsinit(&state);
}
