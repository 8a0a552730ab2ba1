#include "install.h"

#include <ffdl/agent/command.h>
#include <ffdl/agent/entrypoint.h>
#include <ffdl/protocol/agent.h>
#include <ffdl/protocol/shell.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRAM_LIMIT (64 * MIB)
#define HOSTS_PATH "/etc/hosts"

// The learner and the helper may be any two users, and both make files here. An emptyDir is open already.
static bool open_to_all(const char *folder, struct error *error) {
    struct stat found;
    if (stat(folder, &found) == 0 &&
        ((found.st_mode & 0777) == 0777 || chmod(folder, (found.st_mode & ALLPERMS) | 0777) == 0))
        return true;
    return error_from_errno(error, "cannot make %s writable for the pod's other containers", folder);
}

// In place: where this runs again in a living pod, the learner's mount holds on to the file.
static bool copy_hosts(const char *folder, struct error *error) {
    autobuffer hosts = {0};
    if (!file_read(&hosts, HOSTS_PATH, MIB, error))
        buffer_append_text(&hosts, "127.0.0.1\tlocalhost\n::1\tlocalhost\n");
    autofree char *path = text_format("%s/" HOSTS_FILE_NAME, folder);
    autoclose int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    return (file >= 0 && fchmod(file, 0666) == 0 && file_write_all(file, hosts.data, hosts.length)) ||
           error_from_errno(error, "cannot write %s", path);
}

bool has_installed_hosts(const char *folder) {
    autofree char *path = text_format("%s/" HOSTS_FILE_NAME, folder);
    struct stat installed, used;
    return stat(path, &installed) == 0 && stat(HOSTS_PATH, &used) == 0 && installed.st_dev == used.st_dev &&
           installed.st_ino == used.st_ino;
}

// Run by such a name, the agent stands in for that program.
static bool add_alias(const char *folder, const char *subfolder, const char *name, struct error *error) {
    autofree char *programs = text_format("%s/%s", folder, subfolder);
    autofree char *path = text_format("%s/%s", programs, name);
    return folder_create(programs, 0755, error) &&
           (symlink("../bin/ffdl-agent", path) == 0 || errno == EEXIST ||
            error_from_errno(error, "cannot make %s", path));
}

bool install(const char *folder, struct error *error) {
    autofree char *bin = text_format("%s/bin", folder);
    autofree char *path = text_format("%s/ffdl-agent", bin);
    autobuffer program = {0};
    umask(022);
    return folder_create(bin, 0755, error) && open_to_all(folder, error) && copy_hosts(folder, error) &&
           add_alias(folder, SHELL_PROGRAMS_NAME, "ssh", error) &&
           add_alias(folder, SHELL_PROGRAMS_NAME, "horovodrun", error) &&
           entrypoint_install_recorder(folder, error) && python_hooks_install(folder, error) &&
           add_alias(folder, PYTHON_HOOKS_NAME, "deepspeed", error) &&
           file_read(&program, "/proc/self/exe", PROGRAM_LIMIT, error) &&
           file_replace(path, program.data, program.length, 0755, error);
}
