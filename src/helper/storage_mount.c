// `mode: Mount`: the privileged container keeps s3fs running, and the learner's helper waits for its mounts.
#include "storage_private.h"

#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_PAUSE 100
#define MOUNT_OVERDUE SECONDS(20)
#define RESTART_PAUSE SECONDS(3)
#define SECRET_VALUE_LIMIT (16 * KIB)

static bool is_mounted(const char *path) {
    struct statfs found;
    return statfs(path, &found) == 0 && found.f_type == FUSE_SUPER_MAGIC;
}

static bool check_settings(const struct place *from, struct error *error) {
    if (!from->anonymous && text_is_empty(from->secret_dir))
        return storage_fail(error, STORE_INVALID,
                            "s3fs cannot use a service account's role. Give secretName or anonymous, or use "
                            "mode Copy");
    // s3fs would read what follows a comma as an option, and what follows a dash or colon as another thing.
    if (text_contains(from->endpoint, ",") || text_contains(from->region, ",") ||
        text_contains(from->prefix, ":") || strpbrk(from->bucket, ",:/") || from->bucket[0] == '-')
        return storage_fail(error, STORE_INVALID,
                            "s3fs takes no comma in bucket, endpoint or region, and no colon in prefix. Use "
                            "mode Copy");
    return true;
}

// s3fs says why it fails only in its own log, so the same question is put to the store from here.
static bool check_source(struct storage *storage, const struct place *from, struct error *error) {
    autobucket *bucket = place_open_bucket(storage, from, error);
    autolisting *listing = bucket ? s3_listing_open(bucket, from->prefix, S3_LIST_CHILDREN) : NULL;
    const struct s3_object *first;
    return listing && s3_listing_next(listing, &first, error) &&
           (first || storage_fail(error, STORE_NOT_FOUND,
                                  "mode Mount needs a folder that holds files; check the prefix"));
}

bool mount_await(struct storage *storage, const struct input *input, struct error *error) {
    if (is_mounted(input->to))
        return true;
    if (!check_settings(&input->from, error) || !check_source(storage, &input->from, error))
        return false;
    autofree char *overdue = text_format("%s is not mounted yet; see the log of the pod's mount container",
                                         place_name(&input->from));
    for (int64_t start = time_monotonic(); !is_mounted(input->to);) {
        if (!storage->is_retrying && time_monotonic() - start > MOUNT_OVERDUE)
            watch_waiting(storage, REASON_STORE_UNAVAILABLE, overdue);
        if (!watch_pause(storage, POLL_PAUSE, error))
            return false;
    }
    watch_waiting(storage, NULL, NULL);
    return true;
}

// ---- The privileged container

struct client {
    const struct input *input;
    pid_t process;
    int64_t start_at;
};

// Also takes off what a killed container left, which would keep the kubelet from removing the pod.
static void unmount(const char *path) {
    struct statfs found;
    while ((statfs(path, &found) != 0 || found.f_type == FUSE_SUPER_MAGIC) &&
           umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
}

static void export_key(const struct place *from, const char *key, const char *older_name) {
    autofree char *path = text_format("%s/%s", text_or(from->secret_dir, ""), key);
    autobuffer value = {0};
    struct error ignored;
    unsetenv(key);
    if (from->anonymous || !file_read(&value, path, SECRET_VALUE_LIMIT, &ignored))
        return;
    const char *trimmed = text_trim(value.data);
    if (*trimmed) {
        setenv(key, trimmed, true);
        setenv(older_name, trimmed, true);
    }
}

static char *describe_options(const struct place *from) {
    // Read-only here, because a mount that propagates does not take on the learner's readOnly.
    autobuffer options = {0};
    buffer_append_text(&options, "ro,allow_other,umask=0222,mp_umask=0222");
    const char *region = text_or(from->region, "us-east-1");
    if (!text_is_empty(from->region))
        buffer_printf(&options, ",endpoint=%s", region);
    if (!text_is_empty(from->endpoint)) {
        buffer_printf(&options, ",url=%s%s", text_contains(from->endpoint, "://") ? "" : "https://",
                      from->endpoint);
        while (options.data[options.length - 1] == '/')
            options.data[--options.length] = '\0';
    } else if (!text_is_empty(from->region)) {
        buffer_printf(&options, ",url=https://s3.%s.amazonaws.com", region);
    }
    if (!text_is_empty(from->endpoint) || strchr(from->bucket, '.'))
        buffer_append_text(&options, ",use_path_request_style");
    if (from->anonymous)
        buffer_append_text(&options, ",public_bucket=1");
    return buffer_take(&options);
}

static _Noreturn void become_s3fs(const struct helper_setup *setup, const struct input *input) {
    const struct place *from = &input->from;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    export_key(from, "AWS_ACCESS_KEY_ID", "AWSACCESSKEYID");
    export_key(from, "AWS_SECRET_ACCESS_KEY", "AWSSECRETACCESSKEY");
    export_key(from, "AWS_SESSION_TOKEN", "AWSSESSIONTOKEN");
    if (!text_is_empty(setup->ca_file))
        setenv("CURL_CA_BUNDLE", setup->ca_file, true);
    char *prefix = s3_folder_prefix(from->prefix);
    char *source =
        *prefix ? text_format("%s:/%.*s", from->bucket, (int)strlen(prefix) - 1, prefix) : from->bucket;
    execlp("s3fs", "s3fs", source, input->to, "-f", "-o", describe_options(from), NULL);
    log_error("cannot run s3fs; mount.image must hold it", "cause", strerror(errno));
    _exit(127);
}

static void keep_running(const struct helper_setup *setup, struct client *client) {
    const struct input *input = client->input;
    if (client->process > 0 && waitpid(client->process, NULL, WNOHANG) != 0) {
        log_warning("s3fs has ended, and will be started again", "input", input->name);
        unmount(input->to);
        client->process = 0;
        client->start_at = time_monotonic() + RESTART_PAUSE;
    }
    if (client->process > 0 || time_monotonic() < client->start_at)
        return;
    client->process = fork();
    if (client->process == 0)
        become_s3fs(setup, input);
}

static void stop(struct client *client) {
    if (client->process > 0) {
        // It has nothing to write. While it waits for a store that is down, even a look at its mount hangs.
        kill(client->process, SIGKILL);
        waitpid(client->process, NULL, 0);
    }
    unmount(client->input->to);
}

static bool make_ready(const struct input *input) {
    struct error error;
    unmount(input->to);
    if (check_settings(&input->from, &error) && folder_create(input->to, 0755, &error))
        return true;
    log_error("cannot mount", "input", input->name, "cause", error.message);
    return false;
}

int storage_hold_mounts(const struct helper_setup *setup, bool (*is_command_running)(void)) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    LIST_OF(struct client) clients = {0};
    FOR_EACH (input, setup->data)
        if (input->from.mount && make_ready(input))
            LIST_APPEND(clients)->input = input;
    for (bool is_stopping = false; !is_stopping || (is_command_running && is_command_running());) {
        FOR_EACH (client, clients)
            keep_running(setup, client);
        is_stopping |= sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = POLL_PAUSE * 1000000L}) > 0;
    }
    FOR_EACH (client, clients)
        stop(client);
    free(clients.items);
    return EXIT_SUCCESS;
}
