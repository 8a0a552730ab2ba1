// Stand-ins for many learner pods in one process. Each answers with the helper's own sync server, and obeys
// at once; there is no agent, command or store behind it.
//
//   many_helpers FOLDER PUBLIC_KEY
//
// It reads lines. "pod UID ADDRESS" adds one; "train SECONDS" makes each start to report progress within that
// time; and "finish" ends their commands.
#include <ffdl/helper/sync.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOTAL_STEPS 1000000

struct learner {
    struct own_pod pod;
    struct sync_server server;
    struct report report;
    bool trains;
};

static const char *folder;
static char *public_key;
static LIST_OF(struct learner *) learners;
static struct buffer input;

static void take_step(struct report *report) {
    static const char *const names[] = {"loss", "accuracy", "learning_rate", "images_per_second"};
    report->step++;
    report->total_steps = TOTAL_STEPS;
    report->seconds_left = TOTAL_STEPS - report->step;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (report->metrics.count == i)
            LIST_APPEND(report->metrics)->name = text_copy(names[i]);
        free(report->metrics.items[i].value);
        report->metrics.items[i].value = text_format("%g", (double)(i + 1) / (double)(report->step + 2));
    }
}

static void on_order(void *context, const struct order *order) {
    struct learner *learner = context;
    if (order->step == STEP_PREPARE)
        text_replace(&learner->report.prepared, order->roster);
    if (order->step == STEP_RUN) {
        learner->report.attempt = order->attempt;
        learner->report.started = true;
    }
}

// The server passes on progress as often as it would for a command that reports without pause.
static void publish(void *context) {
    struct learner *learner = context;
    if (learner->trains && !learner->report.ending.time)
        take_step(&learner->report);
    sync_server_publish(&learner->server, &learner->report);
}

static void add_learner(const char *uid, const char *address) {
    struct learner *learner = *LIST_APPEND(learners) = allocate(sizeof *learner);
    learner->pod = (struct own_pod){.setup.public_key = public_key,
                                    .uid = text_copy(uid),
                                    .state_dir = text_format("%s/%s", folder, uid),
                                    .listen = text_format("%s:%d", address, SYNC_PORT)};
    learner->report = (struct report){.version = SYNC_VERSION, .pod_uid = text_copy(uid), .loaded = true};
    learner->server = (struct sync_server){
        .pod = &learner->pod, .on_order = on_order, .on_call = publish, .context = learner};
    struct error error;
    if (!folder_create(learner->pod.state_dir, 0700, &error) ||
        !sync_server_start(&learner->server, uv_default_loop(), &error)) {
        fprintf(stderr, "many_helpers: %s\n", error.message);
        exit(EXIT_FAILURE);
    }
    publish(learner);
}

static void start_training(void *context) {
    ((struct learner *)context)->trains = true;
    publish(context);
}

static void obey(const char *line) {
    char uid[64], address[64];
    int64_t seconds = 0;
    if (sscanf(line, "pod %63s %63s", uid, address) == 2) {
        add_learner(uid, address);
        return;
    }
    FOR_EACH (each, learners) {
        struct learner *learner = *each;
        if (text_starts_with(line, "train ") && text_to_integer(line + strlen("train "), &seconds)) {
            wakeup_set(wakeup_create(uv_default_loop(), start_training, learner),
                       random() % SECONDS(GREATER(seconds, 1)));
        } else if (text_equal(line, "finish")) {
            learner->report.ending.time = time_now();
            learner->report.stored = true;
            publish(learner);
        }
    }
}

static void on_input(uv_poll_t *poll, int status, int events) {
    (void)poll, (void)status, (void)events;
    char piece[4096];
    ssize_t length = read(STDIN_FILENO, piece, sizeof piece);
    if (length <= 0)
        _exit(EXIT_SUCCESS);
    buffer_append(&input, piece, (size_t)length);
    for (char *end; (end = strchr(input.data, '\n'));
         buffer_drop_front(&input, (size_t)(end + 1 - input.data))) {
        *end = '\0';
        obey(input.data);
    }
}

int main(int count, char **words) {
    if (count != 3) {
        fputs("Usage: many_helpers FOLDER PUBLIC_KEY\n", stderr);
        return EXIT_FAILURE;
    }
    folder = words[1];
    public_key = words[2];
    uv_poll_t poll;
    uv_poll_init(uv_default_loop(), &poll, STDIN_FILENO);
    uv_poll_start(&poll, UV_READABLE, on_input);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
