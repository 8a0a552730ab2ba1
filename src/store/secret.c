#include <ffdl/store.h>

#include <string.h>
#include <unistd.h>

#define SECRET_LIMIT (64 * KIB)

bool secret_tidy(char *value, const char *name, struct error *error) {
    for (const char *at = text_or(text_trim(value), ""); *at; at++)
        if ((unsigned char)*at < ' ')
            return store_fail(error, STORE_DENIED, "%s has a line break or control character inside it",
                              name);
    return true;
}

char *secret_read(const char *path, struct error *error) {
    autobuffer content = {0};
    if (!file_read(&content, path, SECRET_LIMIT, error)) {
        store_classify(error, STORE_DENIED);
        return NULL;
    }
    const char *name = basename(path);
    if (memchr(content.data, '\0', content.length)) {
        (void)store_fail(error, STORE_DENIED, "%s is binary or UTF-16; save it as UTF-8", name);
        return NULL;
    }
    return secret_tidy(content.data, name, error) ? buffer_take(&content) : NULL;
}

bool secret_find(char **value, const char *folder, const char *name, struct error *error) {
    autofree char *path = text_format("%s/%s", folder, name);
    if (access(path, F_OK) != 0)
        return true;
    *value = secret_read(path, error);
    return *value;
}
