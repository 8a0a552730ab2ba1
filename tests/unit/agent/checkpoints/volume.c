#include "volume.h"

#include <fcntl.h>
#include <fts.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define LEARNER_UID 4321

struct file_request volume_request;
struct error last_error;

static void act_as(uid_t user) {
    if (getuid() == 0)
        assert_int_equal(seteuid(user), 0);
}

int enter_volume(void **state) {
    char *folder = create_test_folder();
    *state = folder;
    volume_request = (struct file_request){.helper_uid = -1};
    snprintf(volume_request.result_dir, AGENT_PATH_SIZE, "%s", folder);
    snprintf(volume_request.roots[0], AGENT_PATH_SIZE, "%s/checkpoints", folder);
    snprintf(volume_request.roots[1], AGENT_PATH_SIZE, "%s/" OUTPUTS, folder);
    assert_int_equal(chmod(folder, 0777), 0);
    assert_int_equal(chdir(folder), 0);
    umask(022);
    act_as(LEARNER_UID);
    return 0;
}

void clear_volume(void) {
    static const char *const tops[] = {"checkpoints", "learner-1", ".ffdl"};
    for (size_t i = 0; i < COUNT_OF(tops); i++)
        assert_true(remove_tree(&(struct file_call){.socket = -1}, tops[i]));
}

int leave_volume(void **state) {
    act_as(0);
    clear_volume();
    umount2(*state, MNT_DETACH);
    remove_test_folder((char **)state);
    return 0;
}

void shrink_volume(const char *tmpfs_options) {
    act_as(0);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", volume_request.result_dir, "tmpfs", 0, tmpfs_options) != 0)
        skip();
    assert_int_equal(chdir(volume_request.result_dir), 0);
    act_as(LEARNER_UID);
}

int perform(enum file_operation operation, int64_t number, int64_t earlier) {
    volume_request.operation = operation;
    volume_request.number = number;
    volume_request.earlier = earlier;
    struct file_call call = {&volume_request, -1};
    bool is_done = files_perform(&call);
    last_error = call.error;
    assert_true(is_done || call.error.code != 0);
    return is_done ? 0 : call.error.code;
}

void keep(int64_t number, int64_t earlier) {
    if (perform(FILES_LINK, number, earlier) != 0 || perform(FILES_COPY, number, earlier) != 0)
        fail_msg("%s", last_error.message);
}

static void write_file(const char *path, const char *bytes, size_t length, int64_t size) {
    static int64_t writes;
    autofree char *parent = text_copy_bytes(path, (size_t)(strrchr(path, '/') - path));
    assert_true(folder_create(parent, 0777, &last_error));
    autoclose int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    assert_true(file_write_all(file, bytes, length));
    assert_int_equal(ftruncate(file, size), 0);
    struct timespec time = {1700000000 + ++writes, 123456789};
    assert_int_equal(futimens(file, (struct timespec[]){time, time}), 0);
}

void put(const char *path, const char *text) {
    write_file(path, text, strlen(text), (int64_t)strlen(text));
}

void put_sized(const char *path, int64_t size, bool is_sparse) {
    size_t length = is_sparse ? 1 : (size_t)size;
    autofree char *bytes = allocate(length);
    write_file(path, bytes, length, size);
}

void put_a_bit_of_everything(void) {
    put("checkpoints/model", "step 1");
    put("checkpoints/sealed/shard", "shard 1");
    put("checkpoints/train.log", "began\n");
    put(OUTPUTS "/best", "best 1");
    assert_int_equal(symlink("sealed/shard", "checkpoints/last"), 0);
    assert_int_equal(mkdir("checkpoints/empty", 0750), 0);
    assert_int_equal(chmod("checkpoints/sealed/shard", 0400), 0);
    assert_int_equal(chmod("checkpoints/sealed", 0500), 0);
}

struct stat stat_of(const char *path) {
    struct stat found;
    if (lstat(path, &found) != 0)
        fail_msg("%s is missing", path);
    return found;
}

bool is_there(const char *path) {
    return lstat(path, &(struct stat){0}) == 0;
}

bool is_same_inode(const char *a, const char *b) {
    return stat_of(a).st_ino == stat_of(b).st_ino;
}

void assert_holds(const char *path, const char *text) {
    autobuffer content = {0};
    assert_true(file_read(&content, path, MIB, &last_error));
    assert_string_equal(content.data, text);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

// By fts, so that it shares no mistake with the agent's own walk.
char *describe_roots(const char *top) {
    autofree char *first = text_join(top, '/', "checkpoints");
    autofree char *second = text_join(top, '/', OUTPUTS);
    FTS *tree = fts_open((char *[]){first, second, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    struct buffer text = {0};
    for (const FTSENT *node; (node = fts_read(tree));) {
        if (node->fts_level == 0 || node->fts_info == FTS_DP)
            continue;
        const struct stat *found = node->fts_statp;
        char target[64] = "";
        buffer_printf(&text, "\n%s %u %o %ld.%09ld %s", node->fts_path + strlen(top), found->st_uid,
                      found->st_mode, found->st_mtim.tv_sec, found->st_mtim.tv_nsec,
                      readlink(node->fts_path, target, sizeof target - 1) > 0 ? target : "");
        if (S_ISREG(found->st_mode))
            assert_true(file_read(&text, node->fts_path, MIB, &last_error));
    }
    fts_close(tree);
    return buffer_take(&text);
}

void assert_roots_are(const char *top, const char *description) {
    autofree char *found = describe_roots(top);
    assert_string_equal(found, description);
}
