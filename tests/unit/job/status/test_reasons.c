// docs/troubleshooting.md against the table of reasons.
#include "testing.h"

#include <ffdl/job/status.h>

#include <string.h>

static const char *const sections[] = {
    [WEIGHT_NONE] = "The ordinary course",
    [WEIGHT_PAUSE] = "The ordinary course",
    [WEIGHT_TRANSIENT] = "Waits",
    [WEIGHT_WARNING] = "Warnings",
    [WEIGHT_FAILURE] = "Failures of an attempt",
    [WEIGHT_DISRUPTION] = "Disruptions",
    [WEIGHT_FATAL] = "Failures of the job",
};

static char *without_backticks(const char *text) {
    autobuffer plain = {0};
    for (; *text; text++)
        buffer_append(&plain, text, *text != '`');
    return STEAL(plain.data);
}

static void check_row(const char *row, const char *section, struct texts *seen) {
    autofree char *name = text_copy_bytes(row + 3, strcspn(row + 3, "`"));
    const struct reason *reason = reason_named(name);
    if (!reason->name || texts_contain(seen, name))
        fail_msg("%s is not in src/job/status/reasons.c, or has two rows", name);
    texts_append(seen, name);
    if (!text_equal(section, sections[reason->weight]))
        fail_msg("by its weight, %s belongs under '%s'", name, sections[reason->weight]);
    autofree char *cells = without_backticks(row);
    autofree char *remedy = without_backticks(text_or(reason->remedy, "|"));
    if (!text_contains(cells, remedy))
        fail_msg("the row of %s lacks its remedy: %s", name, reason->remedy);
}

static void the_page_has_each_reason_once_under_its_weight_and_with_its_remedy(void **state) {
    autobuffer page = {0};
    assert_true(file_read(&page, FFDL_SOURCE_DIR "/docs/troubleshooting.md", MIB, &(struct error){0}));
    autotexts seen = {0};
    const char *section = NULL;
    const char *normal = NULL;
    for (char *rest = page.data, *line; (line = strsep(&rest, "\n"));) {
        section = text_starts_with(line, "## ") ? line + 3 : section;
        normal = text_starts_with(line, "These Events are `Normal`") ? line : normal;
        if (section && text_starts_with(line, "| `"))
            check_row(line, section, &seen);
    }
    for (const struct reason *reason = job_reasons; reason->name; reason++) {
        autofree char *quoted = text_format("`%s`", reason->name);
        if (!texts_contain(&seen, reason->name))
            fail_msg("%s has no row in docs/troubleshooting.md", reason->name);
        if (text_contains(normal, quoted) != (reason->event == EVENT_NORMAL))
            fail_msg("the page's list of Normal Events is wrong about %s", reason->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_has_each_reason_once_under_its_weight_and_with_its_remedy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
