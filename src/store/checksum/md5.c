// RFC 1321, in the compiler's portable vectors.
#include <ffdl/store/checksum.h>

#include <endian.h>
#include <string.h>

#define WIDTH 8
#define VECTORS (MD5_LANES / WIDTH)
typedef uint32_t words __attribute__((vector_size(4 * WIDTH)));

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (words){__VA_ARGS__})
#endif
#define UNROLLED _Pragma("GCC unroll 64")
#define ROLLED _Pragma("GCC unroll 1")
#define INLINED static inline __attribute__((always_inline))

static const uint32_t sines[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};
static const int rotations[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
// Step i of a round reads the word (first + stride * i) % 16.
static const size_t first_word[4] = {0, 1, 5, 0}, word_stride[4] = {1, 5, 3, 7};

// Turns eight words of each of eight lanes into a vector for each word.
INLINED void gather_by_shuffling(words columns[WIDTH], const unsigned char *data, size_t stride) {
    words rows[WIDTH], pairs[WIDTH], fours[WIDTH];
    UNROLLED for (size_t i = 0; i < WIDTH; i++) memcpy(&rows[i], data + i * stride, sizeof rows[i]);
    UNROLLED for (size_t i = 0; i < WIDTH; i += 2) {
        pairs[i] = SHUFFLE(rows[i], rows[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        pairs[i + 1] = SHUFFLE(rows[i], rows[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    UNROLLED for (size_t i = 0; i < WIDTH; i += 2) {
        size_t first = i / 4 * 4 + i % 4 / 2;
        fours[i] = SHUFFLE(pairs[first], pairs[first + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        fours[i + 1] = SHUFFLE(pairs[first], pairs[first + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    UNROLLED for (size_t i = 0; i < WIDTH / 2; i++) {
        columns[i] = SHUFFLE(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        columns[i + 4] = SHUFFLE(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

INLINED void gather_by_word(words columns[WIDTH], const unsigned char *data, size_t stride) {
    for (size_t lane = 0; lane < WIDTH; lane++) {
        UNROLLED for (size_t i = 0; i < WIDTH; i++) {
            uint32_t word;
            memcpy(&word, data + lane * stride + 4 * i, sizeof word);
            columns[i][lane] = le32toh(word);
        }
    }
}

// The four words of the state change places with each step, which is left to their indices.
INLINED void take_step(words state[4], const words columns[16], size_t round, size_t step, size_t turn) {
    int rotation = rotations[round][turn];
    words *a = &state[(4 - turn) % 4];
    words b = state[(5 - turn) % 4], c = state[(6 - turn) % 4], d = state[(7 - turn) % 4];
    words sum = *a + columns[(first_word[round] + word_stride[round] * step) % 16] + sines[step];
    if (round == 0)
        sum += d ^ (b & (c ^ d));
    else if (round == 1)
        sum += (c & ~d) | (b & d);
    else if (round == 2)
        sum += b ^ (c ^ d);
    else
        sum += c ^ (b | ~d);
    *a = b + (sum << rotation | sum >> (32 - rotation));
}

// Each step waits for the one before, so the vectors take turns. Were it all unrolled, GCC would put one
// vector's 64 steps before the other's, at half the speed.
INLINED void take_round(words state[VECTORS][4], words columns[VECTORS][16], size_t vectors, size_t round) {
    ROLLED for (size_t first = 16 * round; first < 16 * (round + 1); first += 4) {
        UNROLLED for (size_t turn = 0; turn < 4; turn++) {
            UNROLLED for (size_t v = 0; v < vectors; v++)
                take_step(state[v], columns[v], round, first + turn, turn);
        }
    }
}

// The last two arguments must be constants.
INLINED void add_block(struct md5_lanes *lanes, const unsigned char *data, size_t stride, size_t vectors,
                       bool shuffles) {
    words columns[VECTORS][16], state[VECTORS][4];
    UNROLLED for (size_t v = 0; v < vectors; v++) {
        UNROLLED for (size_t first = 0; first < 16; first += WIDTH) {
            const unsigned char *start = data + v * WIDTH * stride + 4 * first;
            if (shuffles)
                gather_by_shuffling(columns[v] + first, start, stride);
            else
                gather_by_word(columns[v] + first, start, stride);
        }
        UNROLLED for (size_t i = 0; i < 4; i++)
            memcpy(&state[v][i], &lanes->state[i][v * WIDTH], sizeof(words));
    }
    UNROLLED for (size_t round = 0; round < 4; round++) take_round(state, columns, vectors, round);
    UNROLLED for (size_t v = 0; v < vectors; v++) {
        UNROLLED for (size_t i = 0; i < 4; i++) {
            words before;
            memcpy(&before, &lanes->state[i][v * WIDTH], sizeof before);
            before += state[v][i];
            memcpy(&lanes->state[i][v * WIDTH], &before, sizeof before);
        }
    }
}

typedef void block_adder(struct md5_lanes *lanes, const unsigned char *data, size_t stride);

static void add_block_anywhere(struct md5_lanes *lanes, const unsigned char *data, size_t stride) {
    add_block(lanes, data, stride, VECTORS, false);
}

#if defined(__x86_64__)
INLINED void add_block_by_shuffling(struct md5_lanes *lanes, const unsigned char *data, size_t stride) {
    if (lanes->count <= WIDTH)
        add_block(lanes, data, stride, 1, true);
    else
        add_block(lanes, data, stride, VECTORS, true);
}

__attribute__((target("avx2"))) static void add_block_avx2(struct md5_lanes *lanes, const unsigned char *data,
                                                           size_t stride) {
    add_block_by_shuffling(lanes, data, stride);
}

// The same vectors, but one instruction rotates, and one does a step's logic.
__attribute__((target("avx512vl"))) static void add_block_avx512(struct md5_lanes *lanes,
                                                                 const unsigned char *data, size_t stride) {
    add_block_by_shuffling(lanes, data, stride);
}
#endif

static block_adder *choose_adder(const struct md5_lanes *lanes) {
#if defined(__x86_64__)
    if (lanes->instructions == MD5_BEST && __builtin_cpu_supports("avx512vl"))
        return add_block_avx512;
    if (lanes->instructions != MD5_PORTABLE && __builtin_cpu_supports("avx2"))
        return add_block_avx2;
#endif
    (void)lanes;
    return add_block_anywhere;
}

void md5_lanes_start(struct md5_lanes *lanes, size_t count) {
    static const uint32_t initial[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    for (size_t i = 0; i < 4; i++)
        for (size_t lane = 0; lane < MD5_LANES; lane++)
            lanes->state[i][lane] = initial[i];
    lanes->length = 0;
    lanes->count = count;
}

void md5_lanes_add(struct md5_lanes *lanes, const unsigned char *data, size_t stride, size_t length) {
    block_adder *add = choose_adder(lanes);
    for (size_t at = 0; at < length; at += MD5_BLOCK)
        add(lanes, data + at, stride);
    lanes->length += length;
}

void md5_lanes_finish(struct md5_lanes *lanes, const unsigned char *data, size_t stride, size_t length,
                      unsigned char digests[MD5_LANES][MD5_SIZE]) {
    size_t rest = length % MD5_BLOCK;
    uint64_t bits = htole64(8 * (lanes->length + length));
    md5_lanes_add(lanes, data, stride, length - rest);
    unsigned char tails[MD5_LANES][2 * MD5_BLOCK] = {0};
    size_t padded = rest + 1 + sizeof bits <= MD5_BLOCK ? MD5_BLOCK : 2 * MD5_BLOCK;
    for (size_t lane = 0; lane < MD5_LANES; lane++) {
        memcpy(tails[lane], data + lane * stride + length - rest, rest);
        tails[lane][rest] = 0x80;
        memcpy(tails[lane] + padded - sizeof bits, &bits, sizeof bits);
    }
    md5_lanes_add(lanes, (const unsigned char *)tails, sizeof tails[0], padded);
    for (size_t lane = 0; lane < MD5_LANES; lane++) {
        for (size_t i = 0; i < 4; i++) {
            uint32_t word = htole32(lanes->state[i][lane]);
            memcpy(digests[lane] + 4 * i, &word, sizeof word);
        }
    }
}
