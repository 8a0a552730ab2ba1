// MD5 of sixteen messages of one length at once, one in each lane of a vector. A single MD5 cannot use vector
// instructions, and would cost more CPU than all the rest of a transfer. It is a checksum here, not a
// signature.
#pragma once

#include <ffdl/base.h>

#define MD5_SIZE 16
#define MD5_BLOCK 64
#define MD5_LANES 16

struct md5_lanes {
    uint32_t state[4][MD5_LANES];
    uint64_t length;
    size_t count; // of the lanes in use; the others are read, and give no digest
    enum { MD5_BEST, MD5_AVX2, MD5_PORTABLE } instructions; // for tests
};

void md5_lanes_start(struct md5_lanes *lanes, size_t count);
// Lane i's bytes are at data + i * stride. Only the last call's length may be other than whole blocks, and
// that call is md5_lanes_finish.
void md5_lanes_add(struct md5_lanes *lanes, const unsigned char *data, size_t stride, size_t length);
void md5_lanes_finish(struct md5_lanes *lanes, const unsigned char *data, size_t stride, size_t length,
                      unsigned char digests[MD5_LANES][MD5_SIZE]);
