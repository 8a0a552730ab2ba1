#include "scene.h"

static void a_bad_spec_is_refused_by_field(void **state) {
    static const char *const cases[][2] = {
        {"{\"regex\":[{\"pattern\":\"%{INT:a}\"},{\"pattern\":\"loss (?<b>.\"}]}",
         "spec.metrics.regex[1].pattern cannot be used: missing closing parenthesis, after `loss (?<b>.`"},
        {"{\"regex\":[{\"pattern\":\"a)(?<b>b\"}]}", "unmatched closing parenthesis"},
        {"{\"regex\":[{\"pattern\":\"%{NUMBER:a}\"}]}", "%{NUMBER:a} is not a macro"},
        {"{\"regex\":[{\"pattern\":\"%{INT:a-b}\"}]}", "%{INT:a-b} is not a macro"},
        {"{\"regex\":[{\"pattern\":\"loss=(.*)\"}]}", "regex[0].pattern captures nothing"},
        {"{\"regex\":[{}]}", "regex[0].pattern cannot be used"},
        {"{\"regex\":[{\"pattern\":\"%{INT:a}\",\"lines\":33}]}", "regex[0].lines"},
        {"{\"regex\":[{\"pattern\":\"%{INT:a}\",\"values\":{\"x\":\"$b\"}}]}", "regex[0].values.x is $b"},
        {"{\"regex\":[{\"pattern\":\"%{INT:a}\",\"labels\":[]}]}", "regex[0].labels must map"},
        {"{\"regex\":{}}", "spec.metrics.regex must be a list"},
        {"{\"file\":{\"paths\":[\"a\",\"/var/run/secrets\"]}}", "file.paths[1] is \"/var/run/secrets\""},
        {"{\"file\":{\"paths\":[\"$LOG_DIR/../a\"]}}", "file.paths[0]"},
        {"{\"tensorboard\":{\"paths\":[\"$LOG_DIRS\"]}}", "tensorboard.paths[0]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(metrics_check(cases[i][0], &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void patterns_find_their_values(void **state) {
    static const char *const cases[][3] = {
        {"loss=%{FLOAT:a} %{FLOAT:b} %{FLOAT:c} %{FLOAT:d}", "x loss=-1.5e-3 .5 nan -inf\r\n",
         "a=-0.0015 b=0.5 c=NaN d=-Infinity"},
        {"%{INT_ANY:a} %{HEX:b} %{INT}", "0x1F ff 7\n", "a=31 b=ff"},
        {"^%{TIMESTAMP:a} up$", "2030-01-02 03:04:05,678 up\n", "a=2030-01-02 03:04:05,678"},
        {"loss: %{FLOAT:a}", "\x1b[1mloss:\x1b[0m 1\rloss: 2", "a=2"},
        {"loss: %{FLOAT:a}", "\x1b]0;title\aloss:\x1b(B\x1b[m 3", "a=3"},
        {"a=%{INT:a}|A=%{INT:a}|b=(?P<b>x)", "A=4\n", "a=4"},
        {"(?x) a = %{INT:a} # a comment", "a=5\n", "a=5"},
        {"%{INT:a}%{2}\\\\Q)", "\xff 6%%)\n", "a=6"},
        {"a=%{INT:a}.*b", "a=1\nb\n", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *spec = text_format("{\"regex\":[{\"pattern\":\"%s\"}]}", cases[i][0]);
        autoscene scene = scene_begin(spec);
        append(&scene, OUTPUT, cases[i][1]);
        finish(&scene);
        assert_string_equal(latest(&scene), cases[i][2]);
    }
}

// What an FfDL regex_extractor for Caffe's log becomes.
static void groups_span_lines_and_restarts(void **state) {
    autoscene scene = scene_begin("{\"regex\":[{\"group\":\"test\",\"lines\":4,"
                                  "\"pattern\":\"%{GLOG_STAMP:at}.*Iteration %{INT:n}, "
                                  "Testing.*\\\\n.*accuracy = %{FLOAT:right}\\\\n\","
                                  "\"values\":{\"step\":\"$n\",\"totalSteps\":\"1000\",\"top-1\":\"$right\"},"
                                  "\"labels\":{\"glog\":\"$at\"}},"
                                  "{\"pattern\":\"Iteration %{INT:step}, lr = %{FLOAT:lr}\"}]}");
    append(&scene, OUTPUT,
           "I0102 03:04:05.000001 7 solver.cpp:330] Iteration 400, Testing net (#0)\n1\n2\n3\n"
           "I0102 03:04:05.000002 7 solver.cpp:397] too late: accuracy = 0.1\n"
           "I0102 03:04:05.000003 7 solver.cpp:330] Iteration 500, Testing net (#0)\r\n");
    catch_up(&scene);
    scene_open(&scene);
    assert_true(metrics_resume(scene.reader));
    append(&scene, OUTPUT,
           "I0102 03:04:06.000001 7 solver.cpp:397] Test net output #0: accuracy = 0.97\r\n"
           "I0102 03:04:06.000002 7 sgd_solver.cpp:105] Iteration 600, lr = 0.01\n");
    finish(&scene);
    assert_string_equal(series(&scene), "500:{\"test/top-1\":0.97} 600:{\"lr\":0.01}");
    assert_string_equal(progress(&scene), "600/1000");
    // As in FfDL, `.*` reaches across lines, so the stamp is the window's first.
    assert_contains(content(&scene, SERIES), "\"labels\":{\"glog\":\"I0102 03:04:05.000002\"}");
}

static void a_number_is_not_taken_before_its_line_ends(void **state) {
    autoscene scene = scene_begin("{\"regex\":[{\"pattern\":\"a=%{INT:a}\"}]}");
    append(&scene, OUTPUT, "a=1");
    catch_up(&scene);
    catch_up(&scene);
    append(&scene, OUTPUT, "2\n");
    catch_up(&scene);
    assert_string_equal(series(&scene), "0:{\"a\":12}");
}

static void a_runaway_pattern_stops_nothing_else(void **state) {
    autoscene scene =
        scene_begin("{\"regex\":[{\"pattern\":\"(?<a>(x+)+)y\"},{\"pattern\":\"b=%{INT:b}\"}]}");
    append(&scene, OUTPUT, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx y b=1\nxy\n");
    finish(&scene);
    assert_string_equal(latest(&scene), "b=1 a=x");
    assert_contains(warnings(&scene), "spec.metrics.regex[0]: gave up on a line at the match limit");
}

int main(void) {
    log_set_level("error");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_spec_is_refused_by_field),
        cmocka_unit_test(patterns_find_their_values),
        cmocka_unit_test(groups_span_lines_and_restarts),
        cmocka_unit_test(a_number_is_not_taken_before_its_line_ends),
        cmocka_unit_test(a_runaway_pattern_stops_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
