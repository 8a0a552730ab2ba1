#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_file_is_replaced_and_read_up_to_a_limit(void **state) {
    autofolder *folder = create_test_folder();
    autofree char *path = text_format("%s/file", folder);
    struct error error;
    assert_true(file_replace(path, "the old text", 12, 0644, &error) &&
                file_replace(path, "a\0b", 3, 0600, &error));
    autobuffer content = {0};
    assert_true(file_read(&content, path, 3, &error));
    assert_int_equal(content.length, 3);
    struct stat found;
    assert_true(stat(path, &found) == 0 && (found.st_mode & 0777) == 0600);
    assert_false(file_read(&content, path, 2, &error));
    assert_int_equal(error.code, EFBIG);
    assert_false(file_read(&content, folder, 9, &error));
    assert_int_equal(error.code, EISDIR);
}

static void folders_are_made_with_their_parents(void **state) {
    autofolder *folder = create_test_folder();
    autofree char *deep = text_format("%s/a//b/", folder);
    autofree char *file = text_format("%s/a/b/file", folder);
    struct error error;
    assert_true(folder_create(deep, 0755, &error) && folder_create(deep, 0755, &error));
    assert_true(file_replace(file, "", 0, 0644, &error));
    assert_false(folder_create(file, 0755, &error));
    assert_contains(error.message, file);
    assert_false(folder_create("", 0755, &error));
}

// A stand-in for an old kernel: glibc then answers from fstatat, with no attributes.
static bool take_statx_away(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statx, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}) == 0;
}

static void a_mount_point_is_known_where_the_kernel_does_not_say(void **state) {
    autofolder *folder = create_test_folder();
    pid_t child = fork();
    if (child == 0)
        _exit(!take_statx_away() || !is_mount_point(AT_FDCWD, "/proc") || is_mount_point(AT_FDCWD, folder));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_and_read_up_to_a_limit),
        cmocka_unit_test(folders_are_made_with_their_parents),
        cmocka_unit_test(a_mount_point_is_known_where_the_kernel_does_not_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
