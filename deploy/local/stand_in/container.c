// Starts one container of a stand-in node, or a command in one that runs, and exits as it does.
//
//   container [OPTION...] -- COMMAND...
//     --root FOLDER, --hostname NAME, --read-only     a new container
//     --bind FLAGS SOURCE TARGET                      r: read-only; s: receives mounts; b: shares them
//     --enter PID                                     in place of those
//     --user UID, --group GID (the first is primary), --capabilities MASK, --no-new-privileges, --in FOLDER
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/mount.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST 128
#define START_ERROR 128

static struct bind {
    const char *flags, *source, *target;
    int tree;
} binds[MOST];
static gid_t groups[MOST];
static size_t bind_count, group_count;
static const char *root, *hostname, *entered, *folder = "/";
static unsigned long long capabilities = ~0ULL;
static uid_t user;
static bool is_read_only, gains_no_privileges;

static int must(long result, const char *what) {
    if (result < 0) {
        fprintf(stderr, "container: %s: %s\n", what, strerror(errno));
        _exit(START_ERROR);
    }
    return (int)result;
}

static void change_mount(const char *source, const char *target, const char *type, unsigned long flags) {
    must(syscall(SYS_mount, source, target, type, flags, NULL), target);
}

static void make_parents(const char *path) {
    char part[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        mkdir(part, 0755);
    }
}

static void make_mount_point(const struct bind *bind) {
    struct stat source;
    must(fstat(bind->tree, &source), bind->source);
    make_parents(bind->target);
    if (S_ISDIR(source.st_mode))
        mkdir(bind->target, 0755);
    else
        mknod(bind->target, S_IFREG | 0644, 0);
}

// Sources are taken before the root changes and attached after, so a target's symlinks stay in the image.
static void build_root(void) {
    for (struct bind *each = binds; each < binds + bind_count; each++)
        each->tree = must(syscall(SYS_open_tree, AT_FDCWD, each->source,
                                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | 0x8000 /* AT_RECURSIVE */),
                          each->source);
    change_mount(NULL, "/", NULL, MS_REC | MS_PRIVATE);
    change_mount(root, root, NULL, MS_BIND);
    must(chdir(root), root);
    mkdir("proc", 0555);
    change_mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
    must(syscall(SYS_pivot_root, ".", "."), "pivot_root");
    must(syscall(SYS_umount2, ".", 2 /* MNT_DETACH */), "the old root");
    must(chdir("/"), "/");

    for (struct bind *each = binds; each < binds + bind_count; each++) {
        make_mount_point(each);
        must(syscall(SYS_move_mount, each->tree, "", AT_FDCWD, each->target,
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS),
             each->target);
        if (!strchr(each->flags, 'b'))
            change_mount(NULL, each->target, NULL,
                         MS_REC | (strchr(each->flags, 's') ? MS_SLAVE : MS_PRIVATE));
    }
    make_parents(folder);
    mkdir(folder, 0755);
    for (struct bind *each = binds; each < binds + bind_count; each++)
        if (strchr(each->flags, 'r'))
            change_mount(NULL, each->target, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY);
    if (is_read_only)
        change_mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY);
    must(sethostname(hostname, strlen(hostname)), "the host name");
}

static void enter_namespaces(void) {
    static const char *const names[] = {"pid", "uts", "mnt"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%s/ns/%s", entered, names[i]);
        must(setns(must(open(path, O_RDONLY | O_CLOEXEC), path), 0), path);
    }
}

static void drop_privileges(void) {
    for (int capability = 0; capability < 64; capability++)
        if (!(capabilities >> capability & 1))
            prctl(PR_CAPBSET_DROP, capability);
    if (gains_no_privileges)
        must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    // So that the user can open /dev/stdout.
    must(fchown(STDOUT_FILENO, user, (gid_t)-1), "its output");
    must(setgroups(group_count, groups), "setgroups");
    must(setgid(groups[0]), "setgid");
    must(setuid(user), "setuid");
}

static char **read_options(char **word) {
    for (; *word && strcmp(*word, "--") != 0; word++) {
        if (!strcmp(*word, "--bind") && bind_count < MOST) {
            binds[bind_count++] = (struct bind){word[1], word[2], word[3], -1};
            word += 3;
        } else if (!strcmp(*word, "--group") && group_count < MOST)
            groups[group_count++] = (gid_t)atol(*++word);
        else if (!strcmp(*word, "--user"))
            user = (uid_t)atol(*++word);
        else if (!strcmp(*word, "--capabilities"))
            capabilities = strtoull(*++word, NULL, 10);
        else if (!strcmp(*word, "--root"))
            root = *++word;
        else if (!strcmp(*word, "--hostname"))
            hostname = *++word;
        else if (!strcmp(*word, "--enter"))
            entered = *++word;
        else if (!strcmp(*word, "--in"))
            folder = *++word;
        else if (!strcmp(*word, "--read-only"))
            is_read_only = true;
        else if (!strcmp(*word, "--no-new-privileges"))
            gains_no_privileges = true;
        else
            break;
    }
    errno = EINVAL;
    must(*word && !strcmp(*word, "--") && word[1] && (entered || (root && hostname)) ? 0 : -1, "its options");
    return word + 1;
}

// The node was started in a shell's background, where the keyboard's signals are ignored.
static void take_terminal(void) {
    must(ioctl(STDIN_FILENO, TIOCSCTTY, 0), "its terminal");
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
}

int main(int count, char **words) {
    (void)count;
    char **command = read_options(words + 1);
    umask(022);
    if (entered)
        enter_namespaces();
    else
        must(unshare(CLONE_NEWPID), "unshare");
    pid_t child = must(fork(), "fork");
    if (child == 0) {
        setsid();
        if (isatty(STDIN_FILENO))
            take_terminal();
        if (!entered) {
            must(unshare(CLONE_NEWNS | CLONE_NEWUTS), "unshare");
            build_root();
        }
        must(chdir(folder), folder);
        drop_privileges();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        must(execvp(command[0], command), command[0]);
    }
    int status;
    must(waitpid(child, &status, 0), "waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
