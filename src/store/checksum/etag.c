#include <ffdl/store/checksum.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FEWEST_LANES 4 // fewer parts are quicker one by one
#define SMALLEST_PART ((int64_t)(8 * MIB))
#define LARGEST_USUAL_PART ((int64_t)(64 * MIB))

static EVP_MD *md5;

static void fetch_md5(void) {
    md5 = EVP_MD_fetch(NULL, "MD5", "-fips");
    if (!md5)
        abort();
}

static const EVP_MD *md5_algorithm(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_md5);
    return md5;
}

void etag_md5(unsigned char digest[MD5_SIZE], const void *data, size_t length) {
    EVP_Digest(data, length, digest, NULL, md5_algorithm(), NULL);
}

int64_t etag_count_parts(int64_t size, int64_t part_size) {
    return part_size > 0 && size > 0 ? (size - 1) / part_size + 1 : 1;
}

int64_t etag_part_size(int64_t size) {
    if (size <= 2 * SMALLEST_PART)
        return 0;
    int64_t usual = LESSER(GREATER(size / 64, SMALLEST_PART), LARGEST_USUAL_PART);
    int64_t needed = GREATER(usual, etag_count_parts(size, S3_PART_LIMIT));
    return etag_count_parts(needed, MIB) * (int64_t)MIB;
}

int64_t etag_form_for(int64_t size) {
    return size > LARGEST_WITH_MD5 ? ETAG_CRCS : 0;
}

static bool is_of_crcs(const char *checksum) {
    return text_starts_with(checksum, CRCS_PREFIX) &&
           text_is_hexadecimal(checksum + strlen(CRCS_PREFIX), 2 * MD5_SIZE);
}

static bool fits(const char *checksum, int64_t size, int64_t part_size) {
    return etag_parts(checksum) == (part_size > 0 ? etag_count_parts(size, part_size) : 0);
}

int64_t etag_form_of(const char *checksum, int64_t size) {
    if (is_of_crcs(checksum))
        return ETAG_CRCS;
    return fits(checksum, size, etag_part_size(size)) ? etag_part_size(size) : -1;
}

void etag_sum_start(struct etag_sum *sum, int file, int64_t size, int64_t form) {
    etag_sum_free(sum);
    int64_t part_size = form == ETAG_CRCS ? etag_part_size(size) : form == ETAG_CRC32C ? 0 : form;
    *sum = (struct etag_sum){.file = file,
                             .size = size,
                             .form = form,
                             .part_size = part_size,
                             .part_count = (size_t)etag_count_parts(size, part_size),
                             .has_md5 = form < ETAG_CRCS,
                             .single = EVP_MD_CTX_new()};
    sum->parts = allocate(sum->part_count * MD5_SIZE);
    sum->crcs = sum->has_md5 ? NULL : allocate(sum->part_count * sizeof *sum->crcs);
}

void etag_sum_borrow(struct etag_sum *sum, const struct etag_sum *longer) {
    if (sum->part_size == 0 || sum->part_size != longer->part_size || sum->form != longer->form)
        return;
    sum->done = (size_t)(sum->size / sum->part_size);
    memcpy(sum->parts, longer->parts, sum->done * MD5_SIZE);
    if (sum->crcs)
        memcpy(sum->crcs, longer->crcs, sum->done * sizeof *sum->crcs);
}

void etag_sum_free(struct etag_sum *sum) {
    free(STEAL(sum->parts));
    free(STEAL(sum->crcs));
    EVP_MD_CTX_free(STEAL(sum->single));
}

static bool load(const struct etag_sum *sum, unsigned char *target, size_t length, int64_t offset,
                 struct error *error) {
    if (!sum->memory)
        return tree_read_at(sum->file, target, length, sum->start + offset, error);
    memcpy(target, sum->memory + offset, length);
    return true;
}

// The file's last part may be shorter than the others, so it ends on a copy of the lanes while they go on.
static void finish_short_lane(struct etag_sum *sum, const unsigned char *scratch, size_t length) {
    unsigned char digests[MD5_LANES][MD5_SIZE];
    struct md5_lanes copy = sum->lanes;
    md5_lanes_finish(&copy, scratch, ETAG_LANE_STRIDE, length, digests);
    memcpy(sum->parts[sum->part_count - 1], digests[--sum->lanes.count], MD5_SIZE);
}

