#include "code.h"

#include <ffdl/store.h>

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_TIME 946684800 // for all: zip tools refuse years before 1980
#define LARGEST_NAMED 3
#define OTHER_WAYS \
    "keep the code in the image, in Git, in S3 or on a volume, and name that in --code or spec.code, as in " \
    "--code s3://BUCKET/code.zip"

static ssize_t on_packed(struct archive *tar, void *context, const void *data, size_t length) {
    struct error error;
    if (code_append(context, data, length, &error))
        return (ssize_t)length;
    archive_set_error(tar, EIO, "%s", error.message);
    return -1;
}

// Into the tar, or with none as it is.
static bool copy_content(struct archive *tar, struct packed_code *code, const char *path, int64_t size,
                         struct error *error) {
    autoclose int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[64 * KIB];
    ssize_t length = descriptor < 0 ? -1 : 0;
    while (length >= 0 && size >= 0 && (length = read(descriptor, chunk, sizeof chunk)) > 0) {
        if (tar && archive_write_data(tar, chunk, (size_t)length) < 0)
            return error_set(error, "cannot pack %s: %s", path, archive_error_string(tar));
        if (!tar && !code_append(code, chunk, (size_t)length, error))
            return false;
        size -= length;
    }
    if (length < 0)
        return error_from_errno(error, "cannot read %s", path);
    return size == 0 || error_set(error, "%s changed while it was read", path);
}

static bool add_member(struct archive *tar, const char *source, const struct code_file *file,
                       struct error *error) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, file->path);
    archive_entry_set_filetype(entry, file->link ? AE_IFLNK : file->is_folder ? AE_IFDIR : AE_IFREG);
    archive_entry_set_symlink(entry, file->link);
    archive_entry_set_perm(entry, file->is_executable ? 0755 : 0644);
    archive_entry_set_size(entry, file->size);
    archive_entry_set_mtime(entry, FILE_TIME, 0);
    int outcome = archive_write_header(tar, entry);
    archive_entry_free(entry);
    if (outcome < ARCHIVE_WARN)
        return error_set(error, "cannot pack %s: %s", source, archive_error_string(tar));
    return file->link || file->is_folder || copy_content(tar, NULL, source, file->size, error);
}

static bool pack(struct packed_code *code, const char *folder, const struct code_files *files,
                 struct error *error) {
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar); // which keeps names as bytes, in any locale
    archive_write_add_filter_gzip(tar);
    archive_write_set_options(tar, "gzip:!timestamp");
    archive_write_set_bytes_in_last_block(tar, 1);
    bool is_packed = archive_write_open(tar, code, NULL, on_packed, NULL) == ARCHIVE_OK ||
                     error_set(error, "cannot pack %s: %s", folder, archive_error_string(tar));
    FOR_EACH (file, *files) {
        autofree char *source = text_format("%s/%s", folder, file->path);
        is_packed = is_packed && add_member(tar, source, file, error);
    }
    is_packed = is_packed && (archive_write_close(tar) == ARCHIVE_OK ||
                              error_set(error, "cannot pack %s: %s", folder, archive_error_string(tar)));
    if (!is_packed)
        archive_write_fail(tar);
    archive_write_free(tar);
    return is_packed;
}

static int compare_sizes(const void *first, const void *second) {
    const struct code_file *a = first, *b = second;
    return (a->size < b->size) - (a->size > b->size);
}

// Names the largest of the folder's own files and folders.
static bool refuse_size(const char *folder, struct code_files *files, struct error *error) {
    struct code_file *outer = NULL;
    FOR_EACH (file, *files) {
        if (!outer || !strchr(file->path, '/')) {
            outer = file;
            continue;
        }
        outer->size += file->size;
        file->size = 0;
    }
    qsort(files->items, files->count, sizeof *files->items, compare_sizes);
    autobuffer largest = {0};
    for (size_t i = 0; i < LESSER(files->count, LARGEST_NAMED) && files->items[i].size > 0; i++) {
        autofree char *size = text_from_bytes_count(files->items[i].size);
        buffer_printf(&largest, "\n  %9s  %.100s%s", size, files->items[i].path,
                      files->items[i].is_folder ? "/" : "");
    }
    return error_set(
        error,
        "the code in %.200s is over the limit of 256 MiB. The largest are:%s\n"
        "Name what training does not need in .ffdlignore, and give data with --data. Or " OTHER_WAYS,
        folder, buffer_text(&largest));
}

static bool pack_folder(struct packed_code *code, const char *folder, struct error *error) {
    CLEANUP(code_files_free) struct code_files files = {0};
    if (!code_list(&files, folder, error))
        return false;
    if (files.count == 0)
        return error_set(error, "%s holds no files that .gitignore and .ffdlignore leave in", folder);
    int64_t size = 0;
    FOR_EACH (file, files)
        size += LESSER(file->size, CODE_LIMIT + 1);
    return size <= CODE_LIMIT ? pack(code, folder, &files, error) : refuse_size(folder, &files, error);
}

static bool pack_file(struct packed_code *code, const char *path, const struct stat *status,
                      struct error *error) {
    const char *name = basename(path);
    autofree char *folder = name == path ? text_copy(".") : text_copy_bytes(path, (size_t)(name - path));
    struct code_file file = {(char *)name, NULL, status->st_size, status->st_mode & 0111};
    return pack(code, folder, &(struct code_files){&file, 1}, error);
}

// Now, rather than in a pod that has waited for its GPUs.
static bool read_archive(struct packed_code *code, const char *path, int64_t size, struct error *error) {
    if (!copy_content(NULL, code, path, size, error))
        return false;
    struct archive *reader = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_all(reader);
    archive_read_support_format_zip(reader);
    archive_read_support_format_tar(reader);
    bool is_archive = archive_read_open_filename(reader, path, 64 * KIB) == ARCHIVE_OK &&
                      archive_read_next_header(reader, &entry) >= ARCHIVE_WARN &&
                      archive_entry_filetype(entry);
    archive_read_free(reader);
    return is_archive || error_set(error, "%s is no zip or tar archive with files in it", path);
}

// The helper knows an archive by its ending, and a ConfigMap's keys have few characters.
static char *archive_key(const char *path) {
    char *key = text_format("code-%s", basename(path) + GREATER(strlen(basename(path)), 100) - 100);
    for (char *at = key; *at; at++)
        *at = (unsigned char)*at < 0x80 && (isalnum(*at) || *at == '.') ? *at : '-';
    return key;
}

bool code_pack(struct packed_code *empty_code, const char *path, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return error_from_errno(error, "--code: cannot read %s", path);
    bool is_folder = S_ISDIR(status.st_mode), is_archive = !is_folder && unpack_recognizes(path);
    if (!is_folder && !S_ISREG(status.st_mode))
        return error_set(error, "--code: %s is no folder or regular file; save what it gives to a file first",
                         path);
    if (!is_folder && status.st_size > CODE_LIMIT)
        return error_set(
            error, "%s is over the limit of 256 MiB for code. Leave data out of it, or " OTHER_WAYS, path);
    autofree char *name = is_archive ? archive_key(path) : text_copy("code.tar.gz");
    return code_begin(empty_code, name, error) &&
           (is_folder    ? pack_folder(empty_code, path, error)
            : is_archive ? read_archive(empty_code, path, status.st_size, error)
                         : pack_file(empty_code, path, &status, error)) &&
           code_finish(empty_code, error);
}
