// A cache without its watch, for tests that play the server's part.
#pragma once

#include <ffdl/kube/informer.h>

struct kube_cache *cache_create(const struct kube_cache_options *options);
extern const struct kube_watch_handler cache_handler; // its context is the cache
