#include "testing.h"

#include "store/git/clone.h"

#define PARENT "https://forge.test:8443/group/code.git"
#define OID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POINTER_START "version https://git-lfs.github.com/spec/v1"

static void submodules_are_reached_over_http_or_not_at_all(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"../library.git", "https://forge.test:8443/group/library.git"},
        {"../../other/library", "https://forge.test:8443/other/library"},
        {"./inner", PARENT "/inner"},
        {"http://elsewhere.test/a.git", "http://elsewhere.test/a.git"},
        {"git@Forge.test:group/a.git", "https://forge.test:8443/group/a.git"},
        {"ssh://git@forge.test:2222/group/a.git", "https://forge.test:8443/group/a.git"},
        {"git@elsewhere.test:a.git", "https://elsewhere.test/a.git"},
        {"git://elsewhere.test/a.git", "https://elsewhere.test/a.git"},
        {"file:///etc", ""},
        {"/etc", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *url = git_submodule_url(cases[i][0], PARENT);
        assert_string_equal(text_or(url, ""), cases[i][1]);
    }
}

static void an_origin_is_scheme_host_and_port(void **state) {
    (void)state;
    assert_true(url_same_origin("https://Hub.test/a", "https://hub.test:443/b?c"));
    static const char *const others[] = {"http://hub.test:443/", "https://hub.test:444/",
                                         "https://cdn.hub.test/", "https://hub.test@other.test/", "hub.test"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(url_same_origin(others[i], "https://hub.test"));
}

static void the_next_page_is_found_among_other_links(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"<https://h/a?x=1,2>; rel=\"next\"", "https://h/a?x=1,2"},
        {"<https://h/1>; rel=\"prev\", </3>;REL=next, <https://h/9>; rel=\"last\"", "/3"},
        {"<https://h/?rel=next>; rel=\"prev\"", ""},
        {"<cut; rel=\"next\"", ""},
        {NULL, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *url = url_of_next_page(cases[i][0]);
        assert_string_equal(text_or(url, ""), cases[i][1]);
    }
}

static void a_pointer_is_read_with_either_line_ending(void **state) {
    (void)state;
    struct listed_file file = {0};
    assert_true(git_parse_pointer(POINTER_START "\r\noid sha256:" OID "\r\nsize 5000000000\r\n", &file));
    assert_string_equal(file.checksum, OID);
    assert_int_equal(file.size, 5000000000);
    assert_true(git_parse_pointer(POINTER_START "\noid sha256:" OID "\nsize 1", &file));
    assert_true(
        git_parse_pointer("version https://hawser.github.com/spec/v1\noid sha256:" OID "\nsize 1", &file));
    assert_false(git_parse_pointer(POINTER_START "\noid sha256:" OID "0\nsize 1\n", &file));
    assert_false(git_parse_pointer(POINTER_START "\noid sha256:" OID "\nsize -1\n", &file));
    assert_false(git_parse_pointer("oid sha256:" OID "\nsize 1\n", &file));
}

static void an_address_does_not_decide_what_a_complaint_means(void **state) {
    (void)state;
    assert_int_equal(
        git_failure_of("fatal: unable to access 'https://h/certificates.git/': Failed to connect"),
        STORE_UNAVAILABLE);
    assert_int_equal(
        git_failure_of("fatal: unable to access 'https://h/a.git/': server certificate verification failed"),
        STORE_BAD_CERTIFICATE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(submodules_are_reached_over_http_or_not_at_all),
        cmocka_unit_test(an_origin_is_scheme_host_and_port),
        cmocka_unit_test(the_next_page_is_found_among_other_links),
        cmocka_unit_test(a_pointer_is_read_with_either_line_ending),
        cmocka_unit_test(an_address_does_not_decide_what_a_complaint_means),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
