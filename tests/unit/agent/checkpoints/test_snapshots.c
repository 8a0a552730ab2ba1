#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void a_snapshot_is_a_plain_tree_that_outlasts_whatever_the_command_does(void **state) {
    put_a_bit_of_everything();
    autofree char *saved = describe_roots(".");
    assert_int_equal(perform(FILES_LINK, 1, -1), 0);
    assert_false(is_there(SNAPSHOT(1)));
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), ENOENT);
    assert_int_equal(unlink(OUTPUTS "/best"), 0);
    assert_int_equal(perform(FILES_COPY, 1, -1), 0);
    put("checkpoints/model", "torn");
    put(OUTPUTS "/best/now-a-folder", "");
    put("checkpoints/new/part", "");
    assert_int_equal(rmdir("checkpoints/empty"), 0);
    assert_int_equal(symlink("new", "checkpoints/empty"), 0);
    assert_int_equal(mkfifo("checkpoints/pipe", 0600), 0);
    assert_int_equal(chmod("checkpoints/sealed/shard", 0644), 0);
    assert_roots_are(SNAPSHOT(1) ".", saved);

    ino_t root = stat_of("checkpoints").st_ino;
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), 0);
    assert_roots_are(".", saved);
    assert_int_equal(stat_of("checkpoints").st_ino, root);
    assert_false(is_same_inode("checkpoints/model", SNAPSHOT(1) "checkpoints/model"));
}

static void a_file_that_is_rewritten_before_its_copy_spoils_the_snapshot(void **state) {
    put("checkpoints/model", "step 1");
    assert_int_equal(perform(FILES_LINK, 1, -1), 0);
    put("checkpoints/model", "step 2");
    assert_int_equal(perform(FILES_COPY, 1, -1), ESTALE);
    assert_contains(last_error.message, "checkpoints/model");
    assert_false(is_there(SNAPSHOT(1)));
}

static void a_log_stays_a_link_and_keeps_its_later_rows(void **state) {
    put("checkpoints/metrics.csv", "1\n");
    assert_int_equal(perform(FILES_LINK, 1, -1), 0);
    put("checkpoints/metrics.csv", "1\n2\n");
    assert_int_equal(perform(FILES_COPY, 1, -1), 0);
    put("checkpoints/metrics.csv", "1\n2\n3\n");
    assert_int_equal(perform(FILES_SET_ASIDE, 2, 1), 0);
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), 0);
    assert_holds("checkpoints/metrics.csv", "1\n2\n3\n");
    assert_true(is_same_inode("checkpoints/metrics.csv", SNAPSHOT(1) "checkpoints/metrics.csv"));
}

static void keep_three_saves_of_40_mib(void) {
    for (int save = 1; save <= 3; save++) {
        autofree char *path = text_format("checkpoints/%d", save);
        put_sized(path, 40 * MIB, true);
        keep(save, save - 1);
    }
}

static void only_the_newest_unchanged_files_keep_their_copies(void **state) {
    keep_three_saves_of_40_mib();
    assert_true(is_same_inode(SNAPSHOT(3) "checkpoints/1", "checkpoints/1"));
    assert_true(is_same_inode(SNAPSHOT(3) "checkpoints/2", SNAPSHOT(2) "checkpoints/2"));
    assert_false(is_same_inode(SNAPSHOT(3) "checkpoints/2", "checkpoints/2"));
    assert_false(is_same_inode(SNAPSHOT(3) "checkpoints/3", "checkpoints/3"));

    assert_int_equal(unlink("checkpoints/1"), 0);
    assert_int_equal(perform(FILES_BRING_BACK, 3, -1), 0);
    assert_true(is_same_inode(SNAPSHOT(3) "checkpoints/1", "checkpoints/1"));

    put("checkpoints/1", "rewritten");
    put("checkpoints/later", "");
    assert_int_equal(perform(FILES_BRING_BACK, 3, -1), ESTALE);
    assert_contains(last_error.message, "checkpoints/1 ");
    assert_true(is_there("checkpoints/later"));
}

static void a_small_save_leaves_a_large_file_that_gets_rewritten_its_copy(void **state) {
    for (int save = 1; save <= 2; save++) {
        put_sized("checkpoints/model", 65 * MIB, true);
        keep(save, save - 1);
    }
    put("checkpoints/note", "");
    keep(3, 2);
    put("checkpoints/model", "torn");
    assert_int_equal(perform(FILES_BRING_BACK, 3, -1), 0);
    assert_int_equal(stat_of("checkpoints/model").st_size, 65 * MIB);
}

