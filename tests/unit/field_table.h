// Holds each field of a CRD to its row in a table; tests/unit/job/fields.yaml says what a row means.
#pragma once

#include "testing.h"

// All that the operator makes of a spec, as text. A refusal starts with REFUSED.
typedef char *outcome_of(json_object *spec);
#define REFUSED "refused: "

// The paths are relative to the checkout.
void assert_fields_take_effect(const char *crd_path, const char *table_path, outcome_of *outcome);
