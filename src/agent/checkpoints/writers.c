// Which files the command is writing, from /proc. Only a file below a root is looked at: any other may lie
// on a mount that hangs.
#include "operations.h"

#include <ffdl/agent/processes/proc.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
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
    pthread_t thread;
    bool has_thread;
    struct texts roots;
    struct texts real_roots; // as the kernel spells them
    struct texts found;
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

static void note_if_below_a_root(struct search *search, const char *real_path) {
    autofree char *path = path_below_a_root(search, real_path);
    if (path && is_regular(path))
        texts_append(&search->found, path);
}

// The mode of a descriptor's link says how it was opened.
static void search_descriptors(struct search *search, pid_t pid) {
    autofree char *path = text_format("/proc/%d/fd", pid);
    autodir *links = opendir(path);
    for (const char *name; (name = next_name(links));) {
        char target[FILE_PATH_SIZE];
        ssize_t length = readlinkat(dirfd(links), name, target, sizeof target - 1);
        if (length <= 0 || *target != '/')
            continue;
        target[length] = '\0';
        struct stat link;
        if (fstatat(dirfd(links), name, &link, AT_SYMLINK_NOFOLLOW) == 0 && (link.st_mode & S_IWUSR))
            note_if_below_a_root(search, target);
    }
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

static void search_mappings(struct search *search, pid_t pid) {
    autofree char *name = text_format("/proc/%d/maps", pid);
    FILE *maps = fopen(name, "re");
    if (!maps)
        return;
    char page[4 * KIB]; // what the kernel gives at a time
    setvbuf(maps, page, _IOFBF, sizeof page);
    autofree char *line = NULL;
    bool is_worth_reading = may_map_a_root(search, fileno(maps));
    for (size_t size = 0; is_worth_reading && getline(&line, &size, maps) > 0;) {
        const char *path = path_if_mapped_for_writing(line);
        if (path)
            note_if_below_a_root(search, path);
    }
    fclose(maps);
}

static void *run_search(void *argument) {
    struct search *search = argument;
    struct processes processes = list_descendants();
    FOR_EACH (process, processes) {
        search_descriptors(search, process->pid);
        search_mappings(search, process->pid);
    }
    free(processes.items);
    return NULL;
}

static void clear_search(struct search *search) {
    texts_free(&search->roots);
    texts_free(&search->real_roots);
    texts_free(&search->found);
}

// The mappings of a process that is stuck in a driver may never be readable. The search is then left behind
// on its thread, so that the other requests are still served.
static bool ends_within(struct search *search, int64_t patience) {
    int64_t end = time_monotonic() + patience;
    struct timespec deadline = {end / 1000, end % 1000 * 1000000};
    if (search->has_thread)
        search->has_thread = pthread_clockjoin_np(search->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0;
    return !search->has_thread;
}

static bool fail_as_stuck(struct file_call *call) {
    return call_fail(call, ETIMEDOUT, "a process of the command is stuck in the kernel");
}

bool files_find_writers(struct file_call *call) {
    static struct search search;
    FOR_EACH_ROOT (root, call->request)
        share_tree(root, call->request->helper_uid);
    if (!ends_within(&search, 0))
        return fail_as_stuck(call);
    clear_search(&search);
    FOR_EACH_ROOT (root, call->request) {
        autofree char *real_root = realpath(root, NULL);
        if (real_root) {
            texts_append(&search.roots, root);
            texts_append(&search.real_roots, real_root);
        }
    }
    search.has_thread = pthread_create(&search.thread, NULL, run_search, &search) == 0;
    if (!search.has_thread) // the command has used up the container's processes
        run_search(&search);
    if (!ends_within(&search, stuck_patience()))
        return fail_as_stuck(call);
    FOR_EACH (path, search.found)
        if (!call_send(call, &(struct file_entry){.mode = S_IFREG}, *path))
            return false;
    return true;
}
