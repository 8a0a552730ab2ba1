#include "sandbox.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct member {
    const char *path, *text, *symlink, *hard_link;
    mode_t mode;
};

static void write_member(struct archive *writer, const struct member *member) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, member->path);
    archive_entry_set_mode(entry, member->symlink ? AE_IFLNK | 0777
                                  : member->mode  ? member->mode
                                                  : AE_IFREG | 0644);
    if (member->symlink)
        archive_entry_set_symlink(entry, member->symlink);
    if (member->hard_link)
        archive_entry_set_hardlink(entry, member->hard_link);
    archive_entry_set_size(entry, (la_int64_t)strlen(text_or(member->text, "")));
    assert_int_equal(archive_write_header(writer, entry), ARCHIVE_OK);
    if (member->text)
        archive_write_data(writer, member->text, strlen(member->text));
    archive_entry_free(entry);
}

static bool unpack(struct sandbox *box, struct unpack_options options, const struct member *members) {
    autoclose int file = memfd_create("archive", 0);
    struct archive *writer = archive_write_new();
    archive_write_set_format_pax_restricted(writer);
    archive_write_add_filter_zstd(writer);
    archive_write_open_fd(writer, file);
    for (; members->path; members++)
        write_member(writer, members);
    archive_write_free(writer);
    options.name = "code.tar.zst";
    return unpack_archive(file, box->root, &options, &box->error);
}

static void files_and_inner_links_are_kept(void **state) {
    struct sandbox *box = *state;
    const struct member members[] = {
        {"./", .mode = AE_IFDIR | 0755},
        {"locked/", .mode = AE_IFDIR},
        {"./bin/run", "script", .mode = AE_IFREG | 04755},
        {"a/b/link", .symlink = "../../bin/./run"},
        {"twin", .hard_link = "./bin/run"},
        {"pipe", .mode = AE_IFIFO | 0644},
        {0},
    };
    for (int round = 0; round < 2; round++) // a restarted helper unpacks over its own work
        assert_true(unpack(box, (struct unpack_options){0}, members));
    assert_file_holds(box->root, "twin", "script");
    struct stat status;
    assert_int_equal(fstatat(box->root, "a/b/link", &status, 0), 0);
    assert_int_equal(status.st_mode & (S_ISUID | S_IXUSR), S_IXUSR);
    assert_int_equal(count_entries(box->root, ""), 7);
}

static void nothing_leads_outside(void **state) {
    struct sandbox *box = *state;
    autofree char *absolute = text_format("%s/secret", box->path);
    const struct member cases[][3] = {
        {{"../secret", "lost"}},
        {{"a/../../secret", "lost"}},
        {{absolute, "lost"}},
        {{"link", .symlink = "../secret"}},
        {{"././/link", .symlink = "../secret"}},
        {{"link", .symlink = absolute}},
        {{"a/link", .symlink = "../../secret"}},
        {{"here", .symlink = "."}, {"link", .symlink = "here/../secret"}},
        {{"here", .symlink = "."}, {"here/link", .symlink = "../secret"}},
        {{"link", .hard_link = "../secret"}},
        {{"link", .hard_link = absolute}},
        {{"a/inner", .symlink = "../secret"}, {"link", .hard_link = "a/inner"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(unpack(box, (struct unpack_options){0}, cases[i]));
        assert_contains(box->error.message, "code.tar.zst");
        assert_contains(box->error.message, cases[i][cases[i][1].path != NULL].path);
        assert_false(tree_stat(box->root, "link", &(struct stat){0}, &box->error));
        assert_true(tree_remove(box->root, "", &box->error));
    }
}

static void limits_count_files_and_hard_links(void **state) {
    struct sandbox *box = *state;
    const struct member members[] = {{"a", "12345"}, {"b", "12345"}, {"c", .hard_link = "a"}, {0}};
    assert_true(unpack(box, (struct unpack_options){.byte_limit = 15, .member_limit = 3}, members));
    for (int64_t limit = 9; limit <= 14; limit += 5) {
        assert_false(unpack(box, (struct unpack_options){.byte_limit = limit}, members));
        assert_contains(box->error.message, "past the limit");
    }
    assert_false(unpack(box, (struct unpack_options){.member_limit = 2}, members));
    assert_contains(box->error.message, "limit of 2 members");
}

static void other_files_are_not_archives(void **state) {
    struct sandbox *box = *state;
    autoclose int file = tree_open_file(box->outer, "secret", NULL, &box->error);
    assert_false(unpack_archive(file, box->root, &(struct unpack_options){"page.zip"}, &box->error));
    assert_contains(box->error.message, "page.zip: it is damaged, or not a zip or tar archive");
    assert_true(unpack_recognizes("Code.TAR.GZ"));
    assert_false(unpack_recognizes("images.gz"));
    assert_false(unpack_recognizes("zip"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(files_and_inner_links_are_kept),
        sandbox_test(nothing_leads_outside),
        sandbox_test(limits_count_files_and_hard_links),
        sandbox_test(other_files_are_not_archives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
