#include "testing.h"

#include <ffdl/store/checksum.h>

#include <endian.h>
#include <string.h>

#define SOME_MD5 "0123456789abcdef0123456789abcdef"
#define OTHER_MD5 "ffffffffffffffffffffffffffffffff"

#define RANGES 23

// Shows the content a range at a time, the neediest first. A byte that is summed too early is a wrong one.
static void feed_in_ranges(struct etag_sum *sum, const unsigned char *content, uint64_t *seed) {
    autofree unsigned char *scratch = allocate(ETAG_SCRATCH_SIZE);
    autofree char *arrived = allocate((size_t)sum->size + 1);
    sum->memory = arrived;
    int64_t length = sum->size / RANGES + 1 + (int64_t)random_below(seed, (uint64_t)sum->size / 8 + 1);
    bool is_there[RANGES] = {0};
    struct error error;
    for (;;) {
        int64_t available = sum->size, next = -1;
        for (int64_t start = 0; start < sum->size; start += length) {
            int64_t need = etag_sum_need(sum, start, LESSER(start + length, sum->size));
            if (!is_there[start / length] && need < available) {
                available = need;
                next = start;
            }
        }
        assert_true(etag_sum_advance(sum, available, &(int64_t){INT64_MAX}, scratch, &error));
        assert_int_equal(etag_sum_is_done(sum), next < 0);
        if (next < 0)
            return;
        memcpy(arrived + next, content + next, (size_t)LESSER(length, sum->size - next));
        is_there[next / length] = true;
    }
}

static void check_sum(const unsigned char *content, int64_t size, int64_t part_size, uint64_t *seed) {
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, -1, size, part_size);
    sum.lanes.instructions = (unsigned)random_below(seed, 3);
    feed_in_ranges(&sum, content, seed);
    for (int64_t i = 0; i < (int64_t)sum.part_count; i++) {
        unsigned char expected[MD5_SIZE];
        int64_t length = part_size ? LESSER(part_size, size - i * part_size) : size;
        EVP_Digest(content + i * part_size, (size_t)length, expected, NULL, EVP_md5(), NULL);
        assert_memory_equal(sum.parts[i], expected, MD5_SIZE);
    }
}

static void every_part_sums_as_openssl_says(void **state) {
    uint64_t seed = 1;
    autofree unsigned char *content = allocate(2 * MIB);
    for (size_t i = 0; i < 2 * MIB; i++)
        content[i] = (unsigned char)random_below(&seed, 256);
    for (int64_t part_size = 1; part_size <= 130; part_size++) // each way that padding can fall
        check_sum(content, (int64_t)random_below(&seed, 40 * (uint64_t)part_size), part_size, &seed);
    const int64_t part_sizes[] = {0, 32 * KIB, 64 * KIB + 1, 100003, 700000};
    for (size_t i = 0; i < COUNT_OF(part_sizes); i++)
        check_sum(content, 2 * MIB, part_sizes[i], &seed);
    check_sum(content, 0, 0, &seed);
    // The last part shares the lanes, and ends before, at or after the end of one of their steps.
    const int64_t last_sizes[] = {1, 32 * KIB - 1, 32 * KIB, 32 * KIB + 1, 64 * KIB, 69999, 70000};
    const int64_t whole_parts[] = {3, 8, 15, 19};
    for (size_t i = 0; i < COUNT_OF(last_sizes); i++)
        for (size_t j = 0; j < COUNT_OF(whole_parts); j++)
            check_sum(content, whole_parts[j] * 70000 + last_sizes[i], 70000, &seed);
}

static void the_starts_of_parts_are_needed_before_their_ends(void **state) {
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, -1, 1750, 100); // a group of 16, and two that go one by one
    assert_int_equal(etag_sum_need(&sum, 1510, 1520), 10);
    assert_int_equal(etag_sum_need(&sum, 90, 100), 90);
    assert_int_equal(etag_sum_need(&sum, 90, 101), 0);
    assert_int_equal(etag_sum_need(&sum, 1590, 1610), 90);
    assert_int_equal(etag_sum_need(&sum, 1690, 1710), 1690);
}

