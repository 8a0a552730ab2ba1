// What every object store must do. Needs no cmocka, so that store_driver can try it on real servers.
#pragma once

#include <ffdl/store.h>

// The store and the folder `scratch` start empty. The error names the first expectation that is not met.
bool store_meets_contract(struct object_store *store, int scratch, bool keeps_labels, struct error *error);
