// These events are encoded by the test. tests/cluster/programs reads those of the real libraries.
#include "scene.h"

#include <ffdl/metrics/formats.h>

#include <endian.h>

#define EVENTS "logs/events.out.tfevents.1.host"
#define BYTES(text) text, sizeof(text) - 1
#define HALF "\x00\x00\x00\x3f"
#define SIMPLE_HALF BYTES("\x15" HALF)

static void add_field(struct buffer *message, uint8_t field, const void *bytes, size_t length) {
    buffer_append(message, &(uint8_t){field << 3 | 2}, 1);
    for (size_t rest = length, more = 1; more; rest >>= 7) {
        more = rest >= 0x80;
        buffer_append(message, &(uint8_t){(rest & 0x7F) | more << 7}, 1);
    }
    buffer_append(message, bytes, length);
}

static void add_checked(struct buffer *file, const void *bytes, size_t length) {
    buffer_append(file, bytes, length);
    buffer_append(file, &(uint32_t){htole32(masked_crc32c(bytes, length))}, 4);
}

// An event with the tag `a`, whose value's other fields are given, after an image of `padding` bytes.
static void add_event(struct buffer *file, uint8_t step, const char *fields, size_t length, size_t padding) {
    autobuffer value = {0}, image = {0}, summary = {0}, event = {0};
    autofree char *pixels = allocate(padding);
    add_field(&image, 4, pixels, padding);
    add_field(&value, 1, "a", 1);
    buffer_append(&value, fields, length);
    add_field(&summary, 1, image.data, image.length);
    add_field(&summary, 1, value.data, value.length);
    buffer_append(&event, BYTES("\x09\x00\x00\x20\x40\x65\xcd\xdd\x41\x10")); // at 2000000256.5
    buffer_append(&event, &step, 1);
    add_field(&event, 5, summary.data, summary.length);
    add_checked(file, &(uint64_t){htole64(event.length)}, 8);
    add_checked(file, event.data, event.length);
}

static void append_event(struct scene *scene, const char *name, uint8_t step) {
    autobuffer file = {0};
    add_event(&file, step, SIMPLE_HALF, 0);
    append_bytes(scene, name, file.data, file.length);
}

static void the_checksum_is_crc32c(void **state) {
    uint32_t check_value = 0xE3069283;
    assert_int_equal(masked_crc32c((const uint8_t *)"123456789", 9),
                     (uint32_t)((check_value >> 15 | check_value << 17) + 0xA282EAD8));
}

