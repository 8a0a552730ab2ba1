#include "testing.h"

#include <ffdl/helper/agent/files.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct file_request request = {.operation = FILES_LIST, .roots = {"/root"}};

// It sends one reply, and hangs up.
struct fake_agent {
    int listener;
    struct buffer reply;
};

static void *answer(void *argument) {
    const struct fake_agent *agent = argument;
    autoclose int connection = accept(agent->listener, NULL, NULL);
    struct file_request received;
    if (recv(connection, &received, sizeof received, 0) > 0 && received.version == AGENT_PROTOCOL_VERSION)
        send(connection, agent->reply.data, agent->reply.length, MSG_NOSIGNAL);
    return NULL;
}

static bool note_path(void *context, const struct file_entry *entry, const char *path) {
    buffer_append_text(context, path);
    return true;
}

static bool give_up(void *context, int64_t bytes) {
    return false;
}

// Of one entry, and then a last one unless `failure` is negative.
static void assert_outcome(mode_t mode, const char *path, int64_t failure, int code, const char *heard) {
    autofolder *run_dir = create_test_folder();
    struct error error = {0};
    struct fake_agent agent = {listen_in_folder(run_dir, FILE_SOCKET_NAME, 0, &error)};
    buffer_append(&agent.reply, &(struct file_entry){.mode = mode}, sizeof(struct file_entry));
    buffer_append(&agent.reply, path, strlen(path) + 1);
    if (failure >= 0) {
        buffer_append(&agent.reply, &(struct file_entry){true, failure}, sizeof(struct file_entry));
        buffer_append(&agent.reply, "why", 4);
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, answer, &agent), 0);
    autobuffer paths = {0};
    bool is_done =
        agent_files_call(run_dir, &request, &(struct agent_files_listener){note_path, &paths}, &error);
    pthread_join(thread, NULL);
    close(agent.listener);
    buffer_free(&agent.reply);
    assert_int_equal(is_done, code == 0);
    assert_int_equal(error.code, code);
    assert_string_equal(buffer_text(&paths), heard);
}

static void a_call_ends_as_the_agent_says_or_with_its_death(void **state) {
    assert_outcome(S_IFREG | 0644, "/root/a/...", 0, 0, "/root/a/...");
    assert_outcome(S_IFDIR, "/root/a", ENOSPC, ENOSPC, "/root/a");
    assert_outcome(S_IFLNK, "/root/a", -1, ECONNREFUSED, "/root/a");
}

static void a_forged_reply_is_refused(void **state) {
    static const char *const paths[] = {"/root",      "/root/",     "/rooted/a",
                                        "/root/../a", "/root/a//b", "/root/."};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_outcome(S_IFREG, paths[i], 0, EPROTO, "");
    assert_outcome(S_IFCHR, "/root/a", 0, EPROTO, "");
    assert_outcome(S_IFREG, "/root/a", ECANCELED, EPROTO, "/root/a");
    static const int lengths[] = {FILE_PATH_SIZE, FILE_REPLY_SIZE};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        autofree char *path = text_format("/root/%0*d", lengths[i], 0);
        assert_outcome(S_IFREG, path, 0, EPROTO, "");
    }
}

static void a_silent_agent_can_be_given_up_and_a_symlink_is_no_agent(void **state) {
    autofolder *run_dir = create_test_folder();
    struct agent_files_listener listener = {.observer = &(struct store_observer){give_up}};
    struct error error;
    autoclose int silent = listen_in_folder(run_dir, FILE_SOCKET_NAME, 0, &error);
    assert_true(silent >= 0);
    assert_false(agent_files_call(run_dir, &request, &listener, &error));
    assert_int_equal(error.code, ECANCELED);
    assert_int_equal(chdir(run_dir), 0);
    assert_int_equal(rename(FILE_SOCKET_NAME, "other"), 0);
    assert_int_equal(symlink("other", FILE_SOCKET_NAME), 0);
    assert_false(agent_files_call(run_dir, &request, &listener, &error));
    assert_int_equal(error.code, ECONNREFUSED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_ends_as_the_agent_says_or_with_its_death),
        cmocka_unit_test(a_forged_reply_is_refused),
        cmocka_unit_test(a_silent_agent_can_be_given_up_and_a_symlink_is_no_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
