// Kills each operation before each of its system calls that could change a file, and then asks for it again.
#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_about_to_write(pid_t child) {
    static const long harmless[] = {
        SYS_newfstatat, SYS_fstat, SYS_statx, SYS_getdents64, SYS_close, SYS_fcntl, SYS_ppoll, SYS_mmap,
#ifdef SYS_poll
        SYS_poll,       SYS_lstat,
#endif
    };
    struct __ptrace_syscall_info call;
    assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call) > 0);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return false;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if ((long)call.entry.nr == harmless[i])
            return false;
    return call.entry.nr != SYS_openat || (call.entry.args[2] & O_CREAT);
}

// Returns whether it was killed before it was done.
static bool cut_short(int calls, enum file_operation operation, int64_t number, int64_t earlier) {
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 || raise(SIGSTOP) != 0)
            _exit(1);
        _exit(perform(operation, number, earlier));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFSTOPPED(status))
        skip();
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL), 0);
    do {
        assert_int_equal(ptrace(PTRACE_SYSCALL, child, NULL, NULL), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
    } while (WIFSTOPPED(status) && !(is_about_to_write(child) && calls-- == 0));
    if (!WIFSTOPPED(status)) {
        assert_int_equal(status, 0);
        return false;
    }
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    return true;
}

// Snapshot 1, and live files that have moved on.
struct states {
    char *first;
    char *second;
};

static struct states begin_again(void) {
    clear_volume();
    put_a_bit_of_everything();
    struct states states = {describe_roots(".")};
    keep(1, -1);
    put("checkpoints/model", "step 2");
    put("checkpoints/next/shard", "shard 2");
    assert_int_equal(chmod("checkpoints/next", 0555), 0);
    states.second = describe_roots(".");
    return states;
}

static void assert_comes_back(int64_t number, const char *description) {
    if (perform(FILES_BRING_BACK, number, -1) != 0)
        fail_msg("%s", last_error.message);
    assert_roots_are(".", description);
}

static void at_every_call(bool (*try)(int calls, const struct states *states)) {
    int calls = 0;
    for (bool was_cut = true; was_cut; calls++) {
        struct states states = begin_again();
        was_cut = try(calls, &states);
        free(states.first);
        free(states.second);
    }
    assert_true(calls > 10);
}

static void assert_both_are_kept(const struct states *states) {
    put("checkpoints/model", "torn");
    assert_comes_back(1, states->first);
    assert_comes_back(2, states->second);
}

static bool try_linking(int calls, const struct states *states) {
    bool was_cut = cut_short(calls, FILES_LINK, 2, 1);
    assert_false(is_there(SNAPSHOT(2)));
    keep(2, 1);
    assert_both_are_kept(states);
    return was_cut;
}

static bool try_copying(int calls, const struct states *states) {
    assert_int_equal(perform(FILES_LINK, 2, 1), 0);
    bool was_cut = cut_short(calls, FILES_COPY, 2, 1);
    if (is_there(SNAPSHOT(2)))
        assert_roots_are(SNAPSHOT(2) ".", states->second);
    assert_int_equal(perform(FILES_COPY, 2, 1), 0);
    assert_both_are_kept(states);
    return was_cut;
}

static bool try_setting_aside(int calls, const struct states *states) {
    bool was_cut = cut_short(calls, FILES_SET_ASIDE, 2, 1);
    assert_int_equal(perform(FILES_SET_ASIDE, 2, 1), 0);
    assert_false(is_there("checkpoints/next"));
    assert_both_are_kept(states);
    return was_cut;
}

static bool try_bringing_back(int calls, const struct states *states) {
    bool was_cut = cut_short(calls, FILES_BRING_BACK, 1, -1);
    assert_comes_back(1, states->first);
    assert_false(is_same_inode("checkpoints/model", SNAPSHOT(1) "checkpoints/model"));
    return was_cut;
}

static bool try_discarding(int calls, const struct states *states) {
    keep(2, 1);
    bool was_cut = cut_short(calls, FILES_DISCARD, 2, -1);
    if (perform(FILES_BRING_BACK, 1, -1) != ENOENT)
        assert_roots_are(".", states->first);
    assert_int_equal(perform(FILES_DISCARD, 2, -1), 0);
    assert_false(is_there(SNAPSHOT(1)));
    assert_comes_back(2, states->second);
    return was_cut;
}

static void linking_can_be_repeated(void **state) {
    at_every_call(try_linking);
}

static void copying_can_be_repeated(void **state) {
    at_every_call(try_copying);
}

static void setting_aside_can_be_repeated(void **state) {
    at_every_call(try_setting_aside);
}

static void bringing_back_can_be_repeated(void **state) {
    at_every_call(try_bringing_back);
}

static void a_half_discarded_snapshot_never_comes_back(void **state) {
    at_every_call(try_discarding);
}

int main(void) {
    setenv("TMPDIR", "/dev/shm", 1); // a disk would be flushed hundreds of times
    const struct CMUnitTest tests[] = {
        ON_VOLUME(linking_can_be_repeated),
        ON_VOLUME(copying_can_be_repeated),
        ON_VOLUME(setting_aside_can_be_repeated),
        ON_VOLUME(bringing_back_can_be_repeated),
        ON_VOLUME(a_half_discarded_snapshot_never_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
