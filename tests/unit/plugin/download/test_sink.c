#include "testing.h"

#include "plugin/download/download.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define autodownload CLEANUP(download_clear) struct download
#define BEGIN(members) "{\"event\":\"begin\"," members "}\n"
#define END "{\"event\":\"end\"}\n"

// Byte by byte, into the folder. Gives the error, "cut" or "whole".
static char *receive(struct download *download, const char *stream, size_t length) {
    struct export_sink sink = download_sink(download);
    CLEANUP(export_decoder_clear) struct export_decoder decoder = {&sink};
    struct error error;
    for (size_t at = 0; at < length; at++)
        if (!export_decode(&decoder, stream + at, 1, &error))
            return text_copy(error.message);
    return text_copy(decoder.is_whole ? "whole" : "cut");
}

static size_t count_files(const char *folder) {
    struct error error;
    autoclose int root = tree_open_root(folder, false, &error);
    autowalk *walk = tree_walk_open(root, "");
    size_t count = 0;
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));)
        count += !S_ISDIR(entry->status.st_mode);
    return count;
}

static void a_folder_crosses_the_stream_without_what_is_private_or_special(void **state) {
    autofolder *from = create_test_folder();
    autofolder *to = create_test_folder();
    struct error error;
    autoclose int source = tree_open_root(from, false, &error);
    assert_true(tree_write(source, "job/a/\xFF\n.bin", "1\0002\n{", 5, &error) &&
                tree_write(source, "job/.ffdl/job.json", "{}", 2, &error) &&
                tree_write(source, "job/empty", "", 0, &error) &&
                tree_write(source, "other/secret", "x", 1, &error) &&
                tree_link(source, "job/a/near", "../empty", &error) &&
                tree_link(source, "job/far", "../other", &error));
    assert_int_equal(mkfifoat(source, "job/fifo", 0666), 0);

    autoclose int pipe = memfd_create("stream", 0);
    struct export_sink encoder = export_encoder(&pipe);
    assert_true(export_folder(&(struct export_request){.volume = from, .folder = "job"}, &encoder, &error));
    assert_true(export_encode_verdict(pipe, NULL));
    char stream[4096];
    size_t length = (size_t)pread(pipe, stream, sizeof stream, 0);

    autodownload download = {to, -1, .root = -1};
    autofree char *outcome = receive(&download, stream, length);
    assert_string_equal(outcome, "whole");
    assert_int_equal(download.bar.total_bytes, 5);
    assert_int_equal(count_files(to), 3);
    autobuffer content = {0};
    assert_true(tree_read(download.root, "a/\xFF\n.bin", &content, KIB, &error));
    assert_memory_equal(content.data, "1\0002\n{", 6);
}

static void a_stream_that_is_cut_or_hostile_leaves_no_file(void **state) {
    static const struct {
        const char *stream;
        const char *outcome;
    } cases[] = {
        {BEGIN("\"path\":\"a\",\"size\":4") "{\"event\":\"data\",\"bytes\":4}\nab", "cut"},
        {BEGIN("\"path\":\"a\",\"size\":4") END, "shorter"},
        {BEGIN("\"path\":\"a\",\"size\":1") "{\"event\":\"data\",\"bytes\":2}\nab" END, "longer"},
        {BEGIN("\"path\":\"a\"") BEGIN("\"path\":\"b\"") END, "does not"},
        {BEGIN("\"path\":\"../a\"") END BEGIN("\"path\":\"/tmp/a\"") END "{\"event\":\"done\"}\n", "whole"},
        {BEGIN("\"path\":\"a\",\"link\":\"..\"") END BEGIN("\"path\":\"b\",\"link\":\"c/../..\"") END, "cut"},
        {"{\"event\":\"failed\",\"cause\":\"no bucket\"}\n", "no bucket"},
        {END, "does not"},
        {"Usage: ffdl-helper\n", "version"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofolder *outer = create_test_folder();
        autofree char *inner = text_format("%s/inner", outer);
        struct download download = {inner, -1, .root = -1};
        autofree char *outcome = receive(&download, cases[i].stream, strlen(cases[i].stream));
        download_clear(&download);
        assert_contains(outcome, cases[i].outcome);
        assert_int_equal(count_files(outer), 0);
    }
}

static void of_two_nodes_files_the_newer_stays(void **state) {
    autofolder *folder = create_test_folder();
    autodownload download = {folder, -1, .root = -1, .seen = JSON_OBJECT({NULL, NULL})};
    const char *stream = BEGIN("\"path\":\"a\",\"modified\":5000")
        END BEGIN("\"path\":\"a\",\"modified\":9000") END BEGIN("\"path\":\"a\",\"modified\":7000") END;
    autofree char *outcome = receive(&download, stream, strlen(stream));
    struct stat status;
    struct error error;
    assert_true(tree_stat(download.root, "a", &status, &error));
    assert_int_equal(status.st_mtime, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_crosses_the_stream_without_what_is_private_or_special),
        cmocka_unit_test(a_stream_that_is_cut_or_hostile_leaves_no_file),
        cmocka_unit_test(of_two_nodes_files_the_newer_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
