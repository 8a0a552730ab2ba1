#include <ffdl/agent/container.h>

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *find_program(const char *name, const char *skipped_folder) {
    autofree char *folders = text_format("%s:" USUAL_PATH, text_or(getenv("PATH"), ""));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        autofree char *path = text_format("%s/%s", folder, name);
        struct stat found;
        if (*folder == '/' && !text_equal(folder, skipped_folder) && stat(path, &found) == 0 &&
            S_ISREG(found.st_mode) && access(path, X_OK) == 0)
            return STEAL(path);
    }
    return NULL;
}

char *find_shell(void) {
    char *bash = find_program("bash", NULL);
    return bash ? bash : find_program("sh", NULL);
}
