#pragma once

#include <ffdl/operator/reconcile/step.h>

// With only the action, its verb and its kind. An action that only reads has VERB_NONE.
struct request request_for(enum action_kind action);
