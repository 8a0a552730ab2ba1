#include "testing.h"

#include <ffdl/protocol.h>
#include <ffdl/protocol/signature.h>

#include <string.h>

#define COMMIT "0123456789abcdef0123456789abcdef01234567"

static void clear_report(struct report *report) {
    record_clear(&report_type, report);
}
#define autoreport CLEANUP(clear_report) struct report

static void parse(struct report *report, const char *fields) {
    autofree char *text = text_format("{\"version\":1,\"podUID\":\"u\",%s}", fields);
    struct error error;
    assert_true(report_parse(report, text, strlen(text), &error));
}

// Pods outlive operators, so these names can never change.
static void a_report_keeps_its_names_on_the_wire(void **state) {
    const char *text =
        "{\"version\":1,\"podUID\":\"u\",\"revision\":\"r\",\"loaded\":true,\"publicKey\":\"k\",\"receipt\":"
        "2,"
        "\"prepared\":\"p\",\"attempt\":3,\"started\":true,\"ending\":{\"time\":1700000000123,\"exitCode\":"
        "137,"
        "\"signal\":9,\"afterStop\":true,\"containerDied\":true,\"outOfMemory\":true,\"logTail\":\"a\\nb\"},"
        "\"stored\":true,\"trouble\":{\"reason\":\"StoreFailed\",\"message\":\"m\",\"isFinal\":true},"
        "\"transfer\":{\"what\":\"w\",\"doneBytes\":4,\"totalBytes\":5,\"bytesPerSecond\":6},\"quietFor\":7,"
        "\"time\":12,\"checkpointTime\":8,\"step\":9,\"totalSteps\":10,\"secondsLeft\":11,"
        "\"metrics\":[{\"name\":\"loss\",\"value\":\"0.5\"}],"
        "\"milestones\":[{\"name\":\"9\",\"value\":\"0.6\"}],\"pins\":[{\"input\":\"code\",\"commit\":"
        "\"" COMMIT "\"}]}";
    autoreport report = {0};
    struct error error;
    assert_true(report_parse(&report, text, strlen(text), &error));
    assert_int_equal(report.ending.time, 1700000000123);
    autojson *again = record_write(&report_type, &report);
    assert_string_equal(json_render(again), text);
}

static void what_is_not_a_report_is_refused(void **state) {
    const char *texts[] = {"", "[]", "7", "{}", "<html>", "{\"version\":1}", "{\"podUID\":\"u\"}"};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(report_parse(&(struct report){0}, texts[i], strlen(texts[i]), &error));
    autofree char *large = text_format("{\"version\":1,\"podUID\":\"%*s\"}", (int)SYNC_REPLY_LIMIT, "");
    assert_false(report_parse(&(struct report){0}, large, strlen(large), &error));
    assert_contains(error.message, "over the limit");
}

static void texts_are_bounded_and_printable(void **state) {
    autofree char *fields =
        text_format("\"ending\":{\"logTail\":\"\\u001b\xff%9000s\"},\"publicKey\":\"a\\nb\","
                    "\"trouble\":{\"reason\":\"Made up\",\"message\":\"%9000s\"}",
                    "", "");
    autoreport report = {0};
    parse(&report, fields);
    assert_int_equal(strlen(report.ending.log_tail), LOG_TAIL_LIMIT);
    assert_true(text_starts_with(report.ending.log_tail, "\xEF\xBF\xBD\xEF\xBF\xBD "));
    assert_string_equal(report.public_key, "a b");
    assert_string_equal(report.trouble.reason, REASON_HELPER_FAILED);
    assert_int_equal(strlen(report.trouble.message), KIB);
}