// Each step gives the bytes that it summed: 0 if they are not there yet, and -1 on failure.
static int64_t step_lanes(struct etag_sum *sum, size_t count, int64_t available, unsigned char *scratch,
                          struct error *error) {
    if (sum->offset == 0)
        md5_lanes_start(&sum->lanes, count);
    int64_t length = LESSER(sum->part_size - sum->offset, (int64_t)(ETAG_LANE_STRIDE - MD5_BLOCK));
    int64_t first = (int64_t)sum->done * sum->part_size + sum->offset;
    int64_t last = first + (int64_t)(sum->lanes.count - 1) * sum->part_size;
    if (first + length > available)
        return 0;
    unsigned char *target = scratch;
    for (int64_t at = first; at <= last; at += sum->part_size, target += ETAG_LANE_STRIDE) {
        size_t loaded = (size_t)LESSER(length, sum->size - at);
        if (!load(sum, target, loaded, at, error))
            return -1;
        if (sum->crcs)
            crcs_add(&sum->crcs[at / sum->part_size], target, loaded);
    }
    if (sum->size - last <= length)
        finish_short_lane(sum, scratch, (size_t)(sum->size - last));
    sum->offset += length;
    if (sum->offset < sum->part_size) {
        md5_lanes_add(&sum->lanes, scratch, ETAG_LANE_STRIDE, (size_t)length);
    } else {
        unsigned char digests[MD5_LANES][MD5_SIZE];
        md5_lanes_finish(&sum->lanes, scratch, ETAG_LANE_STRIDE, (size_t)length, digests);
        memcpy(sum->parts + sum->done, digests, sum->lanes.count * MD5_SIZE);
        sum->done += count;
        sum->offset = 0;
    }
    return MD5_LANES * length;
}

static int64_t left_in_part(const struct etag_sum *sum) {
    int64_t start = (int64_t)sum->done * sum->part_size;
    return (sum->done + 1 == sum->part_count ? sum->size - start : sum->part_size) - sum->offset;
}

size_t etag_sum_add(struct etag_sum *sum, const void *data, size_t length) {
    length = LESSER(length, (size_t)left_in_part(sum));
    if (sum->has_md5 && sum->offset == 0)
        EVP_DigestInit_ex(sum->single, md5_algorithm(), NULL);
    if (sum->has_md5)
        EVP_DigestUpdate(sum->single, data, length);
    if (sum->crcs)
        crcs_add(&sum->crcs[sum->done], data, length);
    sum->offset += (int64_t)length;
    if (left_in_part(sum) == 0) {
        if (sum->has_md5)
            EVP_DigestFinal_ex(sum->single, sum->parts[sum->done], NULL);
        sum->done++;
        sum->offset = 0;
    }
    return length;
}

static int64_t step_single(struct etag_sum *sum, int64_t available, unsigned char *scratch,
                           struct error *error) {
    int64_t at = (int64_t)sum->done * sum->part_size + sum->offset;
    int64_t length = LESSER(left_in_part(sum), (int64_t)(256 * KIB));
    if (at + length > available)
        return 0;
    if (!load(sum, scratch, (size_t)length, at, error))
        return -1;
    etag_sum_add(sum, scratch, (size_t)length);
    return GREATER(length, 1);
}

// How many parts are summed side by side, from one that begins such a group.
static size_t count_lanes(const struct etag_sum *sum, size_t first) {
    size_t left = sum->part_count - first;
    return sum->has_md5 && left >= FEWEST_LANES ? LESSER(left, MD5_LANES) : 1;
}

int64_t etag_sum_need(const struct etag_sum *sum, int64_t start, int64_t end) {
    if (sum->part_size == 0)
        return start;
    int64_t part = start / sum->part_size, first = part - part % MD5_LANES;
    int64_t lanes = (int64_t)count_lanes(sum, (size_t)first);
    if (lanes == 1)
        return start;
    bool enters_next_lane = end > (part + 1) * sum->part_size && part + 1 < first + lanes;
    return first * sum->part_size + (enters_next_lane ? 0 : start % sum->part_size);
}

bool etag_sum_advance(struct etag_sum *sum, int64_t available, int64_t *budget, unsigned char *scratch,
                      struct error *error) {
    while (!etag_sum_is_done(sum) && *budget > 0) {
        size_t lanes = count_lanes(sum, sum->done);
        int64_t summed = lanes > 1 ? step_lanes(sum, lanes, available, scratch, error)
                                   : step_single(sum, available, scratch, error);
        if (summed <= 0)
            return summed == 0;
        *budget -= summed;
    }
    return true;
}

int64_t etag_sum_part_length(const struct etag_sum *sum, size_t part) {
    return part + 1 < sum->part_count ? sum->part_size : sum->size - (int64_t)part * sum->part_size;
}

struct body_digest etag_sum_digest(const struct etag_sum *sum, size_t part) {
    return sum->has_md5 ? (struct body_digest){sum->parts[part]}
                        : (struct body_digest){.crcs = &sum->crcs[part]};
}

bool etag_sum_is_done(const struct etag_sum *sum) {
    return sum->parts && sum->done == sum->part_count;
}

