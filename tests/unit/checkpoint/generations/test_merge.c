// Merging pods' changes, and choosing and keeping generations.
#include "testing.h"

#include <ffdl/checkpoint/cuts.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ATTEMPT 2

// Of an earlier attempt if the cut is 0.
static struct entry file(char *path, int32_t rank, int32_t cut, const char *content) {
    struct entry entry = {path,
                          .size = 1,
                          .attempt = cut ? ATTEMPT : 1,
                          .cut = cut ? cut : 7,
                          .rank = rank,
                          .mode = S_IFREG | 0644,
                          .version = hash_bytes((uint64_t)(rank * 100 + cut), path, strlen(path))};
    snprintf(entry.checksum, sizeof entry.checksum, "%s", content);
    return entry;
}

static struct entry deletion(char *path, int32_t rank, int32_t last_seen, int32_t cut) {
    return (struct entry){path, .size = last_seen, .attempt = ATTEMPT, .cut = cut, .rank = rank};
}

static struct listing listing_of(const struct entry *entries) {
    struct listing listing = {0};
    for (; entries->path; entries++)
        listing_add(&listing, entries);
    return listing;
}

#define LISTING(...) listing_of((struct entry[]){__VA_ARGS__, {NULL}})

static void assert_merged(struct listing files, struct listing changes, int32_t since, const char *expected) {
    struct merge_outcome outcome = {0};
    listing_merge(&files, &changes, &(struct commit){.attempt = ATTEMPT, .pods = 2, .cut = since}, &outcome);
    autobuffer text = {0};
    FOR_EACH (entry, files)
        buffer_printf(&text, "%s:%d=%s ", entry->path, entry->rank, entry->checksum);
    buffer_printf(&text, "%s", outcome.conflict ? "conflict" : "");
    free(outcome.conflict);
    listing_free(&files);
    assert_string_equal(text_trim(text.data), expected);
}

static void test_changed_beats_unchanged_whatever_the_ranks(void **state) {
    assert_merged(LISTING(file("a", 0, 0, "old")), LISTING(file("a", 1, 3, "new")), 0, "a:1=new");
}

static void test_both_of_two_writers_are_kept_and_stay_apart(void **state) {
    assert_merged(LISTING({NULL}), LISTING(file("a", 1, 3, "one"), file("a", 0, 3, "zero")), 0,
                  "a:0=zero a:1=one conflict");
    assert_merged(LISTING(file("a", 0, 3, "zero"), file("a", 1, 3, "one")), LISTING(file("a", 0, 5, "later")),
                  3, "a:0=later a:1=one");
    assert_merged(LISTING({NULL}), LISTING(file("a", 1, 3, "same"), file("a", 0, 3, "same")), 0,
                  "a:0=same a:1=same");
}

static void test_a_rank_that_has_left_keeps_no_file_that_the_others_write_anew(void **state) {
    assert_merged(LISTING(file("a", 0, 0, "zero"), file("a", 2, 0, "two"), file("b", 2, 0, "shard")),
                  LISTING(file("a", 0, 5, "later")), 0, "a:0=later b:2=shard");
}

static void test_a_deletion_takes_only_what_came_before_it(void **state) {
    assert_merged(LISTING(file("d/0", 0, 2, "x"), file("d/1", 1, 2, "x"), file("d.bak", 1, 2, "x")),
                  LISTING(deletion("d", 0, 3, 4), file("d/late", 1, 4, "y"), file("e/1", 1, 5, "z")), 2,
                  "d/late:1=y d.bak:1=x e/1:1=z");
}

static void test_a_deletion_leaves_a_slower_pods_latest_save(void **state) {
    assert_merged(LISTING(file("d/0", 0, 2, "x"), file("d/1", 1, 2, "x")),
                  LISTING(deletion("d", 0, 3, 4), file("e/0", 0, 4, "y")), 2, "d/1:1=x e/0:0=y");
}

static void test_a_deletion_takes_what_was_restored_for_all(void **state) {
    assert_merged(LISTING(file("d/0", 0, 0, "x"), file("d/1", 1, 0, "x")), LISTING(deletion("d", 0, 0, 1)), 0,
                  "");
}

static void test_changes_that_are_committed_already_are_not_made_again(void **state) {
    assert_merged(LISTING(file("a", 1, 4, "new")), LISTING(file("a", 0, 2, "stale"), deletion("a", 0, 4, 4)),
                  4, "a:1=new");
}

static struct commit commit_of(const char *kinds) {
    struct commit commit = {0};
    for (const char *kind = kinds; *kind; kind++)
        commit_add(&commit,
                   (struct generation){.confirmed_by = *kind == 'C' ? text_copy(CONFIRMED_BY_STEP) : NULL,
                                       .is_cut_short = *kind == 'x'});
    return commit;
}

// C: confirmed, u: unconfirmed, x: cut short.
static void assert_kept(const char *kinds, int64_t restored, const char *expected) {
    autocommit commit = commit_of(kinds);
    commit.restored = restored;
    commit_keep(&commit);
    autobuffer text = {0};
    FOR_EACH (generation, commit.generations)
        buffer_printf(&text, "%d", (int)generation->number);
    assert_string_equal(text.data, expected);
}

static void test_the_newest_the_head_its_fallback_and_the_restored_are_kept(void **state) {
    assert_kept("CCCCCCC", 1, "1456");
    assert_kept("CCuuuuu", 6, "1456");
    assert_kept("CCuxxxx", 2, "12456");
}

static void test_going_back_takes_the_confirmed_one_before_and_can_be_undone(void **state) {
    autocommit commit = commit_of("CCuux");
    commit_choose(&commit, 0, 0);
    assert_true(commit.restored == 3 && commit_is_on_trial(&commit));
    commit_choose(&commit, 3, 0);
    assert_true(commit.restored == 1 && !commit_is_on_trial(&commit));
    commit_choose(&commit, 0, 3);
    assert_int_equal(commit.restored, 3);
}

static void test_a_hint_never_passes_over_a_later_confirmed_save(void **state) {
    autocommit commit = commit_of("CCuC");
    commit_choose(&commit, 2, 0);
    assert_int_equal(commit.restored, 3);
}

static void test_a_commit_of_a_later_format_is_refused(void **state) {
    struct error error;
    assert_false(commit_parse(&(struct commit){0}, "{\"version\": 2}", 14, &error));
    assert_contains(error.message, "format version 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_changed_beats_unchanged_whatever_the_ranks),
        cmocka_unit_test(test_both_of_two_writers_are_kept_and_stay_apart),
        cmocka_unit_test(test_a_rank_that_has_left_keeps_no_file_that_the_others_write_anew),
        cmocka_unit_test(test_a_deletion_takes_only_what_came_before_it),
        cmocka_unit_test(test_a_deletion_leaves_a_slower_pods_latest_save),
        cmocka_unit_test(test_a_deletion_takes_what_was_restored_for_all),
        cmocka_unit_test(test_changes_that_are_committed_already_are_not_made_again),
        cmocka_unit_test(test_the_newest_the_head_its_fallback_and_the_restored_are_kept),
        cmocka_unit_test(test_going_back_takes_the_confirmed_one_before_and_can_be_undone),
        cmocka_unit_test(test_a_hint_never_passes_over_a_later_confirmed_save),
        cmocka_unit_test(test_a_commit_of_a_later_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
