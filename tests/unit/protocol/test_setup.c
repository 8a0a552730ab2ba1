#include "testing.h"

#include <ffdl/protocol/setup.h>

// The text is part of a pod's spec, so even its order must not change.
static void each_kind_of_source_is_told_by_its_json_and_written_back_the_same(void **state) {
    static const struct {
        enum source_kind kind;
        const char *json;
    } cases[] = {
        {SOURCE_UNSET, "{}"},
        {SOURCE_VOLUME, "{'label':'l','path':'p','isPerNode':true}"},
        {SOURCE_S3, "{'label':'l','bucket':'b','prefix':'p','endpoint':'e','region':'r','secretName':'n',"
                    "'secretDir':'d','anonymous':true,'mount':true}"},
        {SOURCE_HTTP, "{'label':'l','url':'u','sha256':'s'}"},
        {SOURCE_GIT, "{'label':'l','secretName':'n','secretDir':'d','gitURL':'u','revision':'v'}"},
        {SOURCE_HUB, "{'label':'l','endpoint':'e','secretName':'n','secretDir':'d','hubRepo':'r',"
                     "'hubDataset':true,'revision':'v','include':['a'],'exclude':['b']}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *text = text_copy(cases[i].json);
        for (char *at = text; *at; at++)
            if (*at == '\'')
                *at = '"';
        autojson *json = json_parse_text(text);
        struct source source = {0}, copy;
        record_read(&source_type, &source, json);
        assert_int_equal(source.kind, cases[i].kind);
        record_copy(&source_type, &copy, &source);
        assert_true(record_equal(&source_type, &copy, &source));
        assert_int_equal(record_equal(&source_type, &(struct source){0}, &source), !source.kind);
        record_clear(&source_type, &source);
        autojson *written = record_write(&source_type, &copy);
        assert_string_equal(json_render(written), text);
        record_clear(&source_type, &copy);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_source_is_told_by_its_json_and_written_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