static void claims_follow_what_the_reply_proves(void **state) {
    static const struct {
        const char *metadata, *etag, *encryption;
        struct etag_claim claim;
    } cases[] = {
        {NULL, SOME_MD5, NULL, {CLAIM_CERTAIN, SOME_MD5, 0}},
        {NULL, SOME_MD5, "AES256", {CLAIM_LIKELY, SOME_MD5, 0}},
        {NULL, SOME_MD5 "-1", NULL, {CLAIM_LIKELY, SOME_MD5 "-1", 100}},
        {NULL, SOME_MD5 "-3", NULL, {CLAIM_LIKELY, SOME_MD5 "-3", -1}},
        {NULL, SOME_MD5, "aws:kms", {CLAIM_NONE}},
        {NULL, SOME_MD5 "-10001", NULL, {CLAIM_NONE}},
        {NULL, "opaque", NULL, {CLAIM_NONE}},
        {OTHER_MD5 "/0", SOME_MD5, "aws:kms", {CLAIM_CERTAIN, OTHER_MD5, 0}},
        {OTHER_MD5 "-3/40", "opaque", NULL, {CLAIM_CERTAIN, OTHER_MD5 "-3", 40}},
        {OTHER_MD5 "/0", SOME_MD5, NULL, {CLAIM_CERTAIN, SOME_MD5, 0}},
        {OTHER_MD5 "/0", SOME_MD5, "AES256", {CLAIM_LIKELY, SOME_MD5, 0}},
        {SOME_MD5 "/0", SOME_MD5, "AES256", {CLAIM_CERTAIN, SOME_MD5, 0}},
        {OTHER_MD5 "-3/1", "opaque", NULL, {CLAIM_NONE}},
        {"c-" OTHER_MD5 "/100", SOME_MD5, "AES256", {CLAIM_CERTAIN, "c-" OTHER_MD5, ETAG_CRCS}},
        {"c-" OTHER_MD5 "/100", "opaque", NULL, {CLAIM_CERTAIN, "c-" OTHER_MD5, ETAG_CRCS}},
        {"c-" OTHER_MD5 "/99", SOME_MD5, NULL, {CLAIM_CERTAIN, SOME_MD5, 0}},
        {OTHER_MD5 "-1/9223372036854775806", "opaque", NULL, {CLAIM_NONE}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct etag_claim claim = etag_claim_of(cases[i].metadata, cases[i].etag, cases[i].encryption, 100);
        assert_int_equal(claim.strength, cases[i].claim.strength);
        assert_string_equal(claim.etag, cases[i].claim.etag);
        assert_int_equal(claim.form, cases[i].claim.form);
    }
}

static void parts_obey_the_limits_of_s3(void **state) {
    assert_int_equal(etag_part_size(16 * MIB), 0);
    for (int64_t size = 16 * MIB + 1; size < (int64_t)48 << 40; size += size / 3) {
        assert_in_range(etag_part_size(size), 5 * MIB, 5120 * MIB);
        assert_in_range(etag_count_parts(size, etag_part_size(size)), 2, S3_PART_LIMIT);
    }
}

// RFC 3720, B.4, and the check value of the catalogues.
static void a_crc32c_is_the_same_however_its_bytes_arrive(void **state) {
    char text[ETAG_SIZE], rising[32];
    struct error error;
    assert_true(etag_checksum(text, -1, "123456789", 9, ETAG_CRC32C, NULL, &error));
    assert_string_equal(text, "e3069283");
    for (size_t i = 0; i < sizeof rising; i++)
        rising[i] = (char)i;
    for (size_t first = 0; first <= sizeof rising; first++)
        assert_int_equal(crc32c_add(crc32c_add(0, rising, first), rising + first, sizeof rising - first),
                         0x46dd794e);
}

static void crcs_are_the_same_by_any_path_and_beside_md5s(void **state) {
    const int64_t size = 41 * MIB + 12345;
    uint64_t seed = 1;
    autofree uint64_t *words = allocate((size_t)size + sizeof *words);
    for (size_t i = 0; i < (size_t)size / sizeof *words; i += 61)
        words[i] = random_below(&seed, UINT64_MAX);
    const char *content = (const char *)words;
    char alone[ETAG_SIZE], md5[ETAG_SIZE], found[ETAG_SIZE];
    struct error error;
    assert_true(etag_checksum(alone, -1, content, size, etag_form_for(size), NULL, &error));
    assert_true(etag_checksum(md5, -1, content, size, etag_part_size(size), NULL, &error));
    assert_true(etag_form_of(alone, size) == ETAG_CRCS && etag_form_of(md5, size) == etag_part_size(size));
    assert_true(etag_form_of(md5, 100) == -1 && etag_form_of("opaque", size) == -1);

    autofree unsigned char *scratch = allocate(ETAG_SCRATCH_SIZE);
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, -1, size, ETAG_CRCS);
    sum.memory = content;
    sum.has_md5 = true;
    assert_true(etag_sum_advance(&sum, size, &(int64_t){INT64_MAX}, scratch, &error));
    etag_sum_text(&sum, found);
    assert_string_equal(found, alone);
    sum.form = sum.part_size;
    etag_sum_text(&sum, found);
    assert_string_equal(found, md5);

    etag_sum_start(&sum, -1, size, ETAG_CRCS);
    for (size_t at = 0; !etag_sum_is_done(&sum);)
        at += etag_sum_add(&sum, content + at, random_below(&seed, 100000));
    etag_sum_text(&sum, found);
    assert_string_equal(found, alone);
}

static void files_that_end_with_their_own_crc32c_are_told_apart(void **state) {
    char files[2][12] = {"one.....", "another."}, texts[2][ETAG_SIZE];
    struct error error;
    for (size_t i = 0; i < 2; i++) {
        memcpy(files[i] + 8, &(uint32_t){htole32(crc32c_add(0, files[i], 8))}, 4);
        assert_true(etag_checksum(texts[i], -1, files[i], 12, ETAG_CRCS, NULL, &error));
    }
    assert_int_equal(crc32c_add(0, files[0], 12), crc32c_add(0, files[1], 12));
    assert_string_not_equal(texts[0], texts[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crc32c_is_the_same_however_its_bytes_arrive),
        cmocka_unit_test(crcs_are_the_same_by_any_path_and_beside_md5s),
        cmocka_unit_test(files_that_end_with_their_own_crc32c_are_told_apart),
        cmocka_unit_test(every_part_sums_as_openssl_says),
        cmocka_unit_test(the_starts_of_parts_are_needed_before_their_ends),
        cmocka_unit_test(claims_follow_what_the_reply_proves),
        cmocka_unit_test(parts_obey_the_limits_of_s3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