static void rewrite_keeping_the_time(const char *path, const char *text) {
    struct stat before = stat_of(path), after;
    do {
        put(path, text);
        assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0),
                         0);
        after = stat_of(path);
    } while (changed_time(&after) == changed_time(&before));
}

static void other_bytes_of_the_same_size_and_time_are_told_apart(void **state) {
    put("checkpoints/model", "step 1");
    keep(1, -1);
    rewrite_keeping_the_time("checkpoints/model", "step 2");
    keep(2, 1);
    rewrite_keeping_the_time("checkpoints/model", "step 3");
    assert_int_equal(perform(FILES_BRING_BACK, 2, -1), 0);
    assert_holds("checkpoints/model", "step 2");
}

static void a_restart_copies_only_what_is_wrong_and_loses_nothing(void **state) {
    put_a_bit_of_everything();
    autofree char *saved = describe_roots(".");
    keep(1, -1);
    put("checkpoints/model", "torn");
    autofree char *torn = describe_roots(".");
    ino_t torn_inode = stat_of("checkpoints/model").st_ino;
    autoclose int best = open(OUTPUTS "/best", O_PATH); // so that no other file gets its number
    assert_true(best >= 0);
    ino_t best_inode = stat_of(OUTPUTS "/best").st_ino;

    assert_int_equal(perform(FILES_SET_ASIDE, 2, 1), 0);
    assert_int_equal(stat_of(SNAPSHOT(2) "checkpoints/model").st_ino, torn_inode);
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), 0);
    assert_roots_are(".", saved);
    assert_int_equal(stat_of(OUTPUTS "/best").st_ino, best_inode);

    assert_int_equal(perform(FILES_SET_ASIDE, 2, 1), 0); // asked again, by a helper that has restarted
    assert_int_equal(perform(FILES_SET_ASIDE, 3, 1), 0);
    assert_true(is_there("checkpoints/model"));
    assert_int_equal(perform(FILES_BRING_BACK, 2, -1), 0);
    assert_roots_are(".", torn);
    assert_false(is_same_inode("checkpoints/model", SNAPSHOT(2) "checkpoints/model"));
}

static void the_roots_can_be_emptied_either_way(void **state) {
    put_a_bit_of_everything();
    autofree char *saved = describe_roots(".");
    assert_int_equal(perform(FILES_SET_ASIDE, 1, -1), 0);
    assert_roots_are(".", "");
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), 0);
    assert_roots_are(".", saved);
    assert_int_equal(perform(FILES_BRING_BACK, -1, -1), 0);
    assert_roots_are(".", "");
    assert_true(is_there("checkpoints"));
}

static void a_snapshot_that_has_lost_a_file_is_refused(void **state) {
    put_a_bit_of_everything();
    keep(1, -1);
    assert_int_equal(unlink(SNAPSHOT(1) "checkpoints/model"), 0);
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), ESTALE);
    assert_int_equal(truncate(SNAPSHOT(1) ".index-v1", 7), 0);
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), ESTALE);
    assert_holds("checkpoints/model", "step 1");
}

static void discarding_spares_two_snapshots_and_what_is_none(void **state) {
    put_a_bit_of_everything();
    umask(077);
    for (int number = 0; number <= 2; number++)
        keep(number, number - 1);
    assert_int_equal(stat_of(SNAPSHOTS_FOLDER).st_mode & ALLPERMS, 0755);
    assert_int_equal(perform(FILES_LINK, 3, 2), 0);
    put(SNAPSHOTS_FOLDER "/1.json", "");
    assert_int_equal(perform(FILES_DISCARD, 2, 0), 0);
    assert_true(is_there(SNAPSHOT(0)) && is_there(SNAPSHOT(2)) && is_there(SNAPSHOTS_FOLDER "/1.json"));
    assert_false(is_there(SNAPSHOT(1)) || is_there(SNAPSHOTS_FOLDER "/3.linked"));
}

static void nothing_is_removed_through_a_symlink_or_outside_the_results(void **state) {
    put("dataset/7/images", "");
    assert_int_equal(symlink("dataset", "checkpoints"), 0);
    assert_int_equal(perform(FILES_BRING_BACK, -1, -1), 0);
    assert_int_equal(mkdir(".ffdl", 0777), 0);
    assert_int_equal(symlink("../dataset", SNAPSHOTS_FOLDER), 0);
    assert_int_equal(perform(FILES_DISCARD, -1, -1), ENOTDIR);
    assert_int_equal(unlink(SNAPSHOTS_FOLDER), 0);
    snprintf(volume_request.roots[1], AGENT_PATH_SIZE, "%.900s/dataset/7/..", volume_request.result_dir);
    assert_int_equal(perform(FILES_BRING_BACK, -1, -1), EINVAL);
    assert_true(is_there("dataset/7/images"));
}