void etag_sum_text(const struct etag_sum *sum, char text[ETAG_SIZE]) {
    if (sum->form == ETAG_CRCS) {
        crcs_text(sum->crcs, sum->size, text);
        return;
    }
    if (sum->form == ETAG_CRC32C) {
        snprintf(text, ETAG_SIZE, "%08x", sum->crcs->crc32c);
        return;
    }
    if (sum->part_size == 0) {
        hex_encode(text, sum->parts[0], MD5_SIZE);
        return;
    }
    unsigned char digest[MD5_SIZE];
    etag_md5(digest, sum->parts, sum->part_count * MD5_SIZE);
    hex_encode(text, digest, MD5_SIZE);
    snprintf(text + 2 * MD5_SIZE, ETAG_SIZE - 2 * MD5_SIZE, "-%u", (unsigned)sum->part_count);
}

bool etag_checksum(char text[ETAG_SIZE], int file, const char *memory, int64_t size, int64_t form,
                   const struct store_observer *observer, struct error *error) {
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    etag_sum_start(&sum, file, size, form);
    sum.memory = memory;
    autofree unsigned char *scratch =
        allocate(sum.part_size ? ETAG_SCRATCH_SIZE : LESSER((size_t)size + 1, ETAG_SCRATCH_SIZE));
    while (!etag_sum_is_done(&sum))
        if (!etag_sum_advance(&sum, size, &(int64_t){16 * MIB}, scratch, error) ||
            !store_report(observer, 0, error))
            return false;
    etag_sum_text(&sum, text);
    return true;
}

int64_t etag_parts(const char *etag) {
    if (!etag || strspn(etag, "0123456789abcdefABCDEF") != 2 * MD5_SIZE)
        return -1;
    const char *suffix = etag + 2 * MD5_SIZE;
    int64_t count = 0;
    if (!*suffix)
        return 0;
    bool counted = suffix[0] == '-' && suffix[1] >= '1' && text_to_integer(suffix + 1, &count);
    return counted && count <= S3_PART_LIMIT ? count : -1;
}

char *etag_unquote(const char *etag) {
    etag = text_or(etag, "");
    etag += text_starts_with(etag, "W/") ? 2 : 0;
    etag += *etag == '"';
    return text_copy_bytes(etag, strcspn(etag, "\""));
}

// CRCs come with the object's size, since no ETag can show that they were carried over from other bytes.
char *etag_metadata(const char *checksum, int64_t size, int64_t form) {
    return text_format("%s/%lld", checksum, (long long)(is_of_crcs(checksum) ? size : form));
}

static bool claim_from_metadata(struct etag_claim *claim, const char *metadata, int64_t size) {
    const char *slash = metadata ? strchr(metadata, '/') : NULL;
    int64_t number;
    if (!slash || slash - metadata >= ETAG_SIZE || !text_to_integer(slash + 1, &number) || number < 0 ||
        number >= ETAG_CRCS)
        return false;
    memcpy(claim->etag, metadata, (size_t)(slash - metadata));
    claim->strength = CLAIM_CERTAIN;
    claim->form = is_of_crcs(claim->etag) ? ETAG_CRCS : number;
    return claim->form == ETAG_CRCS ? number == size : fits(claim->etag, size, number);
}

struct etag_claim etag_claim_of_ours(const char *metadata, const char *etag, const char *encryption,
                                     int64_t size) {
    struct etag_claim claim = {0};
    bool is_sound = claim_from_metadata(&claim, metadata, size) &&
                    (claim.form > 0 || etag_parts(etag) != 0 || encryption || text_equal(claim.etag, etag));
    return is_sound ? claim : (struct etag_claim){CLAIM_NONE};
}

struct etag_claim etag_claim_of(const char *metadata, const char *etag, const char *encryption,
                                int64_t size) {
    struct etag_claim claim = {0};
    int64_t parts = etag_parts(etag);
    bool is_opaque = parts < 0 || (encryption && !text_equal(encryption, "AES256"));
    // A plain ETag comes first: a tool that edits an object may carry its old metadata along.
    if (claim_from_metadata(&claim, metadata, size) &&
        (claim.form == ETAG_CRCS || parts != 0 || is_opaque || text_equal(claim.etag, etag)))
        return claim;
    if (is_opaque)
        return (struct etag_claim){CLAIM_NONE};
    claim = (struct etag_claim){parts == 0 && !encryption ? CLAIM_CERTAIN : CLAIM_LIKELY};
    claim.form = parts == 0 ? 0 : parts == 1 ? GREATER(size, 1) : -1;
    snprintf(claim.etag, sizeof claim.etag, "%s", etag);
    return claim;
}
