#include <ffdl/helper/pod.h>

#include <errno.h>
#include <pthread.h>

bool thread_start(void *(*run)(void *argument), void *argument, struct error *error) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, argument);
    if (errno != 0)
        return error_from_errno(error, "cannot start a thread");
    pthread_detach(thread);
    return true;
}