static void scalars_are_found_in_each_form(void **state) {
    static const struct {
        const char *fields;
        size_t length;
        const char *latest;
    } cases[] = {
        {BYTES("\x15\x9a\x99\x99\x3e"), "a=0.3"},
        {BYTES("\x15\x00\x00\x00\x00"), "a=0"},
        {BYTES("\x15\x00\x00\xc0\x7f"), "a=NaN"},
        {BYTES("\x15" HALF "\x4a\x09\x0a\x07\x0a\x05other"), "a=0.5"},
        {BYTES("\x42\x0a\x08\x01\x12\x00\x22\x04" HALF "\x4a\x0b\x0a\x09\x0a\x07scalars"), "a=0.5"},
        {BYTES("\x42\x08\x08\x01\x2a\x04" HALF), "a=0.5"},
        {BYTES("\x42\x07\x08\x01\x2d" HALF), "a=0.5"},
        {BYTES("\x42\x0c\x08\x02\x32\x08\x55\x55\x55\x55\x55\x55\xd5\x3f"), "a=0.3333333333333333"},
        {BYTES("\x42\x08\x08\x01\x2a\x04" HALF "\x4a\x0b\x0a\x09\x0a\x07hparams"), ""},
        {BYTES("\x42\x0e\x08\x01\x12\x04\x12\x02\x08\x01\x22\x04" HALF), ""},
        {BYTES("\x42\x08\x08\x07\x22\x04text"), ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoscene scene = scene_begin(NULL);
        autobuffer file = {0};
        add_event(&file, 1, cases[i].fields, cases[i].length, 0);
        append_bytes(&scene, EVENTS, file.data, file.length);
        catch_up(&scene);
        assert_string_equal(latest(&scene), cases[i].latest);
    }
}

static void folders_name_values_and_steps_meet_a_stated_total(void **state) {
    autoscene scene = scene_begin("{\"tensorboard\": {\"paths\": [\"$RESULT_DIR/\"]}}");
    append(&scene, METRICS, "{\"totalSteps\": 90}\n");
    append_event(&scene, "logs/tb/train/x.tfevents", 9);
    catch_up(&scene);
    append_event(&scene, "runs/Dec25_08-29-22_host/x.tfevents", 3);
    catch_up(&scene);
    assert_string_equal(series(&scene), "0:{} 9:{\"train/a\":0.5} 3:{\"a\":0.5}");
    assert_string_equal(progress(&scene), "9/90");
    assert_contains(content(&scene, SERIES),
                    "\"time\":\"2033-05-18T03:37:36.500000Z\",\"source\":\"tensorboard\"");
    assert_contains(content(&scene, SERIES), "\"labels\":{\"run\":\"runs/Dec25_08-29-22_host\"}");

    autoscene without = scene_begin("{\"tensorboard\": {\"enabled\": false}}");
    append_event(&without, EVENTS, 1);
    finish(&without);
    assert_string_equal(series(&without), "");
}

static void a_path_above_the_log_folder_renames_nothing_in_it(void **state) {
    autoscene scene = scene_begin("{\"tensorboard\": {\"paths\": [\"$RESULT_DIR\"]}}");
    append_event(&scene, EVENTS, 1);
    finish(&scene);
    assert_string_equal(latest(&scene), "a=0.5");
}

static void a_record_is_read_once_it_is_whole(void **state) {
    autoscene scene = scene_begin(NULL);
    autobuffer file = {0};
    add_event(&file, 1, SIMPLE_HALF, 0);
    for (size_t at = 0; at < file.length; at++) {
        assert_string_equal(series(&scene), "");
        append_bytes(&scene, EVENTS, file.data + at, 1);
        catch_up(&scene);
    }
    assert_string_equal(series(&scene), "1:{\"a\":0.5}");
}

static void damage_to_any_byte_costs_one_record(void **state) {
    autobuffer file = {0};
    add_event(&file, 1, SIMPLE_HALF, 0);
    size_t first_length = file.length;
    add_event(&file, 2, SIMPLE_HALF, 0);
    for (size_t at = 0; at < first_length; at++) {
        autoscene scene = scene_begin(NULL);
        file.data[at] ^= 0x10;
        append_bytes(&scene, EVENTS, file.data, file.length);
        file.data[at] ^= 0x10;
        catch_up(&scene);
        assert_string_equal(series(&scene), "2:{\"a\":0.5}");
        assert_contains(warnings(&scene), "not a TensorBoard event");
    }
}

static void scalars_beside_images_are_read_up_to_the_limit(void **state) {
    autoscene scene = scene_begin(NULL);
    autobuffer file = {0};
    const size_t paddings[] = {0, 3 * MIB, 17 * MIB, MIB - 60, 100, 0};
    for (size_t i = 0; i < COUNT_OF(paddings); i++)
        add_event(&file, (uint8_t)i, SIMPLE_HALF, paddings[i]);
    append_bytes(&scene, EVENTS, file.data, file.length);
    catch_up(&scene);
    assert_string_equal(series(&scene),
                        "0:{\"a\":0.5} 1:{\"a\":0.5} 3:{\"a\":0.5} 4:{\"a\":0.5} 5:{\"a\":0.5}");
    assert_contains(warnings(&scene), "larger than 16 MiB");
}

static void a_large_tree_is_searched_in_pieces_and_again_at_the_end(void **state) {
    autoscene scene = scene_begin(NULL);
    for (int i = 0; i < 4100; i++) {
        autofree char *name = text_format("logs/images/%d.png", i);
        append(&scene, name, "");
    }
    assert_true(catch_up(&scene) >= 3);
    append_event(&scene, EVENTS, 1);
    catch_up(&scene);
    assert_string_equal(series(&scene), "");
    finish(&scene);
    assert_string_equal(series(&scene), "1:{\"a\":0.5}");
}

static void files_past_the_limit_are_named(void **state) {
    autoscene scene = scene_begin(NULL);
    for (int i = 0; i < 1100; i++) {
        autofree char *name = text_format("logs/%d.tfevents", i);
        append(&scene, name, "");
    }
    finish(&scene);
    assert_contains(warnings(&scene), "too many TensorBoard files");
}

static void an_earlier_attempts_events_are_left_out(void **state) {
    autoscene scene = scene_begin(NULL);
    append_event(&scene, EVENTS, 1);
    scene.attempt = 2;
    scene_open(&scene);
    metrics_begin(scene.reader);
    scene_open(&scene);
    assert_true(metrics_resume(scene.reader));
    append_event(&scene, EVENTS, 2);
    finish(&scene);
    assert_string_equal(series(&scene), "2:{\"a\":0.5}");
}

static void events_are_found_anywhere_but_those_of_others(void **state) {
    autoscene scene = scene_begin(NULL);
    autofree char *own = text_format("checkpoints/runs/Dec25_08-29-22_host/events.out.tfevents.%lld.host",
                                     (long long)time_now() / 1000);
    append_event(&scene, own, 1);
    append_event(&scene, "hub/runs/events.out.tfevents.1600000000.host", 7);
    append_event(&scene, "venv/lib/site-packages/x.tfevents", 8);
    append(&scene, "learner-2/output.txt", "");
    append_event(&scene, "learner-2/x.tfevents", 9);
    catch_up(&scene);
    append_event(&scene, "run-2/tb_logs/y.tfevents", 2);
    catch_up(&scene);
    append_event(&scene, "run-2/validation/z.tfevents", 3);
    finish(&scene);
    assert_string_equal(series(&scene), "1:{\"a\":0.5} 2:{\"a\":0.5} 3:{\"validation/a\":0.5}");
}

static void a_value_counts_once_however_many_ways_it_comes(void **state) {
    autoscene scene = scene_begin(NULL);
    append_event(&scene, "logs/train/x.tfevents", 1);
    append(&scene, "logs/z/metrics.csv", "step,train/a\n");
    append(&scene, OUTPUT, "{'step': 1, 'a': 0.5, 'loss': 2}\n");
    catch_up(&scene);
    append(&scene, "logs/z/metrics.csv", "1,0.5\n");
    append_event(&scene, "copy/train/x.tfevents", 1);
    catch_up(&scene);
    append_event(&scene, "logs/train/x.tfevents", 2);
    catch_up(&scene);
    append_event(&scene, "copy/train/x.tfevents", 2);
    finish(&scene);
    assert_string_equal(series(&scene), "1:{\"train/a\":0.5} 1:{\"loss\":2} 2:{\"train/a\":0.5}");
}

static void a_large_tree_holds_up_no_other_folder(void **state) {
    autoscene scene = scene_begin(NULL);
    for (int i = 0; i < 4100; i++) {
        autofree char *name = text_format("images/%d.csv", i);
        append(&scene, name, "");
    }
    assert_true(catch_up(&scene) >= 3);
    append_event(&scene, "checkpoints/x.tfevents", 1);
    assert_int_equal(catch_up(&scene), 1);
    assert_string_equal(series(&scene), "1:{\"a\":0.5}");
}

static void an_event_that_lay_in_a_buffer_ends_no_save(void **state) {
    autoscene scene = scene_begin(NULL);
    scene.now = SECONDS(2000000256);
    append_event(&scene, EVENTS, 1);
    catch_up(&scene);
    scene.now += SECONDS(100);
    append_event(&scene, EVENTS, 2);
    catch_up(&scene);
    assert_true(scene.summary->step == 2 && scene.summary->latest_step == 1);
}

int main(void) {
    log_set_level("error");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_crc32c),
        cmocka_unit_test(scalars_are_found_in_each_form),
        cmocka_unit_test(folders_name_values_and_steps_meet_a_stated_total),
        cmocka_unit_test(a_path_above_the_log_folder_renames_nothing_in_it),
        cmocka_unit_test(a_record_is_read_once_it_is_whole),
        cmocka_unit_test(damage_to_any_byte_costs_one_record),
        cmocka_unit_test(scalars_beside_images_are_read_up_to_the_limit),
        cmocka_unit_test(a_large_tree_is_searched_in_pieces_and_again_at_the_end),
        cmocka_unit_test(files_past_the_limit_are_named),
        cmocka_unit_test(an_earlier_attempts_events_are_left_out),
        cmocka_unit_test(events_are_found_anywhere_but_those_of_others),
        cmocka_unit_test(a_value_counts_once_however_many_ways_it_comes),
        cmocka_unit_test(a_large_tree_holds_up_no_other_folder),
        cmocka_unit_test(an_event_that_lay_in_a_buffer_ends_no_save),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
