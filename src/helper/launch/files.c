#include "hosts.h"
#include "launchers.h"

#include <ffdl/helper/launch.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <resolv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOSTS_LIMIT (4 * MIB)

static bool write_environment(const struct own_pod *pod, const struct order *order, struct error *error) {
    autotexts variables = {0};
    if (!launch_variables(&variables, pod, order, error))
        return false;
    autobuffer content = {0};
    FOR_EACH (variable, variables)
        buffer_append(&content, *variable, strlen(*variable) + 1);
    autofree char *path = text_format("%s/" AGENT_ENVIRONMENT_NAME, pod->run_dir);
    return file_replace(path, content.data, content.length, 0644, error);
}

static bool write_hostfiles(const struct own_pod *pod, const struct order *order, struct error *error) {
    for (int is_for_hydra = 0; is_for_hydra <= 1 && pod_mpi_part(pod, order->learner) != MPI_PART_NONE;
         is_for_hydra++) {
        autofree char *path =
            text_format("%s/%s", pod->run_dir, is_for_hydra ? HYDRA_HOSTFILE_NAME : HOSTFILE_NAME);
        autofree char *lines = launch_hostfile(pod, order, is_for_hydra);
        if (!file_replace(path, lines, strlen(lines), 0644, error))
            return false;
    }
    return true;
}

// Emptied in place where it can be, since other nodes' NFS clients remember which file a name stood for.
static bool empty_rendezvous_file(const struct own_pod *pod, const struct order *order, struct error *error) {
    if (pod->setup.has_workspace && !pod_is_leader(pod, order->learner))
        return true;
    autofree char *path = text_format("%s/%s", pod->job_dir, pod->setup.training_id);
    int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    autoclose int file = open(path, flags | O_TRUNC, 0666);
    if (file < 0 && errno != ENOENT) {
        int refusal = errno;
        if (unlink(path) == 0)
            file = open(path, flags | O_EXCL, 0666);
        else if (errno == EISDIR) // scripts may use it as a folder of their own
            return true;
        else
            errno = refusal;
    }
    if (file < 0)
        return error_from_errno(error, "user %u cannot empty %s", geteuid(), path);
    fchmod(file, 0666); // refused only if the learner's user has made it
    return true;
}

static char *hosts_for(const struct own_pod *pod, const struct order *order, const char *old) {
    res_init();
    autofree char *hosts = hosts_with_peers(old, order, _res.dnsrch[0]);
    const struct peer *own = pod_own_peer(pod, order);
    char name[HOST_NAME_MAX + 1] = "";
    if (!pod->setup.host_network || !own || !own->address || gethostname(name, sizeof name) != 0)
        return STEAL(hosts);
    return hosts_with_own_name(hosts, name, own->address);
}

// In place, since a mount holds on to the file and not to its name. No command runs meanwhile.
static bool write_hosts(const struct own_pod *pod, const struct order *order, struct error *error) {
    autofree char *path = text_format("%s/" HOSTS_FILE_NAME, pod->run_dir);
    autoclose int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat found;
    if (file < 0 || fstat(file, &found) != 0)
        return error_from_errno(error, "cannot open %s", path);
    if (!S_ISREG(found.st_mode) || found.st_size > (off_t)HOSTS_LIMIT)
        return error_set(error, "the learner's /etc/hosts is not a file of at most 4 MiB");
    autofree char *old = allocate((size_t)found.st_size + 1);
    if (pread(file, old, (size_t)found.st_size, 0) < 0)
        return error_from_errno(error, "cannot read %s", path);
    autofree char *hosts = hosts_for(pod, order, old);
    return (file_write_all(file, hosts, strlen(hosts)) && ftruncate(file, (off_t)strlen(hosts)) == 0) ||
           error_from_errno(error, "cannot write %s", path);
}

bool launch_write_files(const struct own_pod *pod, const struct order *order, bool has_our_hosts,
                        struct error *error) {
    return write_environment(pod, order, error) && write_hostfiles(pod, order, error) &&
           empty_rendezvous_file(pod, order, error) && (!has_our_hosts || write_hosts(pod, order, error));
}
