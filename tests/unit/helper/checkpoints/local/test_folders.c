#include "testing.h"

#include <ffdl/helper/checkpoints/local/folders.h>

#include <errno.h>
#include <string.h>

static struct error error;
static int statx_failure;

// A stand-in for a network file system whose server fails.
int statx(int folder, const char *restrict name, int flags, unsigned mask, struct statx *restrict status) {
    errno = statx_failure;
    return statx_failure ? -1 : 0;
}

struct workspace {
    char *top;
    struct folders folders;
    size_t files, longest;
};

static void workspace_free(struct workspace *self) {
    tree_remove(TREE_TOP, self->top, &error); // which takes longer paths than nftw does
    free(self->top);
    FOR_EACH (root, self->folders.roots) {
        free(root->name);
        free(root->path);
    }
    free(self->folders.roots.items);
    free(self->folders.obstacle);
}

static struct workspace workspace_with(const char *file) {
    struct workspace self = {create_test_folder()};
    folders_init(&self.folders, &(struct helper_setup){.result_dir = self.top, .has_workspace = true},
                 self.top, false);
    autofree char *path = path_join(self.folders.roots.items->path, file);
    assert_true(tree_write(TREE_TOP, path, "x", 1, &error));
    return self;
}

static bool count(void *context, const struct entry *entry, int64_t changed, struct error *unused) {
    struct workspace *self = context;
    self->files += S_ISREG(entry->mode);
    self->longest = GREATER(self->longest, strlen(entry->path));
    return true;
}

static bool scan(struct workspace *self, int failure) {
    statx_failure = failure;
    self->files = 0;
    return folders_scan(&self->folders, false, count, self, &error);
}

static void a_file_that_the_server_fails_on_does_not_pass_for_deleted(void **state) {
    CLEANUP(workspace_free) struct workspace workspace = workspace_with("model.pt");
    assert_true(scan(&workspace, 0) && workspace.files == 1);
    assert_true(scan(&workspace, ENOENT) && workspace.files == 0);
    assert_true(scan(&workspace, ESTALE) && workspace.files == 0);
    assert_false(scan(&workspace, EIO));
    assert_contains(error.message, "checkpoints/model.pt");
}

static void a_path_that_no_listing_can_hold_is_an_obstacle(void **state) {
    autobuffer path = {0};
    while (path.length < PATH_MAX)
        buffer_printf(&path, "%0200d/", 0);
    buffer_append_text(&path, "model.pt");
    CLEANUP(workspace_free) struct workspace workspace = workspace_with(path.data);
    assert_true(scan(&workspace, 0));
    assert_true(workspace.longest < PATH_MAX);
    assert_contains(workspace.folders.obstacle, "has too long a path");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_the_server_fails_on_does_not_pass_for_deleted),
        cmocka_unit_test(a_path_that_no_listing_can_hold_is_an_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
