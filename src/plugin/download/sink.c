#include "download.h"

#include <ffdl/export/result_list.h>
#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/output.h>

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>

static bool fail_tar(struct download *download, struct error *error) {
    error_set(error, "cannot write the tar stream: %s",
              text_or(archive_error_string(download->tar), "unknown"));
    error->code = archive_errno(download->tar);
    return false;
}

bool download_open(struct download *download, struct error *error) {
    if (download->tar_descriptor < 0)
        return download->root >= 0 || (download->root = tree_open_root(download->name, true, error)) >= 0;
    if (download->tar)
        return true;
    download->tar = archive_write_new();
    archive_write_set_format_pax_restricted(download->tar);
    archive_write_set_bytes_per_block(download->tar, 64 * KIB);
    archive_write_set_bytes_in_last_block(download->tar, 512);
    return archive_write_open_fd(download->tar, download->tar_descriptor) == ARCHIVE_OK ||
           fail_tar(download, error);
}

static bool on_total(void *context, int64_t files, int64_t bytes, struct error *error) {
    (void)files, (void)error;
    struct download *download = context;
    download->bar.total_bytes = download->bar.done_bytes + LESSER(bytes, INT64_MAX / 2);
    progress_bar_set(&download->bar, download->bar.done_bytes);
    return true;
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    struct download *download = context;
    if (download->tar && download->awaited > 0)
        return error_set(error, "cannot read all of %s: %s", path, cause);
    temp_file_discard(&download->temp);
    if (text_equal(cause, EXPORT_ABSENT)) {
        texts_append(&download->absent, path);
        return true;
    }
    progress_bar_erase(&download->bar);
    notice("warning: left out %s: %s", path, cause);
    download->skipped++;
    return true;
}

static bool is_superseded(struct download *download, const struct export_file *file) {
    json_object *earlier = json_member(download->seen, file->path);
    if (earlier && json_integer_at(earlier, "") >= file->modified)
        return true;
    if (download->seen)
        json_set_member(download->seen, file->path, json_integer(file->modified));
    return false;
}

static bool begin_member(struct download *download, const struct export_file *file, struct error *error) {
    autofree char *path = text_format("%s/%s", download->name, file->path);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_filetype(entry, file->link ? AE_IFLNK : S_ISDIR(file->mode) ? AE_IFDIR : AE_IFREG);
    archive_entry_set_symlink(entry, file->link);
    archive_entry_set_perm(entry, file->link ? 0755 : file->mode ? file->mode & 0777 : 0644);
    archive_entry_set_size(entry, download->size);
    archive_entry_set_mtime(entry, file->modified / 1000, 0);
    int outcome = archive_write_header(download->tar, entry);
    archive_entry_free(entry);
    return outcome >= ARCHIVE_WARN || fail_tar(download, error); // it warns of names that are not UTF-8
}

// A link to $RESULT_DIR/x would lead nowhere on this machine.
static char *local_target(const struct download *download, const struct export_file *file) {
    if (!file->link || !download->result_dir || *file->link != '/' ||
        !path_is_within(file->link, download->result_dir))
        return text_copy(file->link);
    autofree char *clean = path_join(file->link, NULL);
    const char *inner = clean + strlen(download->result_dir);
    return relative_target(file->path, inner + (*inner == '/'));
}

static bool begin_folder(struct download *download, const struct export_file *file, struct error *error) {
    autoclose int folder = tree_open_folder(download->root, file->path, true, error);
    if (folder >= 0)
        *LIST_APPEND(download->folders) =
            (struct download_folder){text_copy(file->path), file->mode, file->modified};
    return folder >= 0;
}

static bool on_begin(void *context, const struct export_file *sent, struct error *error) {
    struct download *download = context;
    autofree char *target = local_target(download, sent);
    struct export_file local = *sent, *file = &local;
    local.link = target;
    download->is_dropped = true;
    if (!path_is_clean(file->path))
        return on_skip(download, file->path, "it is no path within a folder", error);
    if (file->link && !link_stays_inside(file->path, file->link)) {
        progress_bar_erase(&download->bar);
        notice("Left out %s, a symlink to %s, outside the results.", file->path, file->link);
        return true;
    }
    if (is_superseded(download, file))
        return true;
    bool is_folder = !file->link && S_ISDIR(file->mode);
    download->is_dropped = is_folder; // it is not counted, and has no bytes
    download->modified = file->modified;
    download->size = download->awaited = file->link || is_folder ? 0 : file->size;
    if (!download_open(download, error))
        return false;
    if (download->tar)
        return begin_member(download, file, error);
    if (is_folder)
        return begin_folder(download, file, error);
    if (file->link)
        return tree_link(download->root, file->path, file->link, error);
    return temp_file_open(&download->temp, download->root, file->path, file->mode ? file->mode & 0777 : 0666,
                          error);
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    struct download *download = context;
    progress_bar_set(&download->bar, download->bar.done_bytes + (int64_t)length);
    if (download->is_dropped)
        return true;
    if ((int64_t)length > download->awaited)
        return error_set(error, "a file is longer than was announced");
    download->awaited -= (int64_t)length;
    if (download->tar)
        return archive_write_data(download->tar, data, length) == (ssize_t)length ||
               fail_tar(download, error);
    return file_write_all(download->temp.descriptor, data, length) ||
           error_from_errno(error, "cannot write %s/%s", download->name, download->temp.path);
}

static bool on_end(void *context, struct error *error) {
    struct download *download = context;
    if (download->is_dropped)
        return true;
    if (download->awaited > 0)
        return error_set(error, "a file is shorter than was announced");
    download->files++;
    download->bytes += download->size;
    return !download->temp.path || temp_file_commit(&download->temp, download->modified, error);
}

struct export_sink download_sink(struct download *download) {
    return (struct export_sink){on_total, on_begin, on_data, on_end, on_skip, download};
}

// As tar does for a user, this obeys the umask and gives no special bits.
void download_apply(int descriptor, mode_t mode, int64_t modified) {
    mode_t mask = umask(0);
    umask(mask);
    if (mode)
        fchmod(descriptor, mode & ~mask & 0777);
    if (modified > 0)
        futimens(descriptor,
                 (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {modified / 1000, modified % 1000 * 1000000}});
}

// A folder stays open to its owner, for the next download into it.
bool download_finish(struct download *download, struct error *error) {
    FOR_EACH (folder, download->folders) {
        autoclose int descriptor = tree_open_folder(download->root, folder->path, false, error);
        download_apply(descriptor, folder->mode | S_IRWXU, folder->modified);
    }
    return !download->tar || archive_write_close(download->tar) == ARCHIVE_OK || fail_tar(download, error);
}

void download_clear(struct download *download) {
    progress_bar_erase(&download->bar);
    temp_file_discard(&download->temp);
    close_descriptor(&download->root);
    if (download->tar) {
        archive_write_fail(download->tar); // a stream that was cut must not look whole
        archive_write_free(download->tar);
    }
    FOR_EACH (folder, download->folders)
        free(folder->path);
    free(download->folders.items);
    texts_free(&download->absent);
    json_release(&download->seen);
}
