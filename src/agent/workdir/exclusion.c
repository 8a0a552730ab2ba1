#include <ffdl/agent/workdir.h>
#include <ffdl/protocol/sharing.h>

#include <fcntl.h>
#include <string.h>

struct exclusion exclusion_read(const char *job_dir) {
    autofree char *path = text_join(job_dir, '/', EXCLUDE_FILE_NAME);
    autobuffer lines = {0};
    struct error ignored;
    struct exclusion exclusion = {.is_own = file_read(&lines, path, IGNORE_FILE_LIMIT, &ignored)};
    const char *text = exclusion.is_own ? buffer_text(&lines) : DEFAULT_EXCLUDE;
    ignore_rules_add(&exclusion.rules, "", text, strlen(text), &ignored);
    return exclusion;
}

bool is_excluded_from_work_dir(const struct exclusion *exclusion, const char *path, const char *name,
                               bool is_folder) {
    return ignore_rules_judge(&exclusion->rules, name, is_folder) > 0 ||
           (is_folder && !exclusion->is_own && is_environment_or_cache(AT_FDCWD, path));
}

void exclusion_free(struct exclusion *exclusion) {
    ignore_rules_cut(&exclusion->rules, 0);
}