static void numbers_and_lists_are_bounded(void **state) {
    autobuffer fields = {0};
    buffer_append_text(&fields, "\"quietFor\":-5,\"secondsLeft\":9223372036854775807,"
                                "\"ending\":{\"exitCode\":4294967296},\"metrics\":[{}");
    for (int i = 0; i < 100; i++)
        buffer_printf(&fields, ",{\"name\":\"m%d\"}", i);
    buffer_append_text(&fields, "]");
    autoreport report = {0};
    parse(&report, fields.data);
    assert_int_equal(report.quiet_for, 0);
    assert_true(SECONDS(report.seconds_left) > 0);
    assert_int_equal(report.ending.exit_code, 255);
    assert_int_equal(report.metrics.count, REPORTED_METRICS_LIMIT);
    assert_string_equal(report.metrics.items[0].name, "m0");
}

static void only_whole_commits_are_pins(void **state) {
    autoreport report = {0};
    parse(&report,
          "\"pins\":[{\"input\":\"a\"},{\"input\":\"b\",\"commit\":\"main\"},{\"commit\":\"" COMMIT "\"},"
          "{\"input\":\"c\",\"commit\":\"" COMMIT " \"},{\"input\":\"d\",\"commit\":\"" COMMIT "\"}]");
    assert_int_equal(report.pins.count, 1);
    assert_string_equal(report.pins.items[0].input, "d");
}

static void signatures_match_test_2_of_rfc_8032(void **state) {
    struct error error;
    struct signer *signer = signer_create("TM0Imyj/ltqdtsNG7BFOD1uKMZ81q6Yk2oz27U+4pvs=\n", &error);
    assert_string_equal(signer_public_key(signer), "PUAXw+hDiVqStwqnTRt+vJyYLM8uxJaMwM1V8Sr0Zgw=");
    autofree char *signature = signer_sign(signer, "\x72", 1);
    assert_string_equal(signature,
                        "kqAJqfDUyrhyDoILX2QlQKKye1QWUD+Ps3YiI+vbadoIWsHkPhWZbkWPNhPQ8R2MOHsurrQwKu6w"
                        "DSkWErsMAA==");
    signer_free(signer);
}

static void a_signature_holds_for_one_key_and_one_message(void **state) {
    struct error error;
    autofree char *key = signing_key_generate();
    autofree char *other_key = signing_key_generate();
    struct signer *signer = signer_create(key, &error);
    struct signer *other = signer_create(other_key, &error);
    autofree char *signature = signer_sign(signer, "run", 3);
    assert_true(signature_is_valid(signer_public_key(signer), signature, "run", 3));
    assert_false(signature_is_valid(signer_public_key(signer), signature, "ran", 3));
    assert_false(signature_is_valid(signer_public_key(other), signature, "run", 3));
    assert_false(signature_is_valid(signer_public_key(signer), NULL, "run", 3));
    assert_false(signature_is_valid(NULL, signature, "run", 3));
    assert_null(signer_create("c2hvcnQ=", &error));
    signer_free(signer);
    signer_free(other);
}

static void each_known_warning_passes_once(void **state) {
    autoreport report = {0};
    parse(&report,
          "\"warnings\":[{},{\"reason\":\"Mine\"},{\"reason\":\"CheckpointLost\"},"
          "{\"reason\":\"CheckpointRejected\"},{\"reason\":\"CheckpointLost\",\"message\":\"a\\nb\"}],"
          "\"checkpoint\":{\"generation\":-1,\"time\":9223372036854775807},\"trouble\":{\"reason\":"
          "\"DataChanged\"}");
    assert_int_equal(report.warnings.count, 1);
    assert_string_equal(report.warnings.items[0].message, "a b");
    assert_int_equal(report.checkpoint.generation, 0);
    assert_string_equal(time_format(report.checkpoint.time).text, "9999-12-31T23:59:59Z");
    assert_string_equal(report.trouble.reason, REASON_DATA_CHANGED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_keeps_its_names_on_the_wire),
        cmocka_unit_test(what_is_not_a_report_is_refused),
        cmocka_unit_test(texts_are_bounded_and_printable),
        cmocka_unit_test(numbers_and_lists_are_bounded),
        cmocka_unit_test(only_whole_commits_are_pins),
        cmocka_unit_test(signatures_match_test_2_of_rfc_8032),
        cmocka_unit_test(a_signature_holds_for_one_key_and_one_message),
        cmocka_unit_test(each_known_warning_passes_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