static void a_file_that_cannot_be_linked_is_copied_once(void **state) {
    autobuffer protection = {0};
    if (getuid() != 0 || !file_read(&protection, "/proc/sys/fs/protected_hardlinks", KIB, &last_error) ||
        *protection.data != '1')
        skip();
    put("checkpoints/own", "");
    uid_t learner = geteuid();
    assert_int_equal(seteuid(0), 0);
    put("checkpoints/seed", "the helper's");
    assert_int_equal(seteuid(learner), 0);
    keep(1, -1);
    keep(2, 1);
    assert_holds(SNAPSHOT(2) "checkpoints/seed", "the helper's");
    assert_true(is_same_inode(SNAPSHOT(1) "checkpoints/seed", SNAPSHOT(2) "checkpoints/seed"));
}

static void a_copy_is_made_only_if_two_more_saves_would_fit(void **state) {
    shrink_volume("size=1m");
    put_sized("checkpoints/model", 240 * KIB, false);
    keep(1, -1);
    assert_int_equal(perform(FILES_DISCARD, -1, -1), 0);
    put_sized("checkpoints/model", 260 * KIB, false);
    assert_int_equal(perform(FILES_LINK, 2, -1), 0);
    assert_int_equal(perform(FILES_COPY, 2, -1), ENOSPC);
    assert_true(is_same_inode("checkpoints/model", SNAPSHOT(2) "checkpoints/model"));
    assert_int_equal(unlink("checkpoints/model"), 0);
    assert_int_equal(perform(FILES_BRING_BACK, 2, -1), 0);
    assert_int_equal(stat_of("checkpoints/model").st_size, 260 * KIB);
}

// As with a quota, nothing shows the limit beforehand.
static void running_out_of_room_while_copying_leaves_no_copy(void **state) {
    shrink_volume("size=1m,nr_inodes=58");
    for (int i = 0; i < 20; i++) {
        autofree char *path = text_format("checkpoints/%d", i);
        put(path, "shard");
    }
    assert_int_equal(perform(FILES_LINK, 1, -1), 0);
    assert_int_equal(perform(FILES_COPY, 1, -1), ENOSPC);
    for (int i = 0; i < 20; i++) {
        autofree char *path = text_format(SNAPSHOT(1) "checkpoints/%d", i);
        assert_int_equal(stat_of(path).st_nlink, 2);
    }
}

static void what_was_set_aside_comes_back_even_with_no_room_for_a_copy(void **state) {
    shrink_volume("size=1m");
    put_sized("checkpoints/model", 600 * KIB, false);
    assert_int_equal(perform(FILES_SET_ASIDE, 1, -1), 0);
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), 0);
    assert_int_equal(stat_of("checkpoints/model").st_size, 600 * KIB);
    put("checkpoints/model", "torn");
    assert_int_equal(perform(FILES_BRING_BACK, 1, -1), ESTALE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_VOLUME(a_snapshot_is_a_plain_tree_that_outlasts_whatever_the_command_does),
        ON_VOLUME(a_file_that_is_rewritten_before_its_copy_spoils_the_snapshot),
        ON_VOLUME(a_log_stays_a_link_and_keeps_its_later_rows),
        ON_VOLUME(only_the_newest_unchanged_files_keep_their_copies),
        ON_VOLUME(a_small_save_leaves_a_large_file_that_gets_rewritten_its_copy),
        ON_VOLUME(other_bytes_of_the_same_size_and_time_are_told_apart),
        ON_VOLUME(a_restart_copies_only_what_is_wrong_and_loses_nothing),
        ON_VOLUME(the_roots_can_be_emptied_either_way),
        ON_VOLUME(a_snapshot_that_has_lost_a_file_is_refused),
        ON_VOLUME(discarding_spares_two_snapshots_and_what_is_none),
        ON_VOLUME(nothing_is_removed_through_a_symlink_or_outside_the_results),
        ON_VOLUME(a_file_that_cannot_be_linked_is_copied_once),
        ON_VOLUME(a_copy_is_made_only_if_two_more_saves_would_fit),
        ON_VOLUME(running_out_of_room_while_copying_leaves_no_copy),
        ON_VOLUME(what_was_set_aside_comes_back_even_with_no_room_for_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
