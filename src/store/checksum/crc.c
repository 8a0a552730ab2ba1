#include <ffdl/store/checksum.h>

#include <endian.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <string.h>

#define STEP (32 * KIB) // so that the second CRC finds the bytes in the processor's nearest cache

uint32_t crc32c_add(uint32_t crc, const void *data, size_t length) {
    for (size_t at = 0; at < length; at += 1024 * MIB) // it takes an int
        crc = ~crc32_iscsi((unsigned char *)data + at, (int)LESSER(length - at, 1024 * MIB), ~crc);
    return crc;
}

void crcs_add(struct crcs *crcs, const void *data, size_t length) {
    for (size_t at = 0; at < length; at += STEP) {
        const unsigned char *step = (const unsigned char *)data + at;
        crcs->crc64 = crc64_ecma_refl(crcs->crc64, step, LESSER(length - at, STEP));
        crcs->crc32c = crc32c_add(crcs->crc32c, step, LESSER(length - at, STEP));
    }
}

char *crcs_header(const struct crcs *crcs) {
    return crcs ? base64_encode(&(uint32_t){htobe32(crcs->crc32c)}, sizeof(uint32_t)) : NULL;
}

void crcs_text(const struct crcs *parts, int64_t size, char text[ETAG_SIZE]) {
    autobuffer list = {0};
    for (int64_t i = 0; i < etag_count_parts(size, etag_part_size(size)); i++) {
        buffer_append(&list, &(uint64_t){htobe64(parts[i].crc64)}, sizeof(uint64_t));
        buffer_append(&list, &(uint32_t){htobe32(parts[i].crc32c)}, sizeof(uint32_t));
    }
    buffer_append(&list, &(uint64_t){htobe64((uint64_t)size)}, sizeof(uint64_t));
    unsigned char digest[MD5_SIZE];
    etag_md5(digest, list.data, list.length);
    hex_encode(stpcpy(text, CRCS_PREFIX), digest, MD5_SIZE);
}
