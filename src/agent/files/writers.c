// Which files the command is writing, from /proc. Only a file below a root is looked at: any other may lie
// on a mount that hangs.
#include "../agent.h"
#include "../processes.h"
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

// PROCMAP_QUERY of Linux 6.11, which older headers lack.
struct mapping_query {
    uint64_t size, flags, address, start, end, unused[5];
    uint32_t path_size, build_id_size;
    uint64_t path, build_id;
};

#define MAPPING_QUERY _IOWR('f', 17, struct mapping_query)
#define NEXT_SHARED_WRITABLE_FILE (0x10 | 0x08 | 0x02 | 0x20)

struct search {
    struct file_call *call;
    struct texts roots;
    struct texts real_roots; // as the kernel spells them
};

// The kernel adds " (deleted)" to the path of a deleted file, which then leads nowhere. Asking NFS for more
// than the type would make it write the file out first.
static bool is_regular(const char *path) {
    struct statx found;
    return !is_nfs_leftover(basename(path)) &&
           statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &found) == 0 && S_ISREG(found.stx_mode);
}

// As the helper spells it; NULL unless it is below a root.
static char *path_below_a_root(const struct search *search, const char *real_path) {
    for (size_t i = 0; i < search->roots.count; i++) {
        size_t length = strlen(search->real_roots.items[i]);
        if (text_starts_with(real_path, search->real_roots.items[i]) && real_path[length] == '/')
            return text_join(search->roots.items[i], '/', real_path + length + 1);
    }
    return NULL;
}

static bool report_if_below_a_root(const struct search *search, const char *real_path) {
    autofree char *path = path_below_a_root(search, real_path);
    return !path || !is_regular(path) || call_send(search->call, &(struct file_entry){.mode = S_IFREG}, path);
}

// The mode of a descriptor's link says how it was opened.
static bool search_descriptors(const struct search *search, pid_t pid) {
    autofree char *path = text_format("/proc/%d/fd", pid);
    DIR *links = opendir(path);
    if (!links)
        return true;
    bool is_sent = true;
    for (const struct dirent *entry; is_sent && (entry = readdir(links));) {
        char target[FILE_PATH_SIZE];
        ssize_t length = readlinkat(dirfd(links), entry->d_name, target, sizeof target - 1);
        if (length <= 0 || *target != '/')
            continue;
        target[length] = '\0';
        struct stat link;
        if (fstatat(dirfd(links), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 && (link.st_mode & S_IWUSR))
            is_sent = report_if_below_a_root(search, target);
    }
    closedir(links);
    return is_sent;
}

// A line is "start-end rw-s offset device inode path", with "\012" for a line break in the path.
static char *path_if_mapped_for_writing(char *line) {
    const char *access = strchr(line, ' ');
    char *path = access && strnlen(access, 5) == 5 && access[2] == 'w' && access[4] == 's'
                     ? strchr(access, '/')
                     : NULL;
    if (!path)
        return NULL;
    path[strcspn(path, "\n")] = '\0';
    for (char *escape = path; (escape = strstr(escape, "\\012")); *escape = '\n')
        memmove(escape + 1, escape + 4, strlen(escape + 4) + 1);
    return path;
}

// Printing the thousands of mappings of a PyTorch process is most of the cost, so a kernel that can say that
// none of them matters is asked first.
static bool may_map_a_root(const struct search *search, int maps) {
    char path[FILE_PATH_SIZE];
    for (uint64_t address = 0;;) {
        struct mapping_query query = {sizeof query, NEXT_SHARED_WRITABLE_FILE, address,
                                      .path_size = sizeof path, .path = (uintptr_t)path};
        *path = '\0';
        if (ioctl(maps, MAPPING_QUERY, &query) != 0)
            return errno != ENOENT;
        autofree char *below_a_root = path_below_a_root(search, path);
        if (below_a_root)
            return true;
        address = query.end;
    }
}

static bool search_mappings(const struct search *search, pid_t pid) {
    autofree char *name = text_format("/proc/%d/maps", pid);
    FILE *maps = fopen(name, "re");
    if (!maps)
        return true;
    char page[4 * KIB]; // what the kernel gives at a time
    setvbuf(maps, page, _IOFBF, sizeof page);
    bool is_sent = true;
    autofree char *line = NULL;
    bool is_worth_reading = may_map_a_root(search, fileno(maps));
    for (size_t size = 0; is_worth_reading && is_sent && getline(&line, &size, maps) > 0;) {
        const char *path = path_if_mapped_for_writing(line);
        is_sent = !path || report_if_below_a_root(search, path);
    }
    fclose(maps);
    return is_sent;
}

bool files_find_writers(struct file_call *call) {
    struct search search = {call};
    FOR_EACH_ROOT (root, call->request) {
        share_tree(root, call->request->helper_uid);
        autofree char *real_root = realpath(root, NULL);
        if (real_root) {
            texts_append(&search.roots, root);
            texts_append(&search.real_roots, real_root);
        }
    }
    bool is_sent = true;
    struct processes processes = list_descendants();
    FOR_EACH (process, processes)
        is_sent =
            is_sent && search_descriptors(&search, process->pid) && search_mappings(&search, process->pid);
    free(processes.items);
    texts_free(&search.roots);
    texts_free(&search.real_roots);
    return is_sent;
}
