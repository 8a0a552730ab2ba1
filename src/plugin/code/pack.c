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

#define UNPACKED_LIMIT ((int64_t)256 << 20) // more is refused unread
#define FILE_TIME 946684800                 // for all: zip tools refuse years before 1980
#define LARGEST_NAMED 3
#define OTHER_WAYS \
    "keep the code in the image, in Git, in S3 or on a volume, and name that in --code or spec.code, as in " \
    "--code s3://BUCKET/code.zip"

static ssize_t on_packed(struct archive *tar, void *context, const void *data, size_t length) {
    (void)tar;
    buffer_append(context, data, length);
    return (ssize_t)length;
}

static bool copy_content(struct archive *tar, const struct buffer *packed, const char *path, int64_t size,
                         struct error *error) {
    autoclose int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[64 * KIB];
    ssize_t length = descriptor < 0 ? -1 : 0;
    while (length >= 0 && size >= 0 && packed->length <= CODE_LIMIT &&
           (length = read(descriptor, chunk, sizeof chunk)) > 0) {
        archive_write_data(tar, chunk, (size_t)length);
        size -= length;
    }
    if (length < 0)
        return error_from_errno(error, "cannot read %s", path);
    return size == 0 || packed->length > CODE_LIMIT || error_set(error, "%s changed while it was read", path);
}

static bool add_member(struct archive *tar, const struct buffer *packed, const char *source,
                       const struct code_file *file, struct error *error) {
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
    return file->link || file->is_folder || copy_content(tar, packed, source, file->size, error);
}

// Stops soon after the limit is passed.
static bool pack(struct buffer *packed, const char *folder, const struct code_files *files,
                 struct error *error) {
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar); // which keeps names as bytes, in any locale
    archive_write_add_filter_gzip(tar);
    archive_write_set_options(tar, "gzip:compression-level=9,gzip:!timestamp");
    archive_write_set_bytes_in_last_block(tar, 1);
    bool is_packed = archive_write_open(tar, packed, NULL, on_packed, NULL) == ARCHIVE_OK ||
                     error_set(error, "cannot pack %s: %s", folder, archive_error_string(tar));
    FOR_EACH (file, *files) {
        autofree char *source = text_format("%s/%s", folder, file->path);
        is_packed =
            is_packed && (packed->length > CODE_LIMIT || add_member(tar, packed, source, file, error));
    }
    if (!is_packed || packed->length > CODE_LIMIT)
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
        "the code in %.200s packs to more than the 1 MiB that a ConfigMap holds. The largest are:%s\n"
        "Name what training does not need in .ffdlignore, and give data with --data. Or " OTHER_WAYS,
        folder, buffer_text(&largest));
}

static bool pack_folder(struct buffer *packed, const char *folder, struct error *error) {
    CLEANUP(code_files_free) struct code_files files = {0};
    if (!code_list(&files, folder, error))
        return false;
    if (files.count == 0)
        return error_set(error, "%s holds no files that .gitignore and .ffdlignore leave in", folder);
    int64_t size = 0;
    FOR_EACH (file, files)
        size += LESSER(file->size, UNPACKED_LIMIT + 1);
    if (size <= UNPACKED_LIMIT && !pack(packed, folder, &files, error))
        return false;
    return (size <= UNPACKED_LIMIT && packed->length <= CODE_LIMIT) || refuse_size(folder, &files, error);
}

static bool refuse_file_size(const char *path, struct error *error) {
    return error_set(
        error, "%s is larger than the 1 MiB that a ConfigMap holds. Leave data out of it, or " OTHER_WAYS,
        path);
}

static bool pack_file(struct buffer *packed, const char *path, const struct stat *status,
                      struct error *error) {
    const char *name = basename(path);
    autofree char *folder = name == path ? text_copy(".") : text_copy_bytes(path, (size_t)(name - path));
    struct code_file file = {(char *)name, NULL, status->st_size, status->st_mode & 0111};
    if (file.size <= UNPACKED_LIMIT && !pack(packed, folder, &(struct code_files){&file, 1}, error))
        return false;
    return (file.size <= UNPACKED_LIMIT && packed->length <= CODE_LIMIT) || refuse_file_size(path, error);
}

// Now, rather than in a pod that has waited for its GPUs.
static bool read_archive(struct buffer *packed, const char *path, struct error *error) {
    if (!file_read(packed, path, CODE_LIMIT, error))
        return error->code == EFBIG && refuse_file_size(path, error);
    struct archive *reader = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_all(reader);
    archive_read_support_format_zip(reader);
    archive_read_support_format_tar(reader);
    bool is_archive = archive_read_open_memory(reader, packed->data, packed->length) == ARCHIVE_OK &&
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

json_object *code_config_map(const char *path, struct error *error) {
    autobuffer packed = {0};
    struct stat status;
    if (stat(path, &status) != 0) {
        error_from_errno(error, "--code: cannot read %s", path);
        return NULL;
    }
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
        error_set(error, "--code: %s is no folder or regular file; save what it gives to a file first", path);
        return NULL;
    }
    bool is_archive = !S_ISDIR(status.st_mode) && unpack_recognizes(path);
    if (!(S_ISDIR(status.st_mode) ? pack_folder(&packed, path, error)
          : is_archive            ? read_archive(&packed, path, error)
                                  : pack_file(&packed, path, &status, error)))
        return NULL;
    autofree char *key = is_archive ? archive_key(path) : text_copy("code.tar.gz");
    autofree char *encoded = base64_encode(packed.data, packed.length);
    return JSON_OBJECT({"apiVersion", json_text("v1")}, {"kind", json_text("ConfigMap")},
                       {"metadata", JSON_OBJECT({NULL, NULL})},
                       {"binaryData", JSON_OBJECT({key, json_text(encoded)})});
}
