#include "follower.h"

#include "mirror.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>
#include <ffdl/protocol/pod.h>

#include <stdlib.h>

#define PODS_OF_A_ROLE 4 // each takes a kubectl, and most scripts write on the first rank alone
#define RETRY_INTERVAL SECONDS(15)
#define STORE_TRIES 3

struct watch {
    char *pod;
    struct mirror_feed feed;
    struct export_sink sink;
    struct remote_read *read;
    int64_t retry_time;
};

struct follower {
    struct job job;
    struct mirror mirror;
    struct texts tops;
    LIST_OF(struct watch *) watches;
    int64_t read_attempt; // the store has been read since this one stopped
    int store_failures;   // in a row
    int64_t store_retry_time;
    bool is_done;
    char *told;
};

struct follower *follower_open(struct cluster *cluster, const char *operand, int root, struct error *error) {
    struct follower *follower = allocate(sizeof *follower);
    *follower = (struct follower){.mirror.root = -1};
    if (!job_fetch_or_recall(&follower->job, cluster, operand, false, error) ||
        (follower->mirror.root = tree_open_folder(root, follower->job.meta.name, true, error)) < 0) {
        follower_free(follower);
        return NULL;
    }
    *LIST_APPEND(follower->tops) = path_join(&RESULTS_MOUNT[1], follower->job.training_id);
    *LIST_APPEND(follower->tops) = path_join(&JOB_DIR[1], MODEL_FOLDER);
    return follower;
}

static void warn_once(struct follower *follower, const struct error *error) {
    if (!interrupting_signal() && !text_equal(follower->told, error->message))
        notice("warning: %s: %s", follower->job.meta.name, error->message);
    text_replace(&follower->told, error->message);
}

static void stop_watch(struct watch *watch) {
    remote_read_free(STEAL(watch->read));
    mirror_feed_close(&watch->feed);
}

static struct watch *watch_of(struct follower *follower, const char *pod) {
    struct watch **known = LIST_FIND(each, follower->watches, text_equal((*each)->pod, pod));
    if (known)
        return *known;
    struct watch *watch = *LIST_APPEND(follower->watches) = allocate(sizeof *watch);
    *watch = (struct watch){text_copy(pod), {&follower->mirror, follower->tops}, mirror_sink(&watch->feed)};
    return watch;
}

// A stream that ends with its pod is no news.
static void keep_watch(struct follower *follower, struct cluster *cluster, struct watch *watch) {
    if ((watch->read && !remote_read_is_over(watch->read)) || time_monotonic() < watch->retry_time)
        return;
    struct error error;
    autojson *pod = cluster_get(cluster, &pods, watch->pod, &error);
    if (!pod && error.code != 404)
        warn_once(follower, &error);
    bool runs = pod_runs_container(pod, CONTAINER_HELPER) && !json_at(pod, "metadata.deletionTimestamp");
    if (watch->read) {
        if (runs && !remote_read_succeeded(watch->read, &error))
            warn_once(follower, &error);
        watch->retry_time = runs ? time_monotonic() + RETRY_INTERVAL : 0;
        stop_watch(watch);
    } else if (runs) {
        watch->read =
            remote_watch_start(cluster, watch->pod, follower->tops, EVENT_FILE_PREFIX, &watch->sink);
    }
}

static void keep_watches(struct follower *follower, struct cluster *cluster) {
    automembers members = {0};
    members_list(&members, &follower->job);
    FOR_EACH (member, members)
        if (member->pod && member->index <= PODS_OF_A_ROLE)
            keep_watch(follower, cluster, watch_of(follower, member->pod));
}

// True once it is read, or there is no use in trying again.
static bool read_store(struct follower *follower, struct cluster *cluster,
                       const struct invocation *invocation) {
    if (time_monotonic() < follower->store_retry_time)
        return false;
    struct error error;
    CLEANUP(mirror_feed_close) struct mirror_feed feed = {&follower->mirror};
    struct export_sink sink = mirror_sink(&feed);
    struct results_query query = {.name_prefix = EVENT_FILE_PREFIX, .sink = &sink, .recurses = true};
    if (results_read(cluster, invocation, &follower->job, &query, &error)) {
        follower->store_failures = 0;
        return true;
    }
    warn_once(follower, &error);
    follower->store_retry_time = time_monotonic() + SECONDS(++follower->store_failures);
    return follower->store_failures >= STORE_TRIES;
}

// A job that is deleted, or has given its name to another, has no more to give.
static void refresh(struct follower *follower, struct cluster *cluster) {
    struct error error;
    autojson *object = cluster_get(cluster, &training_jobs, follower->job.meta.name, &error);
    if (object && text_equal(json_text_at(object, "metadata.uid"), follower->job.meta.uid))
        job_from_object(&follower->job, object);
    else if (object || error.code == 404)
        follower->is_done = true;
    else
        warn_once(follower, &error);
}

void follower_step(struct follower *follower, struct cluster *cluster, const struct invocation *invocation) {
    const struct job *job = &follower->job;
    if (follower->is_done)
        return;
    if (!job_is_finished(job))
        refresh(follower, cluster);
    if (!follower->is_done && !job_is_finished(job))
        keep_watches(follower, cluster);
    // The store has what earlier pods wrote, and what the last ones wrote as they went.
    bool rests = job_is_finished(job) || text_equal(job->status.phase, PHASE_SUSPENDED);
    int64_t stopped = job->status.attempt - !rests;
    bool is_current = stopped <= 0 || !job->results_source || follower->read_attempt >= stopped;
    if (!follower->is_done && !is_current && (is_current = read_store(follower, cluster, invocation)))
        follower->read_attempt = stopped;
    follower->is_done |= is_current && job_is_finished(job);
    if (!follower->is_done)
        return;
    FOR_EACH (watch, follower->watches)
        stop_watch(*watch);
    if (!follower->mirror.has_any && !follower->store_failures)
        notice("%s %s. `kubectl ffdl metrics %s --plot` draws what else it reported.", job->meta.name,
               job->results_source ? "has no event files"
                                   : "stored nothing, so any event files went with its pods",
               job->meta.name);
}

bool follower_is_done(const struct follower *follower) {
    return follower->is_done;
}

bool follower_has_failed(const struct follower *follower) {
    return follower->store_failures > 0;
}

void follower_free(struct follower *follower) {
    FOR_EACH (watch, follower->watches) {
        stop_watch(*watch);
        free((*watch)->pod);
        free(*watch);
    }
    free(follower->watches.items);
    close_descriptor(&follower->mirror.root);
    texts_free(&follower->mirror.warnings);
    texts_free(&follower->tops);
    job_clear(&follower->job);
    free(follower->told);
    free(follower);
}
