#include <ffdl/files/list.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool fail(struct error *error) {
    return store_fail_errno(error, "cannot keep a list of files");
}

bool file_list_open(struct file_list *list, const char *folder, struct error *error) {
    autofree char *path = text_format("%s/list", folder);
    *list = (struct file_list){.file = fopen(path, "w+e")};
    return (list->file && unlink(path) == 0) || fail(error);
}

bool file_list_add(struct file_list *list, const struct listed_file *file, struct error *error) {
    if (++list->count > UNPACK_MEMBER_LIMIT)
        return store_fail(error, STORE_INVALID, "it is over the limit of %d files", UNPACK_MEMBER_LIMIT);
    if (file->size < 0 || __builtin_add_overflow(list->bytes, file->size, &list->bytes))
        return store_fail(error, STORE_INVALID, "%s is listed with an impossible size", file->path);
    return (fwrite(file, sizeof *file, 1, list->file) == 1 &&
            fwrite(file->path, strlen(file->path) + 1, 1, list->file) == 1) ||
           fail(error);
}

bool file_list_rewind(struct file_list *list, struct error *error) {
    return fseek(list->file, 0, SEEK_SET) == 0 || fail(error);
}

bool file_list_next(struct file_list *list, struct listed_file *file, struct error *error) {
    bool has_next = fread(file, sizeof *file, 1, list->file) == 1 &&
                    getdelim(&list->path, &list->capacity, '\0', list->file) > 0;
    file->path = has_next ? list->path : NULL;
    return !ferror(list->file) || fail(error);
}

void file_list_close(struct file_list *list) {
    if (list->file)
        fclose(list->file);
    free(list->path);
}
