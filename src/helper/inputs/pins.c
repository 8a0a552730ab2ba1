// Agrees with the operator on what an input holds, so that all pods and attempts of a job get the same.
#include "kinds.h"

#define PIN_POLL 10

static bool await_pin(struct storage *storage, const char *input, bool is_proposed, bool is_commit,
                      char pin[COMMIT_SIZE], struct error *error) {
    const struct storage_observer *observer = &storage->options.observer;
    while (observer->find_pin && (!observer->find_pin(observer->context, input, pin) ||
                                  (is_proposed && !*pin && (is_commit || operator_pins_content(storage)))))
        if (!storage_pause(storage, PIN_POLL, error))
            return false;
    return true;
}

bool operator_pins_content(const struct storage *storage) {
    const struct storage_observer *observer = &storage->options.observer;
    return observer->pins_content && observer->pins_content(observer->context);
}

bool pin_find(struct storage *storage, const char *input, char pin[COMMIT_SIZE], struct error *error) {
    *pin = '\0';
    return await_pin(storage, input, false, false, pin, error);
}

bool pin_propose(struct storage *storage, const struct load *load, char pin[COMMIT_SIZE],
                 struct error *error) {
    const struct storage_observer *observer = &storage->options.observer;
    if (observer->on_resolved)
        observer->on_resolved(observer->context, load->input, pin);
    bool is_commit = load->from->kind == SOURCE_GIT || load->from->kind == SOURCE_HUB;
    return await_pin(storage, load->input, true, is_commit, pin, error);
}
